"""Lists that move to a nameless temporary file when they grow large.

A caller's rows can be any objects, so they are pickled. Only the process that wrote the file can
read it, and it goes when that ends.
"""

import pickle
import threading
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from itertools import chain, islice, starmap
from operator import attrgetter
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, Generic, TypeVar, overload

from genx_metric.errors import StorageError
from genx_metric.results.decontamination import Leak

Chunk = TypeVar("Chunk")

_MEMORY_BYTES = 16 * 2**20
_ROWS_AT_ONCE = 1000
_FIELDS = attrgetter(*(field.name for field in fields(Leak)))


class Spill(Generic[Chunk]):
    """Values that are appended, and later read one at a time."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (it lives as long as this)
        self._starts, self._lock = [0], threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def append(self, chunk: Chunk) -> None:
        try:
            self._file.seek(self._starts[-1])
            pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"Cannot keep a temporary file in {gettempdir()}: {error.strerror or error}. "
                "Set TMPDIR to a folder on a disk with room."
            ) from error
        self._starts.append(self._file.tell())

    def __getitem__(self, number: int) -> Chunk:
        with self._lock:
            self._file.seek(self._starts[number])
            return pickle.load(self._file)

    def __iter__(self) -> Iterator[Chunk]:
        return map(self.__getitem__, range(len(self._starts) - 1))


class SpilledRows(Generic[Chunk]):
    """An iterator's rows, which can be read more than once."""

    def __init__(self, rows: Iterator[Chunk]) -> None:
        self._chunks: Spill[list[Chunk]] = Spill()
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            self._chunks.append(some)

    def __iter__(self) -> Iterator[Chunk]:
        return chain.from_iterable(self._chunks)


class SpilledLeaks(Sequence[Leak]):
    """Holds each leak as the tuple of its fields."""

    def __init__(self) -> None:
        self._chunks: Spill[list[tuple[Any, ...]]] = Spill()
        self._starts = [0]
        self._last: tuple[int, list[tuple[Any, ...]]] = -1, []

    def extend(self, leaks: Sequence[Leak]) -> None:
        if leaks:
            self._chunks.append([*map(_FIELDS, leaks)])
            self._starts.append(self._starts[-1] + len(leaks))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Leak]:
        return starmap(Leak, chain.from_iterable(self._chunks))

    @overload
    def __getitem__(self, position: int) -> Leak: ...
    @overload
    def __getitem__(self, position: slice) -> tuple[Leak, ...]: ...
    def __getitem__(self, position: int | slice) -> Leak | tuple[Leak, ...]:
        at = range(len(self))[position]
        if isinstance(at, range):
            return tuple(self[own] for own in at)
        number, last = bisect_right(self._starts, at) - 1, self._last
        if last[0] != number:
            self._last = last = number, self._chunks[number]
        return Leak(*last[1][at - self._starts[number]])

    def __reduce__(self) -> tuple[Callable[..., object], tuple[list[Leak]]]:
        return tuple, (list(self),)
