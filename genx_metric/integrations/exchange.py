"""Passing each process's rows to the first, through a folder that they all see.

A sender holds a lock on its message and waits until the message is taken. So each process has one
live message at most, rounds cannot mix, and a killed job's message is known by its free lock.
"""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from genx_metric._utils.atomic import atomic_write
from genx_metric.errors import InputError

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Exchange:
    """The meeting place of one job's processes."""

    folder: Path
    job: str
    size: int
    timeout_seconds: float

    def send(self, sender: int, message: str) -> None:
        """Offer a message, and return when the first process has it."""
        path = self.folder / f"{self._stem(sender)}-{uuid.uuid4().hex}.json"
        try:
            with FileLock(path.with_suffix(".lock")):
                with atomic_write(path) as file:
                    file.write(message.encode())
                self._wait(lambda: not path.exists(), 0)
        finally:
            _remove(path)

    def receive(self, sender: int) -> str:
        """Wait for a process's message, and take it."""
        live: list[Path] = []

        def arrived() -> bool:
            live[:] = filter(_is_live, self.folder.glob(f"{self._stem(sender)}-*.json"))
            return bool(live)

        self._wait(arrived, sender)
        if len(live) > 1:
            raise InputError(
                f"{len(live)} processes call themselves process {sender} in {self.folder}. Give "
                "each process its own `process_id`, and each job its own `experiment_id`."
            )
        message = live[0].read_text(encoding="utf-8")
        live[0].unlink()
        return message

    def _stem(self, sender: int) -> str:
        return f"{xxhash.xxh3_64_hexdigest(self.job.encode())}-{self.size}-{sender}"

    def _wait(self, done: Callable[[], bool], other: int) -> None:
        deadline = time.monotonic() + self.timeout_seconds
        while not done():
            if time.monotonic() > deadline:
                raise InputError(
                    f"Process {other} did not call `compute` within {self.timeout_seconds:g} "
                    f"seconds. All {self.size} must call it, with the same `experiment_id` and a "
                    "`cache_dir` that they share. If it is only slow, raise `timeout`."
                )
            time.sleep(_POLL_SECONDS)


def _is_live(message: Path) -> bool:
    try:
        with FileLock(message.with_suffix(".lock"), timeout=0):
            pass
    except Timeout:
        return True
    _remove(message)
    return False


def _remove(message: Path) -> None:
    for path in (message, message.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
