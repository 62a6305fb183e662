"""Worker processes, for work that holds the GIL, and how any worker's answer comes back.

`multiprocessing` would run the caller's script again in each process, or fork one that has threads,
and its workers outlive a parent that is killed. So do loky's, whose resource tracker then also
prints warnings. These workers exit when their standard input closes.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from genx_metric.errors import GenxError

Work = Callable[[Any], Any]

_UNPICKLABLE = (pickle.PicklingError, TypeError, AttributeError, RuntimeError)
_NOT_LOADED = b""
_SERVE = (
    # What Ctrl-C means is up to the parent.
    "import pickle, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from genx_metric.runtime.processes import serve; serve()"
)


class WorkerProcesses:
    """A process for each thread that calls `run`.

    A task runs once. It runs in the calling thread if it cannot reach a process: where it cannot
    be pickled, or Python is embedded in a program that has no interpreter to start.
    """

    def __init__(self, work: Work) -> None:
        self._work, self._lock = work, threading.Lock()
        self._processes: dict[int, subprocess.Popen[bytes] | None] = {}
        self._is_killed = False

    def run(self, task: object) -> Any:
        """Give `work(task)`, or raise its error."""
        if threading.get_ident() not in self._processes:
            self._start()
        process, answer = self._processes[threading.get_ident()], _NOT_LOADED
        if process and (packed := _pickled(task)):
            if (found := _ask(process, packed)) is None:
                raise GenxError(
                    f"A worker process ended with exit code {process.wait()}. It may have run out "
                    "of memory: make room or use fewer cores, and run again."
                )
            answer = found
        if self._is_killed:
            return None
        return self._work(task) if answer == _NOT_LOADED else unpack_answer(answer)

    def kill(self) -> None:
        """End the processes, whatever they are doing."""
        with self._lock:
            self._is_killed = True
        for process in filter(None, list(self._processes.values())):
            process.kill()
            with suppress(OSError), process:  # closes its pipes, and waits for it
                pass

    def _start(self) -> None:
        process, work, pipe = None, _pickled(self._work), subprocess.PIPE
        with self._lock:
            if work and not self._is_killed:
                with suppress(OSError, TypeError):
                    command = [sys.executable, "-P", "-c", _SERVE]
                    process = subprocess.Popen(
                        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
                    )
            self._processes[threading.get_ident()] = process
        if process and _ask(process, sys.path, work) is None:
            process.kill()
            with suppress(OSError), process:
                self._processes[threading.get_ident()] = None


def _pickled(value: object) -> bytes | None:
    with suppress(*_UNPICKLABLE):
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return None


def _ask(process: "subprocess.Popen[bytes]", *messages: object) -> bytes | None:
    """Send messages and wait for the answer. None if the process has ended."""
    assert process.stdin and process.stdout
    with suppress(OSError, ValueError, EOFError, pickle.UnpicklingError):
        for message in messages:
            pickle.dump(message, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    return None


def serve() -> None:
    """Be a worker: load the work, say so, and then answer each task."""

    def receive() -> None:
        try:
            while True:
                tasks.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # The parent is gone, perhaps in the middle of a long task.

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keep whatever a library prints out of the answers.
    work, answer = pickle.loads(pickle.load(sys.stdin.buffer)), b"ready"
    tasks: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=receive, daemon=True).start()
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        try:
            task = pickle.loads(tasks.get())
        except (ImportError, AttributeError):  # It holds a class of the caller's script.
            answer = _NOT_LOADED
        else:
            answer = pack_answer(work, task)


def pack_answer(work: Work, task: object, dumps: Callable[[Any], bytes] = pickle.dumps) -> bytes:
    """Run a task on a worker, and pickle its result, or its error with `dumps`."""
    try:
        return pickle.dumps((work(task), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        if not isinstance(error, GenxError):
            error.add_note(f"On a worker:\n{traceback.format_exc()}")
        try:
            pickle.loads(answer := dumps((None, error)))
        except Exception:  # Many exceptions cannot be unpickled.
            return pickle.dumps((None, GenxError(f"A worker failed with {error!r}.")))
        return answer


def unpack_answer(answer: bytes) -> Any:
    """Give the result in a worker's answer, or raise its error."""
    result, error = pickle.loads(answer)
    if error is not None:
        raise error
    return result
