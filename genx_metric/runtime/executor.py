"""The executor: an ordered, lazy `map` over threads, processes or a Ray cluster."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, cast

from genx_metric._utils.cores import core_count
from genx_metric.errors import InputError
from genx_metric.runtime.processes import WorkerProcesses

if TYPE_CHECKING:
    from genx_metric.runtime.cluster import Cluster

Tag = TypeVar("Tag")
Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_PER_WORKER = 2
"""So many are under way at once, and memory does not grow with their total."""
_STEPS_PER_TASK = 4
"""Steps without a task cost little, and so many times more of them are read ahead."""
_WAIT_SECONDS = 0.5
_FIRST_HERE = 4
"""So many tasks run in this process first, because a worker process is slow to start."""
_MAX_PROCESSES = 16
"""The parent pickles every task and result, and cannot keep more processes busy."""

_stopped: ContextVar[threading.Event | None] = ContextVar("genx_stopped", default=None)


@dataclass(frozen=True, slots=True)
class Executor:
    """Runs a function on tasks, and gives the results in the tasks' order.

    Tasks are read in the caller's thread, a few ahead of the results. An error in a task is
    raised as itself, in that task's turn.

    >>> list(Executor.threads(2).map(abs, [-1, 2, -3]))
    [1, 2, 3]
    """

    kind: Literal["inline", "threads", "processes", "ray"]
    count: int
    """How many workers it has."""
    first_here: int = 0
    """How many tasks `map` runs inline before it starts them."""
    cluster: "Cluster | None" = None
    gpus: int = 0
    """How many of the cluster's GPUs it may use."""

    @staticmethod
    def threads(count: int | None = None) -> "Executor":
        """For work that releases the GIL. The default is a thread a core, and 1 runs inline."""
        if count is None:
            count = core_count()
        elif isinstance(count, bool) or not isinstance(count, int) or count < 1:
            raise InputError(f"workers is {count!r}. Give a whole number from 1, or leave it out.")
        return Executor("threads" if count > 1 else "inline", count)

    @staticmethod
    def processes() -> "Executor":
        """For work that holds the GIL: a process a core, once there are more than a few tasks."""
        count = min(core_count(), _MAX_PROCESSES)
        return Executor("processes" if count > 1 else "inline", count, _FIRST_HERE)

    def map(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], *, on_gpus: bool = False
    ) -> Generator[Result, None, None]:
        """Yield `work(task)` for each task. Closing the generator stops the workers."""
        tasks = iter(tasks)
        yield from map(work, islice(tasks, self.first_here))
        steps = ((None, task) for task in tasks)
        with closing(self.map_steps(work, steps, on_gpus=on_gpus)) as results:
            yield from (cast(Result, result) for _, result in results)

    def map_steps(
        self,
        work: Callable[[Task], Result],
        steps: Iterable[tuple[Tag, Task | None]],
        while_waiting: Callable[[], None] = lambda: None,
        *,
        on_gpus: bool = False,
    ) -> Generator[tuple[Tag, Result | None], None, None]:
        """Like `map`, for tasks with tags that stay here. A step without a task keeps its turn."""
        if self.kind == "inline":
            yield from ((tag, None if task is None else work(task)) for tag, task in steps)
            return
        steps, running = iter(steps), 0
        window: deque[tuple[Tag, Future[Result] | None]] = deque()
        with closing(self._pool(work, on_gpus)) as pool:
            while True:
                most = pool.capacity()
                while running < most and len(window) < _STEPS_PER_TASK * most:
                    if (step := next(steps, None)) is None:
                        break
                    window.append((step[0], None if step[1] is None else pool.submit(step[1])))
                    running += step[1] is not None
                if not window:
                    return
                tag, future = window.popleft()
                if future is None:
                    yield tag, None
                    continue
                while not pool.wait(future, _WAIT_SECONDS):
                    while_waiting()
                running -= 1
                yield tag, future.result()

    def _pool(self, work: Callable[[Any], Any], on_gpus: bool) -> "_Pool":
        if self.cluster:
            return self.cluster.pool(work, self.gpus if on_gpus else 0)
        if self.kind == "threads":
            return _ThreadPool(work, self.count)
        processes = WorkerProcesses(work)
        return _ThreadPool(processes.run, self.count, processes.kill)


def in_threads(
    work: Callable[[Task], Result], tasks: Iterable[Task], most: int | None = None
) -> Generator[Result, None, None]:
    """Map on a thread a core, or on `most`. Never inline, so `work` may set thread-local state."""
    return Executor("threads", min(core_count(), most or core_count())).map(work, tasks)


def in_processes(
    work: Callable[[Task], Result], tasks: Iterable[Task]
) -> Generator[Result, None, None]:
    """Map on a process a core."""
    return Executor.processes().map(work, tasks)


@contextmanager
def open_executor(local: Executor, ray: str | None) -> Iterator[Executor]:
    """Give the executor of the Ray cluster at an address, or `local` if there is no address."""
    if ray is None:
        yield local
        return
    from genx_metric.runtime.cluster import connected

    with connected(ray) as cluster:
        yield Executor("ray", cluster.cpu_count(), cluster=cluster, gpus=cluster.gpu_count())


def raise_if_stopped() -> None:
    """End a long task on a thread if its result is no longer wanted, so Ctrl-C acts at once."""
    if (stopped := _stopped.get()) and stopped.is_set():
        raise CancelledError


class _Pool(Protocol):
    """The workers of one `map`."""

    def capacity(self) -> int:
        """How many tasks may be under way."""

    def submit(self, task: Any) -> Future[Any]: ...

    def wait(self, future: Future[Any], seconds: float) -> bool:
        """Wait for at most so long, and tell whether the task has ended."""

    def close(self) -> None:
        """Stop the tasks that are left."""


class _ThreadPool:
    """Threads that work in the caller's context. `interrupt` frees those that are blocked."""

    def __init__(
        self, work: Callable[[Any], Any], count: int, interrupt: Callable[[], None] = lambda: None
    ) -> None:
        self._work, self._count, self._interrupt = work, count, interrupt
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="genx")
        self._stopped = threading.Event()

    def capacity(self) -> int:
        return _TASKS_PER_WORKER * self._count + 1

    def submit(self, task: Any) -> Future[Any]:
        context = copy_context()
        context.run(_stopped.set, self._stopped)
        return self._threads.submit(context.run, self._work, task)

    def wait(self, future: Future[Any], seconds: float) -> bool:
        return bool(wait([future], seconds).done)

    def close(self) -> None:
        self._stopped.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._interrupt()
        self._threads.shutdown()
