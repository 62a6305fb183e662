"""Searching a sketched corpus: sketches name a shortlist, and only that is encoded."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genx_metric._utils.progress import step
from genx_metric.backends.exact import measure
from genx_metric.backends.neighbors import Hit, Rows, Search, hits_of
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.corpus.strings import StringList, blocks
from genx_metric.corpus.tables import CorpusTables
from genx_metric.corpus.words import WordIndex, WordQuery
from genx_metric.encoders.base import BLOCK_SIZE, Advance, Vectors

_QUERIES_AT_ONCE = 4096
_MOST_PLACES = 32
"""Words that stand in more places than this do not point to any of them."""
_MOST_HINTS = 10


class LazyVectors:
    """A corpus's true vectors as a matrix: its sample's, those kept, and others encoded now."""

    def __init__(
        self,
        sample: Vectors,
        sentences: StringList,
        kept: VectorCache,
        encode: Callable[[Sequence[str], Advance], Vectors],
    ) -> None:
        self._sample = sample
        self._sentences, self._kept, self._encode = sentences, kept, encode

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
        found = self._kept.get(sentences)
        missing = [number for number, vector in enumerate(found) if vector is None]
        with step("Encoding the shortlist", len(missing), "sentences") as advance:
            for block in blocks(len(missing), BLOCK_SIZE):
                texts = [sentences[number] for number in missing[block]]
                self._kept.put(texts, vectors := self._encode(texts, advance))
                for number, vector in zip(missing[block], vectors, strict=True):
                    found[number] = vector
        return found


@dataclass(frozen=True, kw_only=True)
class ShortlistSearch(Search):
    """Measures the nearest of the sample, the k nearest others by sketch, and the hints.

    Its `space` has the true vectors. What is kept from earlier searches never changes a result.
    """

    sample: Search
    sample_end: int
    """The rows below this are the sample."""
    sketches: Search

    def run(
        self, queries: Any, same: Rows, hidden: Rows | None = None, hints: Rows | None = None
    ) -> list[list[Hit]]:
        hidden, hints = hidden or [()] * len(same), hints or [()] * len(same)
        return [
            hits
            for block in blocks(len(same), _QUERIES_AT_ONCE)
            for hits in self._run(queries[block], same[block], hidden[block], hints[block], self.k)
        ]

    def _run(
        self, queries: Vectors, same: Rows, hidden: Rows, hints: Rows, count: int
    ) -> list[list[Hit]]:
        sampled = self.sample.run(queries, [()] * len(same), hidden)
        shortlists, alike = self._shortlists(queries, hidden, count), self._alike(same)
        measured = [
            np.array(sorted({*rows, *like, *own, *hinted}.difference(skipped)), np.int64)
            for rows, like, own, hinted, skipped in zip(
                shortlists, alike, same, hints, hidden, strict=True
            )
        ]
        rows = np.unique(np.concatenate(measured))
        vectors = self.space.stored(rows.tolist())
        results, crowded = [], []
        for number, own in enumerate(measured):
            cosines = measure(queries[number, None], vectors[None, rows.searchsorted(own)])[0]
            hits = hits_of(own, cosines, same[number], hidden[number])
            hits += [hit for hit in sampled[number] if hit.sentence not in own]
            results.append(self.best(hits, same[number]))
            tied = {hit.sentence for hit in self.tied(results[-1])}
            if len(shortlists[number]) == count and tied.issuperset(shortlists[number]):
                crowded.append(number)
        if crowded:  # A whole shortlist ties with the nearest, so there may be more that do.
            again = [[rows[number] for number in crowded] for rows in (same, hidden, hints)]
            wider = self._run(queries[crowded], again[0], again[1], again[2], 8 * count)
            for number, hits in zip(crowded, wider, strict=True):
                results[number] = hits
        return results

    def _shortlists(self, queries: Vectors, hidden: Rows, count: int) -> list[list[int]]:
        """The nearest by sketch, other than those of the sample, which cost nothing to search."""
        if self.sample.size == self.size:
            return [[] for _ in hidden]
        asked = min(self.size, 3 * count + max(map(len, hidden)))
        with step("Searching sketches", len(queries), "sentences") as advance:
            rows, cosines = self.sketches.space.top(queries, asked, self.among)
            advance(len(queries))
        ranked = np.take_along_axis(rows, np.lexsort((rows, -cosines)), axis=1).tolist()
        return [
            [row for row in own if row >= self.sample_end and row not in skipped][:count]
            for own, skipped in zip(ranked, hidden, strict=True)
        ]

    def _alike(self, same: Rows) -> list[list[int]]:
        """For sentences of the corpus, all that have their words, and so their sketch."""
        rows = sorted({row for own in same for row in own})
        search = replace(self.sketches, k=1, tie_tolerance=1e-6)
        found = search.run(search.space.stored(rows), [[row] for row in rows])
        alike = {row: [hit.sentence for hit in hits] for row, hits in zip(rows, found, strict=True)}
        return [[other for row in own for other in alike[row]] for own in same]


def span_hints(
    tables: CorpusTables, words: WordIndex, query: WordQuery, word_ends: Sequence[int]
) -> list[tuple[int, ...]]:
    """For each sentence of a query, the corpus sentences that share most of its copied spans."""
    seeds = np.flatnonzero((query.counts > 0) & (query.counts <= _MOST_PLACES))
    starts, documents, positions = words.occurrences(query, seeds)
    votes: Counter[tuple[int, int]] = Counter()
    for offset in (0, query.min_span // 2, query.min_span - 1):
        own = np.searchsorted(word_ends, starts + offset, "right")
        rows = tables.sentences_at(documents, positions + offset)
        votes.update(zip(own.tolist(), rows.tolist(), strict=True))
    hints: list[list[int]] = [[] for _ in word_ends]
    for number, row in sorted(votes, key=lambda pair: (-votes[pair], pair)):
        if number < len(hints) and len(hints[number]) < _MOST_HINTS:
            hints[number].append(row)
    return [tuple(rows) for rows in hints]
