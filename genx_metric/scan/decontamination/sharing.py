"""How many items of a benchmark share each word with its surroundings, for all words at once.

These are the counts that `detection.sharing` makes, kept as a table so that one item can be
looked up later.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.detection.item_limits import ITEM_LIMITS
from genx_metric.detection.item_words import ItemWords
from genx_metric.detection.sharing import covering
from genx_metric.kernels.hash_table import Hashes, HashTable, sorted_set
from genx_metric.scan.words import hash_words

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_N = ITEM_LIMITS.gram_words


def gram_hashes(words: Hashes, offsets: Integers, n: int) -> Hashes:
    """A hash of the `n` words from each word on, or 0 where they would cross one of `offsets`."""
    grams = words * MULTIPLIER
    for shift in range(1, n):
        grams[:-shift] += words[shift:]
        grams *= MULTIPLIER
    for shift in range(1, n):
        grams[offsets[offsets >= shift] - shift] = 0
    return grams


def sums(values: Integers | Mask, offsets: Integers) -> Integers:
    """The sum of each range between two offsets. Hashes wrap around."""
    totals = np.zeros(len(values) + 1, np.uint64 if values.dtype == np.uint64 else np.int64)
    np.cumsum(values, out=totals[1:], dtype=totals.dtype)
    return np.diff(totals[offsets])


@dataclass(frozen=True)
class SharedWording:
    """The n-grams and short clauses that several items have, with the number of those items."""

    table: HashTable
    counts: Integers
    """One longer than the table, for what it lacks."""
    item_count: int
    """Copies of an item count once, and so do variants that only change its numbers."""

    @classmethod
    def of(
        cls, words: Hashes, offsets: Integers, clauses: Integers, owners: Integers
    ) -> "SharedWording":
        """Count in texts that start at `offsets`. `owners` numbers the item of each word."""
        keys = np.concatenate([gram_hashes(words, offsets, _N), _clause_hashes(words, clauses)])
        holders = np.concatenate([owners, owners[clauses[:-1]]])
        ordered = np.sort(keys)
        repeated = sorted_set(ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)])
        table = HashTable.of(repeated)
        numbers = table.find(keys)
        pairs = sorted_set(numbers[numbers >= 0].astype(np.int64) << 32 | holders[numbers >= 0])
        counts = np.append(np.bincount(pairs >> 32, minlength=len(repeated)), 1).astype(np.int32)
        return cls(table, counts, int(np.count_nonzero(np.bincount(owners))))

    def levels(self, words: Hashes, offsets: Integers, clauses: Integers) -> Integers:
        """For each word, how many items share it."""
        levels = covering(self.counts[self.table.find(gram_hashes(words, offsets, _N))], _N)
        lengths = np.diff(clauses)
        whole = self.counts[self.table.find(_clause_hashes(words, clauses))]
        whole[sums(levels <= 1, clauses) == 0] = 1
        return np.where(np.repeat(whole > 1, lengths), np.repeat(whole, lengths), levels)

    def __call__(self, items: Iterable[ItemWords]) -> tuple[list[Integers], int]:
        """What `find_templates` asks of its `sharing`."""
        levels = [
            self.levels(
                hash_words(item.words),
                np.array([len(item)]),
                np.array([0, *(end for _, end in item.clauses)]),
            )
            for item in items
        ]
        return levels, self.item_count


def _clause_hashes(words: Hashes, clauses: Integers) -> Hashes:
    """0 for a clause that is long enough to hold an n-gram."""
    lengths = np.diff(clauses)
    hashes = np.zeros(len(lengths), np.uint64)
    for step in range(_N - 1):
        short = np.flatnonzero((lengths < _N) & (lengths > step))
        hashes[short] = (hashes[short] + words[clauses[short] + step]) * MULTIPLIER
    return hashes
