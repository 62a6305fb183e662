"""The `Backend` protocol, and the ranking of neighbours that all back ends share."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import xxhash
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers
from genx_metric._utils.progress import step
from genx_metric.corpus.words import WordQuery
from genx_metric.encoders.base import Advance, Vectors

_SPARE = 6
"""Candidates beyond k, so that float32 rounding in the search cannot cost a true neighbour."""
_LISTED_TIES = 32
_BLOCK_SIZE = 4096
_BLOCK_RESULTS = 2**20

SearchMode = Literal["exact", "approximate", "sketch"]
Encode = Callable[[Sequence[str], Advance | None], Vectors]
Queries = Any
"""A matrix in a back end's own form, dense or sparse, with a row for each sentence."""
Rows = Sequence[Collection[int]]
"""Some corpus sentences for each query."""
Found = tuple[Integers, NDArray[np.float64]]
"""For each query, the rows of some corpus sentences and their cosines with it."""


class Hit(NamedTuple):
    """A corpus sentence's distance from a query, and its row. Hits sort nearest first."""

    distance: float
    sentence: int


class TiedHits(list[Hit]):
    """The k nearest hits of a query that has too many ties to list."""

    ties: Integers
    """The sorted rows that are as near, hidden ones too. Queries with equal rows share them."""


@dataclass(frozen=True)
class Search:
    """A request for the k nearest sentences, and for more where more tie with the nearest."""

    k: int
    tie_tolerance: float
    among: Integers | None = None
    """The sorted rows to search, if not the whole corpus."""
    hidden: Rows | None = None
    """Rows to leave out."""
    hints: Rows | None = None
    """Likely neighbours, from `Backend.hints`."""
    takes_ties: bool = False
    """Whether the caller takes `TiedHits`."""


