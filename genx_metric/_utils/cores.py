"""A thread for each core, for native calls that release the GIL."""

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
    """Use only `count` cores inside the block, as on a worker that shares its machine."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def core_threads() -> Iterator[ThreadPoolExecutor]:
    """Give a thread pool that cancels its queued work on exit, so that Ctrl-C acts at once."""
    pool = ThreadPoolExecutor(core_count(), thread_name_prefix="genx")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
