"""The journal: arrays on disk that grow a shard at a time, so that a killed run can resume.

A shard counts once the journal has its whole line, and its bytes still have that line's checksums.
So nothing is flushed while writing: whatever a crash loses or garbles is found, and made again.
"""

import errno
import json
import math
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, blocks, joined
from genx_metric._utils.progress import notify

Job = TypeVar("Job")

_HEADER_SIZE = 128
"""Room for the header of a NumPy file, which is written last, when the shape is known."""
_READ_SIZE = 2**24

Entry = dict[str, Any]
"""A shard's `key`, and under `arrays` the type, shape and checksum of what it added to each."""


class Journal:
    """One folder of arrays. Shards are first skipped, for as long as they can be, then written.

    `mode` says how a skipped shard is mapped: read-only, or copied on a write.
    """

    def __init__(self, folder: Path, mode: Literal["r", "c"] = "r") -> None:
        self._folder, self._path, self._mode = folder, folder / "journal.jsonl", mode
        self._recorded: list[Entry] | None = self._read()
        self._entries: list[Entry] = []
        self._sizes: dict[str, int] = {}
        self._open: dict[str, list[Any]] = {}

    def _read(self) -> list[Entry]:
        entries = []
        with suppress(OSError, ValueError, TypeError, RecursionError):
            for line in self._path.read_bytes().splitlines(keepends=True):
                _, entry = json.loads(line)
                if line != _line(entry):
                    break
                entries.append(entry)
        return entries

    def skip(self, key: str, trusts: Callable[[Arrays], bool] | None = None) -> Arrays | None:
        """Take the next shard as done and map its rows, if a run has finished it under this key."""
        if self._recorded is None or len(self._entries) >= len(self._recorded):
            return None
        entry = self._recorded[len(self._entries)]
        try:
            if entry["key"] != key:
                return None
            found = {name: self._checked(name, *about) for name, about in entry["arrays"].items()}
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return None
        if trusts and not trusts(found):
            return None
        self._count(entry)
        return found

    def _checked(self, name: str, dtype: str, shape: list[int], checksum: str) -> NDArray[Any]:
        start, size = _HEADER_SIZE + self._sizes.get(name, 0), _byte_count(dtype, shape)
        data = np.memmap(self._file(name), np.uint8, self._mode)[start : start + size]
        if xxhash.xxh3_64_hexdigest(data.data) != checksum:
            raise ValueError(name)
        return data.view(dtype).reshape(shape)

    def _count(self, entry: Entry) -> None:
        self._entries.append(entry)
        for name, (dtype, shape, _) in entry["arrays"].items():
            self._sizes[name] = self._sizes.get(name, 0) + _byte_count(dtype, shape)

    def _drop_the_rest(self) -> None:
        if self._recorded is None:
            return
        self._recorded = None
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(sum(len(_line(entry)) for entry in self._entries))
        for path in self._folder.glob("*.npy"):
            if path.stem not in self._sizes:
                path.unlink()
                continue
            if path.stat().st_nlink > 1:  # A saved index shares this file, and must stay as it is.
                Path(shutil.copy(path, path.with_suffix(".tmp"))).replace(path)
            with path.open("r+b") as file:
                file.truncate(_HEADER_SIZE + self._sizes[path.stem])

    def write(self, arrays: Arrays) -> None:
        """Add rows to arrays, as part of the next shard."""
        self._drop_the_rest()
        for name, array in arrays.items():
            about = [array.dtype.str, [0, *array.shape[1:]], xxhash.xxh3_64()]
            dtype, shape, checksum = self._open.setdefault(name, about)
            shape[0] += len(array)
            with self._file(name).open("ab") as file:
                file.write(bytes(0 if file.tell() else _HEADER_SIZE))
                for rows in blocks(len(array), _READ_SIZE // max(1, array[:1].nbytes)):
                    data = np.ascontiguousarray(array[rows], dtype).reshape(-1).view(np.uint8).data
                    file.write(data)
                    checksum.update(data)

    def commit(self, key: str) -> None:
        """Record all that was written since the last shard."""
        self._drop_the_rest()
        added = {name: [*about[:2], about[2].hexdigest()] for name, about in self._open.items()}
        entry = {"key": key, "arrays": added}
        with self._path.open("ab") as file:
            file.write(_line(entry))
        self._open = {}
        self._count(entry)

    def finish(self) -> tuple[Arrays, list[dict[str, int]]]:
        """The arrays, memory-mapped, and how many rows each shard gave to each."""
        self._drop_the_rest()
        rows = [{n: about[1][0] for n, about in e["arrays"].items()} for e in self._entries]
        arrays = {}
        last = {name: about for entry in self._entries for name, about in entry["arrays"].items()}
        for name, (dtype, shape, _) in last.items():
            shape = (sum(counts.get(name, 0) for counts in rows), *shape[1:])
            with self._file(name).open("r+b") as file:
                if self._file(name).stat().st_size != _HEADER_SIZE + self._sizes[name]:
                    raise OSError(errno.ENOENT, "A file was deleted midway", file.name)
                file.write(_header(dtype, shape))
            arrays[name] = np.asarray(np.load(self._file(name), mmap_mode="r"))
        return arrays, rows

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.npy"


class _MemoryJournal:
    """A `Journal` that starts empty and writes nothing."""

    def __init__(self) -> None:
        self._chunks: list[Arrays] = []
        self._rows: list[dict[str, int]] = [{}]

    def skip(self, key: str, trusts: object = None) -> Arrays | None:
        return None

    def write(self, arrays: Arrays) -> None:
        self._chunks.append(arrays)
        for name, array in arrays.items():
            self._rows[-1][name] = self._rows[-1].get(name, 0) + len(array)

    def commit(self, key: str) -> None:
        self._rows.append({})

    def finish(self) -> tuple[Arrays, list[dict[str, int]]]:
        return joined(self._chunks), self._rows[:-1]


@dataclass(frozen=True)
class Stage:
    """What one stage of a `Workspace` made."""

    arrays: Arrays
    rows: list[dict[str, int]]
    """How many rows each shard gave to each array."""
    key: str
    """A digest of the shards' keys."""

    def shards(self) -> Iterator[Arrays]:
        """Each shard's own rows."""
        ends = dict.fromkeys(self.arrays, 0)
        for counts in self.rows:
            for name, count in counts.items():
                ends[name] += count
            yield {n: self.arrays[n][ends[n] - count : ends[n]] for n, count in counts.items()}


class Workspace:
    """Runs stages, each with a journal: in a folder, from which they resume, or else in memory.

    A key must cover all that the result of its job depends on.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._resumed = False

    def run(
        self,
        name: str,
        jobs: Iterable[tuple[str, Job]],
        work: Callable[[Iterator[Job]], Iterable[Arrays]],
        trusts: Callable[[Job, Arrays], bool] | None = None,
    ) -> Stage:
        """Have `work` make a shard for each job, in order, from the first that is not done yet.

        `trusts` may refuse what an earlier run made, by its first shard.
        """
        journal = self._journal(name)
        jobs, digest, waiting = iter(jobs), xxhash.xxh3_128(), deque[str]()

        def handed_out(jobs: Iterable[tuple[str, Job]]) -> Iterator[Job]:
            for key, job in jobs:
                waiting.append(key)
                yield job

        for key, job in jobs:
            if journal.skip(key, partial(trusts, job) if trusts else None) is None:
                for arrays in work(handed_out(chain([(key, job)], jobs))):
                    journal.write(arrays)
                    journal.commit(waiting[0])
                    digest.update(waiting.popleft().encode())
                break
            if not self._resumed:
                notify(f"Resuming the unfinished work in {self._folder}")
            trusts, self._resumed = None, True
            digest.update(key.encode())
        return Stage(*journal.finish(), digest.hexdigest())

    def once(self, name: str, key: str, chunks: Iterable[Arrays]) -> Arrays:
        """Join chunks into arrays. A generator of them is not started if that is already done."""
        journal = self._journal(name)
        if journal.skip(key) is None:
            for arrays in chunks:
                journal.write(arrays)
            journal.commit(key)
        return journal.finish()[0]

    def _journal(self, name: str) -> Journal | _MemoryJournal:
        return _MemoryJournal() if self._folder is None else Journal(self._folder / name)


def _line(entry: Entry) -> bytes:
    """An entry after its own checksum, since one wrong bit can give an array another type."""
    checksum = xxhash.xxh3_64_hexdigest(json.dumps(entry).encode())
    return json.dumps([checksum, entry]).encode() + b"\n"


def _byte_count(dtype: str, shape: list[int]) -> int:
    return np.dtype(dtype).itemsize * math.prod(shape)


def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    opening = np.lib.format.magic(1, 0) + (_HEADER_SIZE - 10).to_bytes(2, "little")
    about = repr({"descr": dtype, "fortran_order": False, "shape": shape})
    return (opening + about.encode()).ljust(_HEADER_SIZE - 1) + b"\n"
