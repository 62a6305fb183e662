"""Searching a sketched corpus: sketches name a shortlist, and only that is encoded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, blocks
from genx_metric._utils.progress import step
from genx_metric.backends.base import Encode, Hit, Rows, Search, SearchMode, hits_of
from genx_metric.backends.exact import ExactBackend, measure
from genx_metric.backends.ivf import IvfBackend
from genx_metric.backends.sketch_table import Sketches
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.corpus.strings import StringList
from genx_metric.corpus.tables import CorpusTables
from genx_metric.corpus.words import WordIndex, WordQuery
from genx_metric.encoders.base import BLOCK_SIZE, Vectors

_QUERIES_AT_ONCE = 4096
_MOST_OCCURRENCES = 32
"""Words that stand in more places than this do not point to any of them."""
_MOST_HINTS = 10


class LazyVectors:
    """A corpus's true vectors as a matrix: its sample's, those cached, and others encoded now."""

    def __init__(
        self, sample: Vectors, sentences: StringList, cache: VectorCache, encode: Encode
    ) -> None:
        self._sample = sample
        self._sentences, self._cache, self._encode = sentences, cache, encode

    def __len__(self) -> int:
        return len(self._sentences)

    def __getitem__(self, rows: Any, /) -> Vectors:
        vectors = self._sample[np.minimum(rows, len(self._sample) - 1)]
        others = np.flatnonzero(rows >= len(self._sample))
        distinct, positions = np.unique(rows[others], return_inverse=True)
        if len(distinct):
            found = self._fetch([self._sentences[row] for row in distinct.tolist()])
            vectors[others] = np.array(found)[positions]
        return vectors

    def _fetch(self, sentences: list[str]) -> list[Any]:
        found = self._cache.get(sentences)
        missing = [number for number, vector in enumerate(found) if vector is None]
        with step("Encoding the shortlist", len(missing), "sentences") as advance:
            for block in blocks(len(missing), BLOCK_SIZE):
                texts = [sentences[number] for number in missing[block]]
                self._cache.put(texts, vectors := self._encode(texts, advance))
                for number, vector in zip(missing[block], vectors, strict=True):
                    found[number] = vector
        return found


class SketchBackend(ExactBackend):
    """Measures the nearest of the encoded sample, the k nearest others by sketch, and the hints.

    What is cached from earlier searches never changes a result.
    """

    mode: SearchMode = "sketch"
    recall = None

    def __init__(self, arrays: Arrays, encode: Encode, cache: VectorCache, *, ivf: bool) -> None:
        self._tables, self._words = CorpusTables(arrays), WordIndex(arrays)
        sample, sketches = arrays["vectors"], Sketches(arrays)
        super().__init__(LazyVectors(sample, self._tables.sentences, cache, encode), encode)
        self._sample = ExactBackend(sample)
        self._sketches = IvfBackend(sketches, arrays) if ivf else ExactBackend(sketches)

    def hints(self, query: WordQuery, word_ends: Sequence[int]) -> list[tuple[int, ...]]:
        """The corpus sentences that share most of each sentence's copied spans."""
        seeds = np.flatnonzero((query.counts > 0) & (query.counts <= _MOST_OCCURRENCES))
        starts, documents, positions = self._words.occurrences(query, seeds)
        votes: Counter[tuple[int, int]] = Counter()
        for offset in (0, query.min_span // 2, query.min_span - 1):
            own = np.searchsorted(word_ends, starts + offset, "right")
            rows = self._tables.sentences_at(documents, positions + offset)
            votes.update(zip(own.tolist(), rows.tolist(), strict=True))
        hints: list[list[int]] = [[] for _ in word_ends]
        for number, row in sorted(votes, key=lambda pair: (-votes[pair], pair)):
            if number < len(hints) and len(hints[number]) < _MOST_HINTS:
                hints[number].append(row)
        return [tuple(rows) for rows in hints]

    def search(self, search: Search, queries: Vectors, same: Rows) -> list[list[Hit]]:
        hidden, hints = search.hidden or [()] * len(same), search.hints or [()] * len(same)
        return [
            hits
            for b in blocks(len(same), _QUERIES_AT_ONCE)
            for hits in self._measure(search, queries[b], search.k, same[b], hidden[b], hints[b])
        ]

    def _measure(
        self, search: Search, queries: Vectors, count: int, same: Rows, hidden: Rows, hints: Rows
    ) -> list[list[Hit]]:
        among = None if search.among is None else search.among[search.among < self._sample.size]
        in_sample = replace(search, among=among, hidden=hidden, crowds=False)
        sampled = self._sample.search(in_sample, queries, [()] * len(same))
        shortlists = self._shortlists(search.among, queries, hidden, count)
        wanted = zip(shortlists, self._alike(search, same), same, hints, hidden, strict=True)
        measured = [
            np.array(sorted({*rows, *like, *own, *hinted}.difference(skipped)), np.int64)
            for rows, like, own, hinted, skipped in wanted
        ]
        rows = np.unique(np.concatenate(measured))
        vectors = self.stored(rows)
        results, crowded = [], []
        for number, own in enumerate(measured):
            cosines = measure(queries[number, None], vectors[None, rows.searchsorted(own)])[0]
            hits = hits_of(own, cosines, same[number], hidden[number])
            hits += [hit for hit in sampled[number] if hit.sentence not in own]
            results.append(self.best(search, hits, same[number]))
            tied = {hit.sentence for hit in self.tied(search, results[-1])}
            if len(shortlists[number]) == count and tied.issuperset(shortlists[number]):
                crowded.append(number)
        if crowded:  # A whole shortlist ties with the nearest, so there may be more that do.
            again = ([rows[number] for number in crowded] for rows in (same, hidden, hints))
            wider = self._measure(search, queries[crowded], 8 * count, *again)
            for number, hits in zip(crowded, wider, strict=True):
                results[number] = hits
        return results

    def _shortlists(
        self, among: Integers | None, queries: Vectors, hidden: Rows, count: int
    ) -> list[list[int]]:
        """The nearest by sketch, other than those of the sample, which cost nothing to search."""
        last = self.size - 1 if among is None else among.max(initial=-1)
        if last < self._sample.size:
            return [[] for _ in hidden]
        asked = min(self.size if among is None else len(among), 3 * count + max(map(len, hidden)))
        with step("Searching sketches", len(queries), "sentences") as advance:
            rows, cosines = self._sketches.top(queries, asked, among)
            advance(len(queries))
        ranked = np.take_along_axis(rows, np.lexsort((rows, -cosines)), axis=1).tolist()
        return [
            [row for row in own if row >= self._sample.size and row not in skipped][:count]
            for own, skipped in zip(ranked, hidden, strict=True)
        ]

    def _alike(self, search: Search, same: Rows) -> list[list[int]]:
        """For sentences of the corpus, all that have their words, and so their sketch."""
        rows = sorted({row for own in same for row in own})
        ties, sketches = Search(1, 1e-6, search.among), self._sketches
        found = sketches.search(ties, sketches.stored(rows), [[row] for row in rows])
        alike = {row: [hit.sentence for hit in hits] for row, hits in zip(rows, found, strict=True)}
        return [[other for row in own for other in alike[row]] for own in same]
