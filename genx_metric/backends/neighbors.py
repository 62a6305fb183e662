"""Each query's nearest corpus sentences, with all that tie for first place."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.progress import step
from genx_metric.backends.exact import Space
from genx_metric.corpus.strings import Integers

_SPARE = 6
"""Candidates beyond k, so that float32 rounding in the search cannot cost a true neighbour."""
_BLOCK_SIZE = 4096
_BLOCK_RESULTS = 2**22

Rows = Sequence[Collection[int]]
"""Some corpus sentences for each query."""


class Hit(NamedTuple):
    """A corpus sentence's distance from a query, and its row. Hits sort nearest first."""

    distance: float
    sentence: int


def hits_of(
    rows: Integers, cosines: NDArray[np.float64], same: Collection[int], hidden: Collection[int]
) -> list[Hit]:
    """One query's hits, in no order."""
    found = dict(zip(rows.tolist(), np.maximum(1 - cosines, 0).tolist(), strict=True))
    found.update(dict.fromkeys(same, 0.0))
    return [Hit(distance, row) for row, distance in found.items() if row not in hidden]


@dataclass(frozen=True)
class Search:
    """A search for the k nearest sentences, and for more where more tie with the nearest."""

    space: Space
    size: int
    """How many sentences there are to search."""
    k: int
    tie_tolerance: float
    among: Integers | None = None
    """Their rows, if they are not the whole corpus."""

    def run(
        self,
        queries: Any,
        same: Rows,
        hidden: Rows | None = None,
        hints: Rows | None = None,
    ) -> list[list[Hit]]:
        """Each query's hits. Its `same` rows are at distance 0, and its `hidden` are left out.

        Its `hints` are rows that are likely to be near, for a search that might miss them.
        """
        results: list[list[Hit]] = [[] for _ in same]
        pending = list(range(len(same))) if self.size else []
        count = self.k + _SPARE
        with step("Searching", len(pending), "sentences") as advance:
            while pending:
                count = min(count, self.size)
                unsettled: list[int] = []
                block_size = max(1, min(_BLOCK_SIZE, _BLOCK_RESULTS // count))
                for start in range(0, len(pending), block_size):
                    block, before = pending[start : start + block_size], len(unsettled)
                    rows, cosines = self.space.top(queries[block], count, self.among)
                    nearest = self._without_ties(rows, cosines)
                    for i, query in enumerate(block):
                        skipped = hidden[query] if hidden else ()
                        if nearest[i] and not (same[query] or skipped):
                            results[query] = nearest[i]
                            continue
                        hits = hits_of(rows[i], cosines[i], same[query], skipped)
                        results[query] = self.best(hits, same[query])
                        if count < self.size and len(results[query]) == len(hits):
                            unsettled.append(query)
                    advance(len(block) - (len(unsettled) - before))
                pending, count = unsettled, count * 8
        return results

    def _without_ties(self, rows: Integers, cosines: NDArray[np.float64]) -> list[list[Hit]]:
        """A short cut to `best`, for the many queries whose ties end within their k nearest."""
        distances = np.maximum(1 - cosines, 0)
        order = np.lexsort((rows, distances))[:, : self.k + 1]
        rows, distances = (np.take_along_axis(values, order, 1) for values in (rows, distances))
        settled = (distances[:, -1] > distances[:, 0] + self.tie_tolerance).tolist()
        found = zip(
            distances[:, : self.k].tolist(), rows[:, : self.k].tolist(), settled, strict=True
        )
        return [list(map(Hit, *own)) if sure else [] for *own, sure in found]

    def best(self, hits: Iterable[Hit], same: Collection[int]) -> list[Hit]:
        """The k nearest of some hits, and any others that tie with the nearest."""
        ranked = sorted(hits)
        if same:  # A sentence comes before its variants that the encoder cannot tell from it.
            ranked.sort(key=lambda hit: hit.sentence not in same)
        return ranked[: max(self.k, len(self.tied(ranked)))]

    def tied(self, hits: Sequence[Hit]) -> list[Hit]:
        """Those of a query's ranked hits that are as near as the first, and not unrelated."""
        limit = hits[0].distance + self.tie_tolerance if hits else 0
        return [
            hit for hit in hits if hit.distance <= limit and hit.distance < self.space.unrelated
        ]
