"""How many cores GenX may use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath

_limit: ContextVar[int | None] = ContextVar("genx_cores", default=None)


def core_count() -> int:
    """How many cores this process may use, within its container's CPU quota."""
    if limit := _limit.get():
        return limit
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, cpu_quota() or count or 1)


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """The least quota of this process's cgroup and those above it, in cores, rounded up."""
    quotas = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            own = PurePosixPath(name.lstrip("/"))
            # cgroup v2 has one tree, and v1 one for each controller.
            mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # "max" is no number, and no quota.
                    values = " ".join((mount / group / file).read_text() for file in files)
                    quota, period = map(int, values.split())
                    quotas += [math.ceil(quota / period)] * (quota > 0)
    return min(quotas, default=None)


@contextmanager
def limit_cores(count: int) -> Iterator[None]:
    """Use only `count` cores inside the block, as on a worker that shares its machine."""
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)
