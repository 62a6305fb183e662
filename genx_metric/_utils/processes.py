# forward: delete this old pool once scan/ imports runtime.executor.in_processes.
"""A process for each core, for work that holds the GIL.

`multiprocessing` would run the caller's script again in each process, or fork one that has threads,
and its workers outlive a parent that is killed. So do loky's, whose resource tracker then also
prints warnings. These workers exit when their standard input closes.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Generic, TypeVar

from genx_metric._utils.cores import core_count

Job = TypeVar("Job")
Result = TypeVar("Result")

_FIRST_HERE = 4
"""Run this many jobs in-process first, because workers are slow to start."""
_MAX_PROCESSES = 16
"""The parent pickles every job and result, and cannot keep more workers busy."""
_SERVE = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from genx_metric._utils.processes import serve; serve()"
)


def in_processes(function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Map over worker processes, in order. A job that fails there is run again in-process."""
    jobs, count = iter(jobs), min(core_count(), _MAX_PROCESSES)
    yield from map(function, islice(jobs, _FIRST_HERE if count > 1 else None))
    with ExitStack() as stack:
        busy: deque[Worker[Job, Result]] = deque()
        for job in jobs:
            done = []
            if len(busy) < count:
                worker = Worker(function, stack)
            else:
                worker = busy.popleft()
                done.append(worker.result())
            worker.start(job)
            busy.append(worker)
            yield from done
        yield from (worker.result() for worker in busy)


class Worker(Generic[Job, Result]):
    """A process that does one job at a time, until the `stack` closes."""

    def __init__(self, function: Callable[[Job], Result], stack: ExitStack) -> None:
        self._function = function
        self._process: subprocess.Popen[bytes] | None = None
        stack.callback(self._stop)
        with suppress(OSError, TypeError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        self._send(sys.path)
        self._send(function)

    def start(self, job: Job) -> None:
        self._job = job
        self._send(job)

    def result(self) -> Result:
        if self._process and self._process.stdout:
            try:
                return pickle.load(self._process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._stop()
        return self._function(self._job)

    def _send(self, value: object) -> None:
        if self._process and self._process.stdin:
            try:
                self._process.stdin.write(pickle.dumps(value))
                self._process.stdin.flush()
            except (OSError, pickle.PicklingError, TypeError, AttributeError, RuntimeError):
                self._stop()

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError), process:  # closes its pipes, and waits for it
                pass


def serve() -> None:
    """Read a function and then jobs, and write the results."""
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keep whatever a library prints out of the results.
    function = pickle.load(sys.stdin.buffer)
    while True:
        results.write(pickle.dumps(function(pickle.load(sys.stdin.buffer))))
        results.flush()
