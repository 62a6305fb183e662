"""The maximal runs of words that a document shares with the corpus, from its suffix array.

Of the ways to find shared runs, only this one serves texts that come after the corpus was read. On
17,903 ACL abstracts (2.4 million words, one core), `prepare` and `find_runs` took 5 ms for one more
abstract, and a scan's automaton 87 ms, since it reads the corpus again. The price is 8 bytes for
each of the corpus's words. Between just two texts, `text.words.shared_runs` is quicker: 200 pairs
of abstracts took it 15 ms, and 500 ms with a suffix array for each pair.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate

import numpy as np

from genx_metric.corpus.view import Run
from genx_metric.corpus.words import Allowed, Ranks, WordIndex, WordQuery, as_bytes

_MODULUS = 2**127 - 1
_BASE = 3**79


def find_runs(index: WordIndex, query: WordQuery, allowed: Allowed = None) -> Iterator[Run]:
    """The maximal runs of `min_span` words or more that stand in one allowed document."""
    seeds = np.flatnonzero(query.counts).tolist()
    finder = _RunFinder(index, query, allowed)
    seed = end = 0
    while seed < len(seeds):
        start = seeds[seed]
        # A run inside the last one is not maximal, so the next must get past its end.
        least_end = max(end + 1, start + query.min_span)
        if finder.occurs(start, least_end):
            end = finder.furthest_end(start, least_end)
            documents, source_start = finder.locate(start, end)
            yield Run(start, end, documents, source_start, documents)
            seed += 1
        elif least_end > start + query.min_span:
            seed = max(seed + 1, bisect_left(seeds, finder.earliest_start(start, least_end)))
        else:
            seed += 1


class _RunFinder:
    """Where parts of one query stand in the corpus. Repetitive text asks the same over and over."""

    def __init__(self, index: WordIndex, query: WordQuery, allowed: Allowed) -> None:
        self._index, self._query, self._allowed = index, query, allowed
        self._known: dict[int, Ranks] = {}
        self._located: dict[tuple[tuple[int, int], ...], tuple[tuple[int, ...], int]] = {}

    def _find(self, start: int, end: int) -> Ranks:
        """The suffixes that start with these words, if an allowed document has any of them."""
        query, index = self._query, self._index
        if end > len(query.words) or not query.counts[start]:
            return []
        if (key := self._digest(start, end)) not in self._known:
            words = as_bytes(query.words[start:end])
            ranks = index.suffixes.find(words, query.low[start], query.high[start])
            self._known[key] = ranks if index.stands_in_more(0, ranks, self._allowed) else []
        return self._known[key]

    def _digest(self, start: int, end: int) -> int:
        """A polynomial hash of some words, at a cost that does not grow with their number."""
        sums, powers = self._hashes
        return (sums[end] - sums[start] * powers[end - start]) % _MODULUS

    @cached_property
    def _hashes(self) -> tuple[list[int], list[int]]:
        def append(total: int, word: int) -> int:
            return (total * _BASE + word) % _MODULUS

        words = self._query.words.tolist()
        sums = accumulate(words, append, initial=0)
        return list(sums), list(accumulate([0] * len(words), append, initial=1))

    def occurs(self, start: int, end: int) -> bool:
        return bool(self._find(start, end))

    def locate(self, start: int, end: int) -> tuple[tuple[int, ...], int]:
        ranks = self._find(start, end)
        if (key := tuple(ranks)) not in self._located:
            self._located[key] = self._index.locate(ranks, self._allowed)
        return self._located[key]

    def furthest_end(self, start: int, end: int) -> int:
        """How far a run that reaches `end` goes on."""
        last = len(self._query.words)
        return _first_true(lambda later: not self.occurs(start, later), end + 1, last + 1) - 1

    def earliest_start(self, after: int, end: int) -> int:
        """The first start from which a run reaches `end`, or from which it would be too short."""
        last = end - self._query.min_span
        return _first_true(lambda start: self.occurs(start, end), after + 1, last + 1)


def _first_true(test: Callable[[int], bool], low: int, high: int) -> int:
    """The first number from `low` that passes a test which then stays true; `high` if none does."""
    stride = 1
    while low + stride <= high and not test(low + stride - 1):
        low, stride = low + stride, stride * 2
    return bisect_left(range(high), True, low, min(low + stride - 1, high), key=test)
