"""Lists and sets of strings held as flat arrays, so that they can be memory-mapped."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Integers = NDArray[np.integer[Any]]


def to_bytes(text: str) -> bytes:
    """UTF-8 that also carries lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def text_hash(text: str) -> int:
    """64 bits that are the same in every process and release."""
    return xxhash.xxh3_64_intdigest(to_bytes(text))


def offsets_of(lengths: Iterable[int]) -> NDArray[np.int64]:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.fromiter(lengths, np.int64).cumsum()])


def ranges(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """The numbers in several ranges, laid end to end: which range each is from, and itself."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (ends - sizes.cumsum())[owners]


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

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> str:
        start, end = self._offsets.item(row), self._offsets.item(row + 1)
        return str(self._bytes.data[start:end], "utf-8", "surrogatepass")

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
        hashes = [text_hash(normal(string)) for string in strings]
        order = sorted(range(len(strings)), key=lambda i: (hashes[i], strings[i]))
        arrays = StringList.pack(name, (strings[i] for i in order))
        arrays[f"{name}_hashes"] = np.array(hashes, np.uint64)[order]
        return arrays, np.argsort(order).astype(np.int64)

    def find_alike(self, strings: Sequence[str]) -> list[list[int]]:
        """For each string, the rows that have its normal form."""
        forms = [self._normal(string) for string in strings]
        hashes = np.array([text_hash(form) for form in forms], np.uint64)
        starts = self._hashes.searchsorted(hashes, "left").tolist()
        ends = self._hashes.searchsorted(hashes, "right").tolist()
        return [
            [row for row in range(start, end) if self._normal(self[row]) == form]
            for form, start, end in zip(forms, starts, ends, strict=True)
        ]

    def find(self, strings: Sequence[str]) -> list[int | None]:
        """For each string, its own row, if it has one."""
        return [
            next((row for row in rows if self[row] == string), None)
            for string, rows in zip(strings, self.find_alike(strings), strict=True)
        ]
