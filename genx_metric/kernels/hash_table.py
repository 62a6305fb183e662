"""A set of 64-bit hashes that kernels can search: open addressing by the high bits."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from genx_metric.kernels.native import flat_kernel, get, inlined, prefetch, put

Hashes = NDArray[np.uint64]
Integer = TypeVar("Integer", bound=np.integer[Any])

_AHEAD = 16


class HashTable(NamedTuple):
    """Numbers some distinct, well mixed hashes, none of which is 0, in the order given."""

    keys: Hashes
    numbers: NDArray[np.int32]
    shift: np.uint64

    @classmethod
    def of(cls, distinct: Hashes) -> "HashTable":
        bits = (2 * len(distinct) + 2).bit_length()
        table = cls(
            np.zeros(2**bits, np.uint64), np.full(2**bits, -1, np.int32), np.uint64(64 - bits)
        )
        _insert(distinct, *table)
        return table

    def find(self, hashes: Hashes) -> NDArray[np.int32]:
        """Each hash's number, or -1."""
        found = np.empty(len(hashes), np.int32)
        _find_all(np.ascontiguousarray(hashes), self, found)
        return found


def sorted_set(values: NDArray[Integer]) -> NDArray[Integer]:
    """`np.unique` by sorting, which is several times as fast as its hashing."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(values) else ordered


@flat_kernel
def _insert(distinct: Hashes, keys: Hashes, numbers: NDArray[np.int32], shift: np.uint64) -> None:
    for number in range(len(distinct)):
        slot = np.int64(distinct[number] >> shift)
        while keys[slot] != 0:
            slot = (slot + 1) & (len(keys) - 1)
        keys[slot], numbers[slot] = distinct[number], number


@inlined
def number_of(table: HashTable, key: int) -> int:
    """For kernels, `HashTable.find` of one hash."""
    last = len(table.keys) - 1
    slot = key >> int(np.int64(table.shift)) & last
    while get(table.keys, slot) != key and get(table.keys, slot) != 0:
        slot = slot + 1 & last
    return table.numbers[slot]


@flat_kernel
def _find_all(hashes: Hashes, table: HashTable, found: NDArray[np.int32]) -> None:
    for at in range(len(hashes)):
        ahead = hashes[min(at + _AHEAD, len(hashes) - 1)] >> table.shift
        prefetch(table.keys, ahead)
        prefetch(table.numbers, ahead)
        put(found, at, number_of(table, get(hashes, at)))
