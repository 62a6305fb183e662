"""Arrays on disk that grow a shard at a time, with a record that outlives a killed process.

A shard counts once its line is in the journal and its bytes still have the checksums in that line.
So nothing is flushed while writing: whatever a crash loses or garbles is found, and made again.
"""

import json
import math
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, blocks

_HEADER_SIZE = 128
"""Room for the header of a NumPy file, which is written last, when the shape is known."""
_READ_SIZE = 2**24

Entry = dict[str, Any]
"""A shard's `key`, and under `arrays` the type, shape and checksum of what it added to each."""


class Journal:
    """One stage of a build. Shards are first skipped, for as long as they can be, then written."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._path = folder, folder / "journal.jsonl"
        self._recorded: list[Entry] | None = self._read()
        self._entries: list[Entry] = []
        self._sizes: dict[str, int] = {}
        self._open: dict[str, list[Any]] = {}

    def _read(self) -> list[Entry]:
        entries = []
        with suppress(FileNotFoundError, ValueError, RecursionError):  # A line may be cut off.
            for line in self._path.read_bytes().splitlines():
                entries.append(json.loads(line))
        return entries

    def skips(self, key: str, trusts: Callable[[Arrays], bool] | None = None) -> bool:
        """Take the next shard as done, if an earlier run finished it under this key."""
        if self._recorded is None or len(self._entries) >= len(self._recorded):
            return False
        entry = self._recorded[len(self._entries)]
        try:
            if entry["key"] != key:
                return False
            found = {name: self._checked(name, *about) for name, about in entry["arrays"].items()}
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return False
        if trusts and not trusts(found):
            return False
        self._count(entry)
        return True

    def _checked(self, name: str, dtype: str, shape: list[int], checksum: str) -> NDArray[Any]:
        start, size = _HEADER_SIZE + self._sizes.get(name, 0), _byte_count(dtype, shape)
        data = np.memmap(self._file(name), np.uint8, "r")[start : start + size]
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
        with self._path.open("ab") as file:
            file.truncate(sum(len(_line(entry)) for entry in self._entries))
            if self._entries:  # The last line may have lost its end.
                file.truncate(file.seek(0, 2) - 1)
                file.write(b"\n")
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
                file.write(_header(dtype, shape))
            arrays[name] = np.asarray(np.load(self._file(name), mmap_mode="r"))
        return arrays, rows

    def _file(self, name: str) -> Path:
        return self._folder / f"{name}.npy"


def _line(entry: Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _byte_count(dtype: str, shape: list[int]) -> int:
    return np.dtype(dtype).itemsize * math.prod(shape)


def _header(dtype: str, shape: tuple[int, ...]) -> bytes:
    opening = np.lib.format.magic(1, 0) + (_HEADER_SIZE - 10).to_bytes(2, "little")
    about = repr({"descr": dtype, "fortran_order": False, "shape": shape})
    return (opening + about.encode()).ljust(_HEADER_SIZE - 1) + b"\n"
