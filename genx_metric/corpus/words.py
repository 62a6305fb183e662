"""A corpus as one run of word numbers with a suffix array, to find any sequence of words in it.

The suffix array is in parts that can each be sorted in memory. A part holds whole documents, and
its suffixes lie at the same offsets as its words. A *rank* is a position in the suffixes of all the
parts, laid end to end.
"""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, Mask, offsets_of, ranges
from genx_metric.corpus.strings import StringSet

MAX_NGRAM = 10
"""The longest n-gram whose novelty is measured."""
_END = 0
"""Follows every corpus document, so that no match crosses into the next."""
PART_WORDS = 2**24
"""Sorting takes about 30 bytes of memory a word."""

_SHINGLE = 8
"""The length of the runs by which near-duplicates are told."""
_SEARCHES_AT_ONCE = 2**20
_FIRST_LOOK = 32
"""Boilerplate stands in so many places that a few of them settle most questions about it."""
_UNKNOWN = 2**32 - 1
"""A word that the corpus lacks. It also follows every query."""

Ranks = list[tuple[int, int]]
"""Half-open ranges of ranks."""


def pack_words(
    vocabulary: Sequence[str], words: Integers, word_counts: Sequence[int]
) -> dict[str, NDArray[Any]]:
    """Documents' words as arrays. `words` are positions in `vocabulary`, for all documents."""
    arrays, rows = StringSet.pack_distinct("vocabulary", vocabulary)
    stream = np.insert(rows[words] + 1, offsets_of(word_counts)[1:], _END).astype(np.uint32)
    return {
        **arrays,
        "words": stream,
        "document_word_offsets": offsets_of(count + 1 for count in word_counts),
        "word_suffix_offsets": offsets_of(np.bincount(stream)),
    }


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


@dataclass(frozen=True)
class AllBut:
    """A mask of all documents but one, whose size does not grow with the corpus."""

    document: int

    def __getitem__(self, documents: Any) -> Any:
        return documents != self.document


Allowed = Mask | AllBut | None
"""The corpus documents to search: None for all."""


@dataclass(frozen=True)
class WordQuery:
    """A document's words, with where the corpus has the sequence that starts at each."""

    words: Integers
    min_span: int
    low: Integers
    high: Integers
    """For each word and each part: the suffixes that start with the same `min_span` words."""
    depth: Integers
    """How many words from here on the corpus has, counted up to `MAX_NGRAM` at least."""

    @cached_property
    def counts(self) -> Integers:
        """How often the corpus has the `min_span` words from each word on."""
        return (self.high - self.low).sum(axis=1)

    @cached_property
    def seeds(self) -> Integers:
        """A number that those words have wherever they stand; -1 if the corpus lacks them."""
        return np.where(self.low < self.high, self.low, -1).max(axis=1)

    def head(self, count: int) -> "WordQuery":
        """The query for the first `count` words alone."""
        depth = np.minimum(self.depth[:count], np.arange(count, 0, -1))
        low, high = self.low[:count].copy(), self.high[:count].copy()
        return WordQuery(self.words[:count], self.min_span, low, high, depth)


class RarityScale(NamedTuple):
    """How surprising a word is: minus its log frequency, on a capped scale from 0 to 1."""

    total: int
    """One more than the corpus's number of words."""
    least: int
    """The count of its rarest word."""

    @classmethod
    def of(cls, counts: Integers) -> "RarityScale":
        return cls(int(counts.sum()) + 1, int(counts.min()) if len(counts) else 1)

    def rarities(self, known: Mask, counts: Integers, rare_one_in: float) -> NDArray[np.float64]:
        """For some words, given the `counts` of the `known` ones. All others get 1."""
        # In a small corpus no word is rare by the fixed scale, so its rarest word sets the scale.
        full, rarities = np.log(min(rare_one_in, self.total / self.least)), np.ones(len(known))
        with np.errstate(divide="ignore"):
            rarities[known] = np.minimum(np.log(self.total / counts) / full, 1)
        return rarities


class _SuffixArray:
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


