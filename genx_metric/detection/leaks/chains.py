"""An inverted index that finds where rows have much of a probe's weight close together.

A probe has up to 32 weighted terms, and a key stands for one or two of them. Hits on a probe form a
chain until too many tokens pass without one. More text around a chain can only add to it.
"""

from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, offsets_of
from genx_metric.kernels.hash_table import Hashes, HashTable
from genx_metric.kernels.native import Int32s, Int64s, flat_kernel, get, prefetch, put

MOST_TERMS = 32
_AHEAD = 12
FULL = 250
"""What a probe's weights add up to."""


class Postings(NamedTuple):
    """Keys, each with its probe and two terms. A term is a position in the last two arrays."""

    keys: Hashes
    probes: Integers
    terms: tuple[Integers, Integers]
    numbers: Integers
    """Within its probe."""
    weights: Integers


class Chains(NamedTuple):
    probes: Integers
    rows: Integers
    starts: Integers
    ends: Integers
    weights: Integers


class ChainIndex:
    """`bars` has the weight that a chain needs, for each probe. It ends at a longer `gap`."""

    def __init__(self, postings: Postings, bars: Integers, gap: int) -> None:
        keys, probes, (first, second), numbers, weights = postings
        terms = (weights << 10 | numbers)[first] | (weights << 18 | numbers << 5)[second]
        order = np.argsort(keys)
        self._postings = (probes << 34 | bars[probes] << 26 | terms)[order]
        starts = np.flatnonzero(np.diff(keys[order], prepend=np.uint64(0)))
        self._ranges = np.stack([starts, np.append(starts, len(keys))[1:]], axis=1).astype(np.int32)
        self.keys = keys[order[starts]]
        self._table, self._probe_count = HashTable.of(self.keys), len(bars)
        self._gap = gap

    def search(self, keys: Hashes, places: Integers, row_starts: Integers) -> Chains:
        """Each key stands at a place, and those rise."""
        numbers = self._table.find(keys)
        known = np.flatnonzero(numbers >= 0)
        places, numbers = places[known], numbers[known]
        # Rows are moved so far apart that no chain spans two.
        shifts = (self._gap + 2) * np.arange(1, len(row_starts) + 1)
        spaced = places + np.repeat(shifts[:-1], np.diff(places.searchsorted(row_starts)))
        ranges = self._ranges.take(numbers, axis=0).ravel()
        room = 1024 + len(places) // 2
        while True:
            found, state = np.empty(4 * room, np.int32), np.zeros(4 * self._probe_count, np.int32)
            count = _follow(self._postings, ranges, spaced, self._gap, state, found)
            if count <= room:
                break
            room = count
        probes, starts, ends, weights = found[: 4 * count].reshape(-1, 4).T.astype(np.int64)
        rows = (row_starts + shifts).searchsorted(starts, "right") - 1
        return Chains(probes, rows, starts - shifts[rows], ends - shifts[rows] + 1, weights)


def scaled(probes: Integers, weights: np.ndarray) -> Integers:
    """Terms' weights as whole numbers, which add up to `FULL` or a little less for each probe."""
    return (FULL * weights / np.bincount(probes, weights)[probes]).astype(np.int64)


def ranks_in(groups: Integers) -> Integers:
    """Each entry's position in its group, if the groups rise."""
    return np.arange(len(groups)) - offsets_of(np.bincount(groups))[groups]


@flat_kernel
def _follow(
    postings: Int64s, ranges: Int32s, places: Integers, gap: int, state: Int32s, found: Int32s
) -> int:
    """A probe's state is its chain's last place, its first, its terms' bits, and its weight.

    Above the weight stands the chain's number in `found`, from 1, once it has reached the bar.
    """
    count = 0
    for hit in range(len(places)):
        at = get(places, hit)
        prefetch(postings, get(ranges, 2 * min(hit + _AHEAD, len(places) - 1)))
        for place in range(get(ranges, 2 * hit), get(ranges, 2 * hit + 1)):
            posting = get(postings, place)
            own, first, second = 4 * (posting >> 34), 1 << (posting & 31), 1 << (posting >> 5 & 31)
            goes_on = at - get(state, own) <= gap
            start = get(state, own + 1) if goes_on else at
            bits, weight = get(state, own + 2) * goes_on, get(state, own + 3) * goes_on
            weight += (posting >> 10 & 255) * (bits & first == 0)
            weight += (posting >> 18 & 255) * ((bits | first) & second == 0)
            if weight & 255 >= posting >> 26 & 255:
                if weight < 256:
                    count += 1
                    weight |= count << 8
                slot = 4 * (weight >> 8) - 4
                if slot < len(found):
                    put(found, slot, own >> 2)
                    put(found, slot + 1, start)
                    put(found, slot + 2, at)
                    put(found, slot + 3, weight & 255)
            put(state, own, at)
            put(state, own + 1, start)
            put(state, own + 2, bits | first | second)
            put(state, own + 3, weight)
    return count