class Backend(Protocol):
    """Finds a corpus's nearest sentences. A subclass defines `top`, and inherits `search`."""

    size: int
    """How many distinct sentences the corpus has."""
    mode: SearchMode = "exact"
    recall: float | None = 1.0
    unrelated: float = math.inf
    """The distance at which sentences have nothing in common, so that a tie means nothing."""

    def stored(self, rows: Sequence[int]) -> Queries:
        """The vectors of corpus sentences."""

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Queries:
        """The vectors of any sentences. One that has a row in the corpus gets that row's."""

    def top(self, queries: Queries, count: int, among: Integers | None = None) -> Found:
        """The `count` sentences nearest to each query, in no order. There must be that many."""

    def hints(self, query: WordQuery, word_ends: Sequence[int]) -> list[tuple[int, ...]]:
        """For each sentence of a document, likely neighbours that `search` might miss."""
        return [()] * len(word_ends)

    def search(self, search: Search, queries: Queries, same: Rows) -> list[list[Hit]]:
        """Each query's hits. Its `same` rows are at distance 0."""
        size = self.size if search.among is None else len(search.among)
        results: list[list[Hit]] = [[] for _ in same]
        pending = list(range(len(same))) if size else []
        count = search.k + _SPARE
        tie_sets: dict[bytes, Integers] = {}
        with step("Searching", len(pending), "sentences") as advance:
            while pending:
                count = min(count, size)
                unsettled: list[int] = []
                block_size = max(1, min(_BLOCK_SIZE, _BLOCK_RESULTS // count))
                for start in range(0, len(pending), block_size):
                    block, before = pending[start : start + block_size], len(unsettled)
                    rows, cosines = self.top(queries[block], count, search.among)
                    nearest = _without_ties(search, rows, cosines)
                    for i, query in enumerate(block):
                        skipped = search.hidden[query] if search.hidden else ()
                        if nearest[i] and not (same[query] or skipped):
                            results[query] = nearest[i]
                            continue
                        found = rows[i], cosines[i], same[query], skipped
                        if many := self._tied_hits(search, *found):
                            results[query] = many
                            if count < size and len(many.ties) == count:
                                many.ties = many.ties[:0].copy()
                                unsettled.append(query)
                            else:
                                key = xxhash.xxh3_128_digest(many.ties.data)
                                many.ties = tie_sets.setdefault(key, many.ties)
                            continue
                        hits = hits_of(*found)
                        results[query] = self.best(search, hits, same[query])
                        if count < size and len(results[query]) == len(hits):
                            unsettled.append(query)
                    advance(len(block) - (len(unsettled) - before))
                pending, count = unsettled, count * 8
        return results

    def _tied_hits(
        self,
        search: Search,
        rows: Integers,
        cosines: NDArray[np.float64],
        same: Collection[int],
        hidden: Collection[int],
    ) -> TiedHits | None:
        """The hits of a query with many ties, found without a Python object for each of those."""
        most = max(search.k, _LISTED_TIES)
        if not search.takes_ties or len(rows) <= most + len(hidden):
            return None
        distances, shown = np.maximum(1 - cosines, 0), np.isin(rows, [*hidden], invert=True)
        limit = (0 if same else distances[shown].min()) + search.tie_tolerance
        is_tied = (distances <= limit) & (distances < self.unrelated)
        if len(tied := np.flatnonzero(is_tied & shown)) <= most:
            return None
        edge = np.partition(distances[tied], search.k - 1)[search.k - 1]
        level = tied[distances[tied] == edge]
        first = level[np.argpartition(rows[level], min(search.k, len(level)) - 1)[: search.k]]
        near = np.append(tied[distances[tied] < edge], first)
        hits = self.best(search, hits_of(rows[near], cosines[near], same, hidden), same)
        many = TiedHits(hits[: max(search.k, len(same))])
        many.ties = np.sort(rows[is_tied])
        return many

    def best(self, search: Search, hits: Iterable[Hit], same: Collection[int]) -> list[Hit]:
        """The k nearest of some hits, and any others that tie with the nearest."""
        ranked = sorted(hits)
        if same:  # A sentence comes before its variants that the encoder cannot tell from it.
            ranked.sort(key=lambda hit: hit.sentence not in same)
        return ranked[: max(search.k, len(self.tied(search, ranked)))]

    def tied(self, search: Search, hits: Sequence[Hit]) -> list[Hit]:
        """Those of a query's ranked hits that are as near as the first, and not unrelated."""
        limit = hits[0].distance + search.tie_tolerance if hits else 0
        return [hit for hit in hits if hit.distance <= limit and hit.distance < self.unrelated]


def hits_of(
    rows: Integers, cosines: NDArray[np.float64], same: Collection[int], hidden: Collection[int]
) -> list[Hit]:
    """One query's hits, in no order."""
    found = dict(zip(rows.tolist(), np.maximum(1 - cosines, 0).tolist(), strict=True))
    found.update(dict.fromkeys(same, 0.0))
    return [Hit(distance, row) for row, distance in found.items() if row not in hidden]


def largest(cosines: NDArray[Any], count: int) -> Found:
    """The columns and values of the `count` largest in each row, in no order."""
    rows = np.argpartition(-cosines, count - 1, axis=1)[:, :count].copy()
    return rows, np.take_along_axis(cosines, rows, axis=1)


def _without_ties(search: Search, rows: Integers, cosines: NDArray[np.float64]) -> list[list[Hit]]:
    """A fast path of `Backend.best`, for the many queries whose ties end within their k nearest."""
    distances, k = np.maximum(1 - cosines, 0), search.k
    order = np.lexsort((rows, distances))[:, : k + 1]
    rows, distances = (np.take_along_axis(values, order, 1) for values in (rows, distances))
    settled = (distances[:, -1] > distances[:, 0] + search.tie_tolerance).tolist()
    found = zip(distances[:, :k].tolist(), rows[:, :k].tolist(), settled, strict=True)
    return [list(map(Hit, *own)) if sure else [] for *own, sure in found]
