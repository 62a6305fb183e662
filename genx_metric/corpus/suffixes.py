"""Suffix arrays over a corpus's word numbers, in parts that can each be sorted in memory.

A part holds whole documents, and its suffixes lie at the same offsets as its words. A *rank* is a
position in the suffixes of all the parts, laid end to end.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, ranges

END = 0
"""Follows every corpus document, so that no match crosses into the next."""

PART_WORDS = 2**24
"""Sorting takes about 30 bytes of memory a word."""

Ranks = list[tuple[int, int]]
"""Half-open ranges of ranks."""


def part_offsets(document_offsets: Integers) -> Integers:
    """Where the parts start, and where the last ends."""
    total = document_offsets.item(-1)
    cuts = document_offsets[document_offsets.searchsorted(np.arange(0, total, PART_WORDS))]
    return np.unique(np.append(cuts, total))


def sort_suffixes(words: Integers) -> Integers:
    """One part's suffixes in order, as positions in that part."""
    from pydivsufsort import divsufsort

    found = divsufsort(np.array(words)) if words.any() else np.arange(len(words))[::-1]
    return found.astype(np.int32)


class Suffixes:
    """Finds sequences of word numbers in all the parts."""

    def __init__(self, arrays: Arrays) -> None:
        self._words, self._suffixes = arrays["words"], arrays["suffixes"]
        offsets = arrays["part_offsets"]
        self.starts, self.ends = offsets[:-1], offsets[1:]

    def narrow(
        self, words: Integers, depth: int, low: Integers, high: Integers
    ) -> tuple[Integers, Integers]:
        """Of suffixes that share `depth` words, those that go on with a word.

        `low` and `high` have a row for each of `words`, and a column for each part.
        """
        parts = len(self.starts)
        wanted, shift = np.repeat(words, parts), np.tile(self.starts + depth, len(words))

        def following(searches: Integers, ranks: Integers) -> Integers:
            return self._words[self._suffixes[ranks] + shift[searches]]

        first = first_at_least(following, wanted, low.ravel(), high.ravel())
        # Most searches have found nothing, which one look shows.
        last, hits = first.copy(), np.flatnonzero(first < high.ravel())
        hits = hits[following(hits, first[hits]) == wanted[hits]]
        last[hits] = high.ravel()[hits]
        last = first_at_least(following, wanted + 1, np.minimum(first + 1, last), last)
        return first.reshape(low.shape), last.reshape(low.shape)

    def find(self, words: bytes, low: Integers, high: Integers) -> Ranks:
        """The suffixes that start with `words`, among a range of ranks in each part."""
        found = []
        for start, first, last in zip(
            self.starts.tolist(), low.tolist(), high.tolist(), strict=True
        ):

            def prefix(suffix: Any, start: int = start) -> bytes:
                position = start + int(suffix)
                return as_bytes(self._words[position : position + len(words) // 4])

            first = bisect_left(self._suffixes, words, first, last, key=prefix)
            if first < last and prefix(self._suffixes[first]) == words:
                found.append((first, bisect_right(self._suffixes, words, first, last, key=prefix)))
        return found

    def positions(self, low: Integers, high: Integers) -> tuple[Integers, Integers]:
        """For the suffixes in some ranges of ranks: which range each is in, and where it starts."""
        owners, ranks = ranges(low, high)
        starts = self.starts[self.starts.searchsorted(low, "right") - 1]
        return owners, self._suffixes[ranks] + starts[owners]


def as_bytes(words: Integers) -> bytes:
    """Four bytes a word, big-endian, so that runs of words compare as their bytes do."""
    return words.astype(">u4").tobytes()


def first_at_least(
    value: Callable[[Integers, Integers], Integers], wanted: Integers, low: Integers, high: Integers
) -> Integers:
    """Many binary searches at once. `value` gives what some of them see at some positions."""
    found, open_ = low.copy(), np.flatnonzero(low < high)
    low, high, wanted = low[open_], high[open_], wanted[open_]
    while open_.size:
        middle = (low + high) >> 1
        before = value(open_, middle) < wanted
        low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
        if len(going := np.flatnonzero(low < high)) < len(open_):
            found[open_] = low
            open_, low, high, wanted = open_[going], low[going], high[going], wanted[going]
    return found
