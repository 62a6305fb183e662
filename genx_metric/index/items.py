"""Looking up test items in an index's suffix arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.corpus.suffixes import Ranks, as_bytes
from genx_metric.corpus.words import WordIndex, WordQuery
from genx_metric.detection.item_words import ItemWords
from genx_metric.detection.items import place_of
from genx_metric.detection.templates import CorpusWording, Spread
from genx_metric.index.corpus import IndexedCorpus
from genx_metric.text.tokens import Span

_SAMPLE = 256
"""How many of a stretch's occurrences show how varied its surroundings are."""


class Quotation(NamedTuple):
    """A corpus document that has some runs of words, and their ranges of characters in it."""

    row: int
    spans: list[Span]


class _Surroundings(NamedTuple):
    """The words before and after one occurrence of a stretch, and its place in its document."""

    words: tuple[bytes, bytes]
    start: int
    is_last: bool


class ItemSearch:
    """Answers what a corpus has of an item's wording. `gram_words` is the n of its n-grams."""

    def __init__(self, corpus: IndexedCorpus, gram_words: int) -> None:
        self._words, self._texts, self._gram_words = corpus.words, corpus.tables.texts, gram_words
        self._surroundings: dict[tuple[int, ...], list[_Surroundings]] = {}

    def look_up(self, items: Sequence[ItemWords]) -> Iterator[CorpusWording]:
        """What `find_templates` asks about each item."""
        numbers = self._words.numbers([item.words for item in items])
        for query in self._words.prepare(numbers, self._gram_words):
            yield _ItemQuery(self._words, query, self._surroundings)

    def count_documents(self, wording: ItemWords) -> int:
        """How many documents have a run of words."""
        ranks = self._ranks(self._words.numbers([wording.words])[0])
        return len(self._words.locate(ranks, None)[0]) if ranks else 0

    def find(self, pieces: Sequence[ItemWords], prefer: Sequence[int] = ()) -> Quotation | None:
        """The first document that has all the runs, with the same signs, in any order."""
        numbers = self._words.numbers([piece.words for piece in pieces])
        rows: set[int] | None = None
        for own in sorted(numbers, key=len, reverse=True):
            ranks = self._ranks(own)
            holding = set(self._words.locate(ranks, None)[0] if ranks else ())
            if not (rows := holding if rows is None else rows & holding):
                return None
        for row in sorted(rows or (), key=lambda row: (row not in prefer, row)):
            source, words = ItemWords.of(self._texts[row]), self._words.document_words(row)
            found = [place_of(*pair, source, words) for pair in zip(pieces, numbers, strict=True)]
            if all(found):
                return Quotation(row, [span for span in found if span])
        return None

    def _ranks(self, numbers: Integers) -> Ranks:
        suffixes = self._words.suffixes
        return suffixes.find(as_bytes(numbers), suffixes.starts, suffixes.ends)


@dataclass
class _ItemQuery:
    index: WordIndex
    query: WordQuery
    known: dict[tuple[int, ...], list[_Surroundings]]

    @cached_property
    def counts(self) -> Integers:
        return self.query.counts

    def spread(self, start: int, end: int) -> Spread:
        """Judged by the n-gram of middling frequency, as the corpus's wording may differ a bit."""
        n = self.query.min_span
        counts = self.counts[start : max(start + 1, end - n + 1)]
        if not len(present := np.flatnonzero(counts)):
            return Spread()
        at = start + int(present[np.argsort(counts[present], kind="stable")[len(present) // 2]])
        key = self.query.seeds.item(at), at - start, end - at
        if key not in self.known:
            self.known[key] = list(self._surroundings(at, start, end))
        found, is_last = self.known[key], end == len(self.counts)
        in_place = {s.words for s in found if s.start == start or (is_last and s.is_last)}
        return Spread(len({s.words for s in found}), len(in_place))

    def _surroundings(self, at: int, start: int, end: int) -> Iterator[_Surroundings]:
        n = self.query.min_span
        _, rows, places = self.index.occurrences(self.query, np.array([at]))
        stride = -(-len(rows) // _SAMPLE)
        for row, place in zip(rows[::stride].tolist(), places[::stride].tolist(), strict=True):
            words = self.index.document_words(row)
            first, last = max(0, place - (at - start)), place + (end - at)
            around = words[max(0, first - n) : first].tobytes(), words[last:][:n].tobytes()
            yield _Surroundings(around, first, last == len(words))
