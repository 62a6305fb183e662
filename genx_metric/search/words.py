"""A corpus as one run of word numbers with a suffix array, to find any sequence of words in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric.search.strings import Arrays, Integers, StringSet, offsets_of, ranges

Mask = NDArray[np.bool_]

MAX_NGRAM = 10

_SHINGLE = 8
_RARE_ONE_IN = 10_000
_END = 0
"""Follows every corpus document, so that no match crosses into the next."""
_UNKNOWN = 2**32 - 1
"""A word that the corpus lacks. It also follows every query."""


def pack_words(
    vocabulary: Sequence[str], words: Integers, word_counts: Sequence[int]
) -> dict[str, NDArray[Any]]:
    """The arrays of a `WordIndex`. `words` are positions in `vocabulary`, for all documents."""
    from pydivsufsort import divsufsort

    arrays, rows = StringSet.pack_distinct("vocabulary", vocabulary)
    stream = np.insert(rows[words] + 1, offsets_of(word_counts)[1:], _END).astype(np.uint32)
    return {
        **arrays,
        "words": stream,
        "document_word_offsets": offsets_of(count + 1 for count in word_counts),
        "suffixes": divsufsort(stream) if stream.any() else np.arange(len(stream))[::-1].copy(),
        "word_suffix_offsets": offsets_of(np.bincount(stream)),
    }


@dataclass(frozen=True)
class WordQuery:
    """A document's words, with where the corpus has the sequence that starts at each."""

    words: Integers
    min_span: int
    low: Integers
    high: Integers
    """The suffixes from `low` up to `high` start with the same `min_span` words."""
    depth: Integers
    """How many words from here on the corpus has, counted up to `MAX_NGRAM` at least."""

    def head(self, count: int) -> "WordQuery":
        """The query for the first `count` words alone."""
        depth = np.minimum(self.depth[:count], np.arange(count, 0, -1))
        return WordQuery(
            self.words[:count], self.min_span, self.low[:count], self.high[:count], depth
        )