class WordIndex:
    """Searches in the arrays of `pack_words` and their suffixes."""

    def __init__(self, arrays: Arrays) -> None:
        self.vocabulary = StringSet(arrays, "vocabulary")
        self.suffixes = _SuffixArray(arrays)
        self._words = arrays["words"]
        self._offsets = arrays["document_word_offsets"]
        self._word_offsets = arrays["word_suffix_offsets"]

    def document_words(self, document: int) -> Integers:
        """A corpus document's word numbers."""
        return self._words[self._offsets.item(document) : self._offsets.item(document + 1) - 1]

    def first_by_words(self, documents: Integers, count: int) -> list[int]:
        """The first `count` documents by the bytes of their word numbers, and then as given."""
        first: list[int] = []
        count = min(count, len(documents))
        for depth in itertools.count():
            words = self._words[self._offsets[documents] + depth].byteswap()
            wanted = count - len(first)
            last = np.partition(words, wanted - 1)[wanted - 1]
            first += documents[words < last].tolist()
            documents = documents[words == last]
            if last == _END or len(first) + len(documents) == count:
                break
        return [*first, *documents.tolist()][:count]

    def numbers(self, documents: Sequence[Sequence[str]]) -> list[Integers]:
        """Each document's folded words as numbers."""
        distinct = list(set(chain.from_iterable(documents)))
        rows = self.vocabulary.find(distinct).tolist()
        number = {word: row + 1 for word, row in zip(distinct, rows, strict=True) if row >= 0}
        return [
            np.array([number.get(w, _UNKNOWN) for w in words], np.uint32) for words in documents
        ]

    def rarities(self, words: Integers, rare_one_in: float) -> NDArray[np.float64]:
        """From 0 to 1, how rare each word is in the corpus."""
        known = words != _UNKNOWN
        counts = self._word_offsets[words[known] + 1] - self._word_offsets[words[known]]
        return self._scale.rarities(known, counts, rare_one_in)

    @cached_property
    def _scale(self) -> RarityScale:
        return RarityScale.of(np.diff(self._word_offsets)[1:])

    def prepare(
        self, documents: Sequence[Integers], min_span: int, *, in_corpus: bool = False
    ) -> Iterator[WordQuery]:
        """A query for each document. For those `in_corpus`, it finds only what another has too."""
        starts = offsets_of(map(len, documents))[:-1] * len(self.suffixes.starts)
        cuts = np.unique(starts // _SEARCHES_AT_ONCE, return_index=True)[1].tolist()
        for first, last in pairwise([*cuts, len(documents)]):
            yield from self._prepare(documents[first:last], min_span, in_corpus)

    def _prepare(
        self, documents: Sequence[Integers], min_span: int, in_corpus: bool
    ) -> list[WordQuery]:
        """Narrow the suffixes down a word at a time, for all positions of all documents at once."""
        starts = offsets_of(len(words) + 1 for words in documents)
        stream = np.concatenate([part for d in documents for part in (d, [_UNKNOWN])]).astype(int)
        low, high = self.suffixes.starts[None], self.suffixes.ends[None]
        depth = np.zeros(len(stream), np.int64)
        seed_low, seed_high = np.zeros((2, len(stream), low.shape[1]), np.int64)
        alive = np.flatnonzero(stream != _UNKNOWN)
        grams = np.zeros(len(alive), np.int64)  # Positions with the same words share a search.
        for length in range(1, max(min_span, MAX_NGRAM) + 1):
            longer, grams = np.unique(grams << 32 | stream[alive + length - 1], return_inverse=True)
            shorter, words = longer >> 32, longer & _UNKNOWN
            low, high = self.suffixes.narrow(words, length - 1, low[shorter], high[shorter])
            own = _own_counts(alive, grams, starts) if in_corpus else 0
            found = (high - low).sum(axis=1)[grams] > own
            alive, grams = alive[found], grams[found]
            if not alive.size:
                break
            depth[alive] = length
            if length == min_span:
                seed_low[alive], seed_high[alive] = low[grams], high[grams]
        parts = (slice(start, end - 1) for start, end in pairwise(starts.tolist()))
        return [
            WordQuery(words, min_span, seed_low[part], seed_high[part], depth[part])
            for words, part in zip(documents, parts, strict=True)
        ]

    def same_words(self, query: WordQuery, allowed: Allowed = None) -> list[int]:
        """The allowed documents that have exactly the query's words."""
        length = len(query.words)
        if not length or query.depth[0] < min(length, MAX_NGRAM):
            return []
        ending = as_bytes(np.append(query.words, _END))
        ranks = self.suffixes.find(ending, self.suffixes.starts, self.suffixes.ends)
        documents, _ = self._places(ranks, allowed)
        sizes = self._offsets[documents + 1] - self._offsets[documents] - 1
        return np.unique(documents[sizes == length]).tolist()

    def common_words(self, query: WordQuery, above: int) -> Mask:
        """Which words are among `min_span` in a row that stand in more than `above` documents."""
        common = np.zeros(len(query.words), bool)
        is_common: dict[int, bool] = {}
        for start in np.flatnonzero(query.counts > above).tolist():
            if (seed := query.seeds.item(start)) not in is_common:
                ranks = [*zip(query.low[start].tolist(), query.high[start].tolist(), strict=True)]
                is_common[seed] = self.stands_in_more(above, ranks)
            common[start : start + query.min_span] |= is_common[seed]
        return common

    def containing(self, words: Integers) -> Integers:
        """The documents that have these words in a row."""
        ranks = self.suffixes.find(as_bytes(words), self.suffixes.starts, self.suffixes.ends)
        return np.unique(self._places(ranks, None)[0])

    def near_duplicates(self, documents: Sequence[int]) -> list[list[int]]:
        """For corpus documents, the others that have half or more of their distinct 8-word runs.

        For a document too short to have such a run, the others that have exactly its words.
        """
        queries = self.prepare([self.document_words(row) for row in documents], _SHINGLE)
        found = zip(documents, map(self._alike, queries), strict=True)
        return [[row for row in rows if row != own] for own, rows in found]

    def _alike(self, query: WordQuery) -> list[int]:
        seeds, firsts = np.unique(query.seeds, return_index=True)
        firsts = firsts[seeds >= 0]
        if not len(firsts):
            return self.same_words(query)
        if 2 * np.count_nonzero(query.counts[firsts] > 1) < len(firsts):
            return []  # Most are its own, so the documents with its boilerplate need no counting.
        starts, documents, _ = self.occurrences(query, firsts)
        pairs = np.unique(documents * len(query.words) + starts)
        rows, shared = np.unique(pairs // len(query.words), return_counts=True)
        return rows[2 * shared >= len(firsts)].tolist()

    def occurrences(
        self, query: WordQuery, starts: Integers
    ) -> tuple[Integers, Integers, Integers]:
        """Each place of the `min_span` words from each start: that start, a document, a word."""
        owners, positions = self.suffixes.positions(
            query.low[starts].ravel(), query.high[starts].ravel()
        )
        return starts[owners // query.low.shape[1]], *self._in_documents(positions)

    def stands_in_more(self, count: int, ranks: Ranks, allowed: Allowed = None) -> bool:
        """Whether some suffixes start in more than `count` allowed documents."""
        if not ranks or (allowed is None and not count):
            return bool(ranks)
        first = [(low, min(high, low + _FIRST_LOOK)) for low, high in ranks]
        looks = [first] if first == ranks else [first, ranks]
        return any(len(np.unique(self._places(look, allowed)[0])) > count for look in looks)

    def locate(self, ranks: Ranks, allowed: Allowed) -> tuple[tuple[int, ...], int]:
        """The allowed documents that some suffixes start in, and where in the first of them."""
        documents, words = self._places(ranks, allowed)
        rows = tuple(np.unique(documents).tolist())
        return rows, int(words[documents == rows[0]].min())

    def _places(self, ranks: Ranks, allowed: Allowed) -> tuple[Integers, Integers]:
        low, high = np.array(ranks, np.int64).reshape(-1, 2).T
        documents, words = self._in_documents(self.suffixes.positions(low, high)[1])
        kept = slice(None) if allowed is None else allowed[documents]
        return documents[kept], words[kept]

    def _in_documents(self, positions: Integers) -> tuple[Integers, Integers]:
        documents = self._offsets.searchsorted(positions, "right") - 1
        return documents, positions - self._offsets[documents]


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


def _own_counts(positions: Integers, grams: Integers, starts: Integers) -> Integers:
    """How often the words at each position stand in that position's own document."""
    keys = grams * len(starts) + starts.searchsorted(positions, "right")
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[groups]
