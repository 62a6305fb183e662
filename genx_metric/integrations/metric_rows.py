"""The rows that the `evaluate` module holds until `compute`, and sends between processes."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from genx_metric._utils.atomic import atomic_write
from genx_metric.api.pairing import Pairing
from genx_metric.errors import InputError
from genx_metric.inputs import Document
from genx_metric.inputs.fields import Field

Row = tuple[Document, list[str] | None, str | None, str | None]
"""A prediction, its references, its prompt and its input."""
BESIDE = ("references", "prompts", "inputs")
"""The columns that go with the predictions."""

_POLL_SECONDS = 0.02


def as_rows(
    documents: Sequence[Document], beside: Sequence[object], id_column: str | None
) -> list[Row]:
    """Predictions with those of the columns `BESIDE` them that are given."""
    pairing, (references, prompts, inputs) = Pairing(documents, id_column), beside
    absent = [None] * len(documents)
    gold = pairing.references(references) or absent
    starts = pairing.texts(prompts, "prompts") or absent
    given = pairing.texts(inputs, "inputs") or absent
    return list(zip(documents, gold, starts, given, strict=True))


def as_columns(
    rows: list[Row], beside: Sequence[object]
) -> tuple[Sequence[Document], list[object]]:
    """One row or more as predictions and the columns `BESIDE` them: their own, or those given."""
    documents, *own = zip(*rows, strict=True)
    return documents, [*map(_column, BESIDE, own, beside)]


def _column(name: str, added: tuple[object, ...], given: object) -> object:
    if all(value is None for value in added):
        return given
    if given is not None:
        raise InputError(f"{name} were added, and passed to `compute` too. Give them once.")
    if name != "references":
        return [text or "" for text in added]
    if None in added:
        raise some_lack(name)
    return added


def some_lack(name: str) -> InputError:
    """The error for a column that only some rows have."""
    return InputError(f"Some predictions have {name} and some do not. Give them for all or none.")


def encode_rows(rows: list[Row]) -> str:
    """One process's rows as a message."""
    return json.dumps([(astuple(row[0]), *row[1:]) for row in rows])


def decode_rows(messages: list[str]) -> Iterator[Row]:
    """All processes' rows. Ids that are row numbers count on from one process to the next."""
    before = 0
    for rows in map(json.loads, messages):
        numbered = all(row[0][0] == number for number, row in enumerate(rows))
        for (name, text, sentences, fields, *_), references, prompt, given in rows:
            split = None if sentences is None else tuple(sentences)
            name, own = name + before if numbered else name, tuple(map(Field._make, fields))
            yield Document(name, text, split, own), references, prompt, given
        before += len(rows)


@dataclass(frozen=True)
class Exchange:
    """Passes each process's rows to the first, through a folder that they all see.

    A sender holds a lock on its message and waits until the message is taken. So each process has
    one live message at most, rounds cannot mix, and a killed job's message has a free lock.
    """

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