class WordIndex:
    """Searches in the arrays of `pack_words`."""

    def __init__(self, arrays: Arrays) -> None:
        self._vocabulary = StringSet(arrays, "vocabulary")
        self._words = arrays["words"]
        self._offsets = arrays["document_word_offsets"]
        self._suffixes = arrays["suffixes"]
        self._word_offsets = arrays["word_suffix_offsets"]

    def document_words(self, document: int) -> Integers:
        """A corpus document's word numbers."""
        return self._words[self._offsets.item(document) : self._offsets.item(document + 1) - 1]

    def numbers(self, documents: Sequence[Sequence[str]]) -> list[Integers]:
        """Each document's folded words as numbers."""
        distinct = list(set(chain.from_iterable(documents)))
        rows = self._vocabulary.find(distinct)
        number = {
            word: row + 1 for word, row in zip(distinct, rows, strict=True) if row is not None
        }
        return [
            np.array([number.get(w, _UNKNOWN) for w in words], np.uint32) for words in documents
        ]

    def rarities(self, words: Integers) -> NDArray[np.float64]:
        """From 0 to 1, how surprising each word is: minus its log frequency, on a capped scale."""
        return self._rarities[np.where(words == _UNKNOWN, _END, words)]

    @cached_property
    def _rarities(self) -> NDArray[np.float64]:
        counts = np.diff(self._word_offsets)[1:]
        surprises = np.log((counts.sum() + 1) / counts)
        # In a small corpus no word is rare by the fixed scale, so its rarest word sets the scale.
        full = min(np.log(_RARE_ONE_IN), surprises.max(initial=0))
        return np.concatenate([[1.0], np.minimum(surprises / full, 1)])

    def prepare(
        self, documents: Sequence[Integers], min_span: int, *, in_corpus: bool = False
    ) -> list[WordQuery]:
        """Narrow the suffixes down a word at a time, for all positions of all documents at once.

        For documents that are `in_corpus`, only what another document has too is found.
        """
        starts = offsets_of(len(words) + 1 for words in documents)
        stream = np.concatenate([part for d in documents for part in (d, [_UNKNOWN])]).astype(int)
        depth, seed_low, seed_high = np.zeros((3, len(stream)), np.int64)
        alive = np.flatnonzero(stream != _UNKNOWN)
        low, high = self._word_offsets[stream[alive]], self._word_offsets[stream[alive] + 1]
        for length in range(1, max(min_span, MAX_NGRAM) + 1):
            found = low < high
            if in_corpus:
                found[found] = (high - low)[found] > _own_counts(alive[found], low[found], starts)
            alive, low, high = alive[found], low[found], high[found]
            if not alive.size:
                break
            depth[alive] = length
            if length == min_span:
                seed_low[alive], seed_high[alive] = low, high
            following = stream[alive + length]
            low = self._first_at_least(following, length, low, high)
            high = self._first_at_least(following + 1, length, low, high)
        parts = (slice(start, end - 1) for start, end in pairwise(starts.tolist()))
        return [
            WordQuery(words, min_span, seed_low[part], seed_high[part], depth[part])
            for words, part in zip(documents, parts, strict=True)
        ]

    def _first_at_least(
        self, word: Integers, depth: int, low: Integers, high: Integers
    ) -> Integers:
        """Many binary searches at once, each among suffixes that share `depth` words."""
        low, high = low.copy(), high.copy()
        open_ = np.flatnonzero(low < high)
        while open_.size:
            middle = (low[open_] + high[open_]) // 2
            before = self._words[self._suffixes[middle] + depth] < word[open_]
            low[open_[before]] = middle[before] + 1
            high[open_[~before]] = middle[~before]
            open_ = open_[low[open_] < high[open_]]
        return low

    def twins(self, query: WordQuery, allowed: Mask | None = None) -> list[int]:
        """The allowed documents that have exactly the query's words."""
        length = len(query.words)
        if not length or query.depth[0] < min(length, MAX_NGRAM):
            return []
        ending = as_bytes(np.append(query.words, _END))
        documents, _ = self.locate(ending, 0, len(self._suffixes), allowed) or ((), 0)
        return [row for row in documents if len(self.document_words(row)) == length]

    def common_words(self, query: WordQuery, above: int) -> Mask:
        """Which words are among `min_span` in a row that stand in more than `above` documents."""
        common = np.zeros(len(query.words), bool)
        is_common: dict[int, bool] = {}
        for start in np.flatnonzero(query.high - query.low > above).tolist():
            low, high = query.low.item(start), query.high.item(start)
            if low not in is_common:
                holders = self._offsets.searchsorted(self._suffixes[low:high], "right")
                is_common[low] = len(np.unique(holders)) > above
            common[start : start + query.min_span] |= is_common[low]
        return common

    def count_duplicates(self, documents: Sequence[int]) -> list[int]:
        """For corpus documents, how many others have half or more of their distinct 8-word runs.

        For a document too short to have such a run, how many others have exactly its words.
        """
        if not documents:
            return []
        queries = self.prepare([self.document_words(row) for row in documents], _SHINGLE)
        return [self._count_alike(query) - 1 for query in queries]

    def _count_alike(self, query: WordQuery) -> int:
        seeds = query.low < query.high
        lows, firsts = np.unique(query.low[seeds], return_index=True)
        if not len(lows):
            return max(1, len(self.twins(query)))
        highs = query.high[seeds][firsts]
        if 2 * np.count_nonzero(highs - lows > 1) < len(lows):
            return 1  # Most are its own, so the many holders of its boilerplate need no counting.
        shingles, suffixes = ranges(lows, highs)
        holders = self._offsets.searchsorted(self._suffixes[suffixes], "right")
        pairs = np.unique(holders * len(lows) + shingles)
        _, shared = np.unique(pairs // len(lows), return_counts=True)
        return int((2 * shared >= len(lows)).sum())

    def locate(
        self, words: bytes, low: int, high: int, allowed: Mask | None
    ) -> tuple[tuple[int, ...], int] | None:
        """The allowed documents that have `words` among these suffixes, and where the first has."""

        def prefix(position: Any) -> bytes:
            return as_bytes(self._words[position : position + len(words) // 4])

        low = bisect_left(self._suffixes, words, low, high, key=prefix)
        high = bisect_right(self._suffixes, words, low, high, key=prefix)
        positions = self._suffixes[low:high]
        documents = self._offsets.searchsorted(positions, "right") - 1
        if allowed is not None:
            positions, documents = positions[allowed[documents]], documents[allowed[documents]]
        if not len(positions):
            return None
        rows = tuple(np.unique(documents).tolist())
        return rows, int(positions.min()) - self._offsets.item(rows[0])


def as_bytes(words: Integers) -> bytes:
    """Four bytes a word, big-endian, so that runs of words compare as their bytes do."""
    return words.astype(">u4").tobytes()


def _own_counts(positions: Integers, low: Integers, starts: Integers) -> Integers:
    """How often the words at each position stand in that position's own document."""
    keys = low * len(starts) + starts.searchsorted(positions, "right")
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[groups]
