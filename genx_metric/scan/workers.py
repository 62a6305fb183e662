"""Where pieces are worked on: in threads, in processes once the GIL holds those up, or on Ray."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from genx_metric._utils.cores import core_count
from genx_metric._utils.processes import Worker
from genx_metric.errors import InputError

Tag = TypeVar("Tag")
Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_PER_WORKER = 2
_WAIT_SECONDS = 0.5
_BLOCKED_SHARE = 1 / 3
_BLOCKED_SECONDS = 1.5
"""For each thread. A process takes about as long to start."""

_stopped: ContextVar[threading.Event | None] = ContextVar("genx_scan_stopped", default=None)


@dataclass(frozen=True, slots=True)
class Workers:
    count: int
    sees_files: bool = True
    on_ray: bool = False

    def map(
        self,
        work: Callable[[Task], Result],
        steps: Iterable[tuple[Tag, Task | None]],
        while_waiting: Callable[[], None] = lambda: None,
    ) -> Generator[tuple[Tag, Result | None], None, None]:
        """Each tag with its task's result, in order. Only a few tasks are read ahead."""
        if self.count == 1 and not self.on_ray:
            yield from ((tag, None if task is None else work(task)) for tag, task in steps)
            return
        waiting: deque[tuple[Tag, bool]] = deque()

        def tasks() -> Iterator[Task]:
            for tag, task in steps:
                waiting.append((tag, task is not None))
                if task is not None:
                    yield task

        def without_tasks() -> Iterator[tuple[Tag, None]]:
            while waiting and not waiting[0][1]:
                yield waiting.popleft()[0], None

        if self.on_ray:
            from genx_metric._utils.ray.stream import cluster_map

            results = cluster_map(work, tasks())
        else:
            results = _LocalPool(work, self.count).map(tasks(), while_waiting)
        with closing(results):
            for result in results:
                yield from without_tasks()
                yield waiting.popleft()[0], result
                yield from without_tasks()
        yield from without_tasks()


@contextmanager
def open_workers(count: int | None, ray: str | None, paths: Sequence[Path]) -> Iterator[Workers]:
    """So many workers here, by default one for each core; or the CPUs of a Ray cluster."""
    if count is not None and (isinstance(count, bool) or not isinstance(count, int) or count < 1):
        raise InputError(f"workers is {count!r}. Give a whole number from 1, or leave it out.")
    if ray is None:
        yield Workers(count or core_count())
        return
    from genx_metric._utils.ray.connection import connected
    from genx_metric._utils.ray.nodes import count_cpus, nodes_see

    with connected(ray):
        yield Workers(count_cpus(), nodes_see(paths), on_ray=True)


def raise_if_stopped() -> None:
    """End a long task whose result is no longer wanted, so that Ctrl-C acts at once."""
    if (stopped := _stopped.get()) and stopped.is_set():
        raise CancelledError


class _LocalPool(Generic[Task, Result]):
    """Threads start at once and share memory. Work that keeps them waiting goes to processes."""

    def __init__(self, work: Callable[[Task], Result], count: int) -> None:
        self._work, self._count = work, count
        self._own, self._processes = threading.local(), ExitStack()
        self._stopped = threading.Event()
        self._seconds = self._blocked_seconds = 0.0

    def map(
        self, tasks: Iterator[Task], while_waiting: Callable[[], None]
    ) -> Generator[Result, None, None]:
        threads = ThreadPoolExecutor(self._count, thread_name_prefix="genx")
        window: deque[Future[Result]] = deque()
        try:
            while True:
                for task in islice(tasks, _TASKS_PER_WORKER * self._count + 1 - len(window)):
                    window.append(threads.submit(copy_context().run, partial(self._run, task)))
                if not window:
                    return
                while not wait([window[0]], _WAIT_SECONDS).done:
                    while_waiting()
                yield window.popleft().result()
        finally:
            self._stopped.set()
            threads.shutdown(wait=False, cancel_futures=True)
            self._processes.close()
            threads.shutdown()
            self._processes.close()

    def _run(self, task: Task) -> Result:
        _stopped.set(self._stopped)
        least = max(_BLOCKED_SECONDS * self._count, _BLOCKED_SHARE * self._seconds)
        if not hasattr(self._own, "process") and self._blocked_seconds > least:
            self._own.process = Worker(self._work, self._processes)
        if hasattr(self._own, "process"):
            self._own.process.start(task)
            return self._own.process.result()
        started, blocked = time.monotonic(), _blocked_seconds()
        result = self._work(task)
        if hasattr(self._own, "is_warm"):  # In the first task, a thread waits for the compiler.
            self._seconds += time.monotonic() - started
            self._blocked_seconds += _blocked_seconds() - blocked
        self._own.is_warm = True
        return result


def _blocked_seconds() -> float:
    """A clock that runs while this thread neither computes nor, on Linux, waits for a core."""
    try:
        queued = int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        queued = 0.0
    return time.monotonic() - time.thread_time() - queued
