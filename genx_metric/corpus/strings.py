"""Lists and sets of strings held as flat arrays, so that they can be memory-mapped."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, offsets_of

_MOST_RANGES = 1024
"""Each range costs a visit to every set."""


def to_bytes(text: str) -> bytes:
    """UTF-8 that also carries lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def text_hash(text: str) -> int:
    """64 bits that are the same in every process and release."""
    return xxhash.xxh3_64_intdigest(to_bytes(text))


def hash_order(hashes: Integers, strings: Sequence[str] | Sequence[bytes]) -> Integers:
    """The order of strings by hash, and then by text. Their UTF-8 has the same order."""
    order = np.argsort(hashes)
    repeats = np.flatnonzero(np.diff(hashes[order]) == 0)
    tied = np.union1d(repeats, repeats + 1)
    order[tied] = sorted(order[tied].tolist(), key=lambda i: (hashes.item(i), strings[i]))
    return order


def hash_ranges(sets: Sequence[Integers], size: int) -> list[list[int]]:
    """Cuts through several sorted sets of hashes, at the same hashes, about `size` apart in all."""
    count = min(_MOST_RANGES, 1 + sum(map(len, sets)) // size)
    lowest = np.array([2**64 * number // count for number in range(count)], np.uint64)
    return np.array([[*hashes.searchsorted(lowest), len(hashes)] for hashes in sets]).T.tolist()


class StringList:
    """Strings by position."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._bytes = arrays[f"{name}_bytes"]
        self._offsets = arrays[f"{name}_offsets"]

    @staticmethod
    def pack(name: str, strings: Iterable[str]) -> dict[str, NDArray[Any]]:
        """The arrays that hold `strings`."""
        encoded = [to_bytes(string) for string in strings]
        return {
            f"{name}_bytes": np.frombuffer(b"".join(encoded), np.uint8),
            f"{name}_offsets": offsets_of(map(len, encoded)),
        }

    def encoded(self, start: int, end: int) -> list[bytes]:
        """The bytes of the strings in a range of rows."""
        offsets = self._offsets[start : end + 1]
        data = self._bytes[offsets[0] : offsets[-1]].tobytes()
        return [data[first:last] for first, last in pairwise((offsets - offsets[0]).tolist())]

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> str:
        start, end = self._offsets.item(row), self._offsets.item(row + 1)
        return str(self._bytes.data[start:end], "utf-8", "surrogatepass")

    def some(self, rows: slice) -> list[str]:
        """The strings in a range of rows."""
        return [str(data, "utf-8", "surrogatepass") for data in self.encoded(rows.start, rows.stop)]

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


class StringSet(StringList):
    """Distinct strings, found by the hash of a normal form and checked against the text.

    They lie in the order of their hashes, so their rows, and with them every result that breaks a
    tie by row, do not depend on the order that they came in.
    """

    def __init__(self, arrays: Arrays, name: str, normal: Callable[[str], str] = str) -> None:
        super().__init__(arrays, name)
        self._hashes = arrays[f"{name}_hashes"]
        self._normal = normal

    @staticmethod
    def pack_distinct(
        name: str, strings: Sequence[str], normal: Callable[[str], str] = str
    ) -> tuple[dict[str, NDArray[Any]], NDArray[np.int64]]:
        """The arrays that hold distinct `strings`, and the row that each of them got."""
        hashes = np.array([text_hash(normal(string)) for string in strings], np.uint64)
        order = hash_order(hashes, strings)
        arrays = StringList.pack(name, (strings[i] for i in order.tolist()))
        arrays[f"{name}_hashes"] = hashes[order]
        return arrays, np.argsort(order).astype(np.int64)

    def find_alike(self, strings: Sequence[str]) -> list[list[int]]:
        """For each string, the rows that have its normal form."""
        forms = [self._normal(string) for string in strings]
        hashes = np.array([text_hash(form) for form in forms], np.uint64)
        return [
            [row for row in rows if self._normal(self[row]) == form]
            for form, rows in zip(forms, self._rows_with(hashes), strict=True)
        ]

    def find(self, strings: Sequence[str], hashes: Integers | None = None) -> Integers:
        """For each string, its own row, or -1. Another set may know their `hashes`."""
        if hashes is None:
            hashes = np.array([text_hash(self._normal(string)) for string in strings], np.uint64)
        pairs = zip(strings, self._rows_with(hashes), strict=True)
        found = (next((row for row in rows if self[row] == string), -1) for string, rows in pairs)
        return np.fromiter(found, np.int64)

    def _rows_with(self, hashes: Integers) -> Iterator[range]:
        starts, ends = self._hashes.searchsorted(hashes), self._hashes.searchsorted(hashes, "right")
        return map(range, starts.tolist(), ends.tolist())
