"""Each visitor's state, with LRU eviction and a time limit."""

from dataclasses import dataclass, field
from threading import Lock
from time import monotonic

from genx_metric.api.index import Index
from genx_metric.explorer.app.jobs import Job
from genx_metric.explorer.app.limits import AppLimits
from genx_metric.explorer.app.results import Result


@dataclass
class Visitor:
    """One open page, or one API client."""

    indexes: dict[str, Index] = field(default_factory=dict)
    """At most one entry: the last index, under its `index_key`."""
    result: Result | None = None
    job: Job | None = None
    seen: float = field(default_factory=monotonic)

    @property
    def busy(self) -> bool:
        return self.job is not None and not self.job.future.done()

    def touch(self) -> None:
        self.seen = monotonic()

    def stop(self) -> None:
        if self.job is not None:
            self.job.stop()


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
                if (result := visitor.result) and result.token == token:
                    visitor.touch()
                    return result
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
