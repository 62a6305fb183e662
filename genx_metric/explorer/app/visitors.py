"""Each visitor's state, with LRU eviction and a time limit."""

from dataclasses import dataclass, field
from threading import Lock
from time import monotonic
from typing import Literal

from genx_metric.api.index import Index
from genx_metric.explorer.app.jobs import Job
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.results import Result

Slot = Literal["text", "set", "benchmark", "api"]
"""A tab of the page, or the API. Each has its own job and result, so none disturbs another."""


@dataclass
class Visitor:
    """One open page, or one API client."""

    indexes: dict[str, Index] = field(default_factory=dict)
    """At most one entry: the last index, under its `index_key`."""
    results: dict[Slot, Result] = field(default_factory=dict)
    jobs: dict[Slot, Job] = field(default_factory=dict)
    seen: float = field(default_factory=monotonic)

    @property
    def busy(self) -> bool:
        return any(not job.future.done() for job in list(self.jobs.values()))

    def touch(self) -> None:
        self.seen = monotonic()

    def stop(self) -> None:
        for job in list(self.jobs.values()):
            job.stop()


class Visitors:
    """Visitors by session. One whose job waits or runs is never evicted."""

    def __init__(self, limits: AppLimits) -> None:
        self._limits = limits
        self._all: dict[str, Visitor] = {}
        self._lock = Lock()

    def find(self, session: str) -> Visitor | None:
        return self._all.get(session)

    def admit(self, session: str, visitor: Visitor) -> None:
        with self._lock:
            visitor.touch()
            idle = [name for name, other in self._all.items() if name != session and not other.busy]
            idle.sort(key=lambda name: self._all[name].seen)
            self._all[session] = visitor
            for name in idle[: max(0, len(self._all) - self._limits.visitors)]:
                del self._all[name]

    def result(self, token: str) -> Result | None:
        with self._lock:
            for visitor in self._all.values():
                for result in list(visitor.results.values()):
                    if result.token == token:
                        visitor.touch()
                        return result
        return None

    def job(self, token: str) -> tuple[str, Job] | None:
        """Find a job, with its visitor's session."""
        with self._lock:
            for session, visitor in self._all.items():
                for job in list(visitor.jobs.values()):
                    if job.token == token:
                        return session, job
        return None

    def forget(self, session: str) -> None:
        with self._lock:
            visitor = self._all.pop(session, None)
        if visitor is not None:
            visitor.stop()

    def sweep(self) -> None:
        oldest = monotonic() - self._limits.kept_seconds
        with self._lock:
            self._all = {name: v for name, v in self._all.items() if v.busy or v.seen > oldest}
