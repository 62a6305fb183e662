"""A thread for each core, for native calls that run without Python's lock."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_limit: ContextVar[int | None] = ContextVar("genx_cores", default=None)


def core_count() -> int:
    """How many cores this process may use."""
    if limit := _limit.get():
        return limit
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def limit_cores(count: int) -> Iterator[None]:
    """Use only this many inside the block, where other processes have been given the rest."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def core_threads() -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its waiting work when the block ends, so that Ctrl-C acts at once."""
    pool = ThreadPoolExecutor(core_count(), thread_name_prefix="genx")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
