"""Approximate search: an inverted file (IVF) names candidates, and their true vectors decide."""

import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, blocks, joined
from genx_metric._utils.progress import step
from genx_metric.backends.base import Encode, Found, Hit, Rows, Search, SearchMode, hits_of, largest
from genx_metric.backends.exact import ExactBackend, Matrix, measure
from genx_metric.backends.ivf_index import IvfIndex, pack_ivf
from genx_metric.encoders.base import Vectors
from genx_metric.errors import warn
from genx_metric.runtime.cores import core_count
from genx_metric.runtime.executor import in_threads

_WANTED_RECALL = 0.985
_LOW_RECALL = 0.95
_EFFORTS = [(1 / 8, 48), (5 / 32, 64), (7 / 32, 80), (5 / 16, 128), (1 / 2, 384), (1.0, 1024)]
"""The share of the inverted lists that is searched, and how many candidates are measured."""
_RECALL_SAMPLE = 1000
_FEW_ROWS = 2**13
"""So few allowed rows are searched exactly."""
_MOST_CANDIDATES = 2**14
_CACHED_CELLS = 2**18


class IvfBackend(ExactBackend):
    """Finds most queries' nearest sentences, with their true cosines."""

    mode: SearchMode = "approximate"

    def __init__(self, vectors: Matrix, arrays: Arrays, encode: Encode | None = None) -> None:
        super().__init__(vectors, encode)
        self._arrays = arrays
        self.effort: Any = arrays.get("list_effort", _EFFORTS[1])
        self.recall = arrays["list_recall"].item() if "list_recall" in arrays else None

    @cached_property
    def ivf(self) -> IvfIndex:
        """The vectors, compressed."""
        return IvfIndex(self._arrays)

    def top(self, queries: Vectors, count: int, among: Integers | None = None) -> Found:
        share, wanted = float(self.effort[0]), max(int(self.effort[1]), 2 * count)
        size = len(self._vectors if among is None else among)
        if wanted > min(size, _MOST_CANDIDATES) or (among is not None and size <= _FEW_ROWS):
            return super().top(queries, count, among)
        allowed = None
        if among is not None:
            mask = np.zeros(len(self._vectors), bool)
            mask[among] = True
            allowed = np.packbits(mask, bitorder="little")

        def search(part: slice) -> None:
            found = ivf.candidates(queries[part], wanted, share, allowed)
            rows[part], cosines[part] = self._rerank(queries[part], found, count)

        rows, cosines = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
        ivf = self.ivf
        _ = ivf.index  # once, before the threads share it
        with _random_access(self._vectors):
            list(in_threads(search, blocks(len(queries), math.ceil(len(queries) / core_count()))))
        if len(short := np.flatnonzero((rows < 0).any(axis=1))):
            rows[short], cosines[short] = super().top(queries[short], count, among)
        return rows, cosines

    def _rerank(self, queries: Vectors, candidates: Integers, count: int) -> Found:
        rows, cosines = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
        for block in blocks(len(queries), _CACHED_CELLS // candidates.shape[1] // queries.shape[1]):
            found = candidates[block]
            near = self._vectors[np.maximum(found, 0)]
            rough = np.einsum("qd,qkd->qk", queries[block], near)
            best, _ = largest(np.where(found < 0, -np.inf, rough), count)
            chosen = np.arange(len(found))[:, None], best
            rows[block], cosines[block] = found[chosen], measure(queries[block], near[chosen])
        return rows, cosines

    def search(self, search: Search, queries: Vectors, same: Rows) -> list[list[Hit]]:
        """It is exact about what ties with a sentence that the corpus has."""
        results = super().search(search, queries, same)
        tolerance, among, hidden = search.tie_tolerance, search.among, search.hidden
        copies = [n for n, hits in enumerate(results) if hits and hits[0].distance <= tolerance]
        # Their ties are within twice the tolerance, and a cosine distance is half a squared one.
        around = self.ivf.within(queries[copies], math.sqrt(4 * tolerance + 1e-6))
        for number, rows in zip(copies, around, strict=True):
            if among is not None:
                rows = rows[among.take(among.searchsorted(rows), mode="clip") == rows]
            hits, skipped = results[number], hidden[number] if hidden else ()
            rows = rows[np.isin(rows, [hit.sentence for hit in hits], invert=True)]
            for block in blocks(len(rows), _FEW_ROWS):
                cosines = measure(queries[number, None], self.stored(rows[block])[None])[0]
                tied = 1 - cosines <= 2 * tolerance
                hits += hits_of(rows[block][tied], cosines[tied], (), skipped)
            results[number] = self.best(search, hits, same[number])
        return results


def ivf_arrays(vectors: Vectors) -> Arrays:
    """In memory, what a corpus that was built for exact search lacks."""
    lists = joined(pack_ivf(vectors))
    return {**lists, **joined(tune(vectors, lists))}


def tune(vectors: Vectors, arrays: Arrays) -> Iterator[Arrays]:
    """The least effort that finds enough of a sample's nearest other sentences, and that recall.

    The last rows are a random sample, and had no part in training any but the smallest lists.
    """

    def nearest_other(backend: ExactBackend) -> Any:
        found, cosines = backend.top(queries, min(2, len(vectors)))
        return np.where(found == rows[:, None], -1, cosines).max(axis=1)

    rows = np.arange(max(0, len(vectors) - _RECALL_SAMPLE), len(vectors))
    queries, backend = vectors[rows], IvfBackend(vectors, arrays)
    with step("Measuring recall", len(rows), "sentences") as advance:
        truth = nearest_other(ExactBackend(vectors))
        advance(len(rows))
    for effort in _EFFORTS:
        backend.effort = effort
        if (recall := np.mean(nearest_other(backend) >= truth - 1e-6)) >= _WANTED_RECALL:
            break
    if recall < _LOW_RECALL:
        warn(
            f"The approximate search finds the nearest neighbour of only {recall:.0%} of this "
            'corpus\'s sentences, so distances may be too high. Pass search="exact" to be sure.'
        )
    yield {"list_effort": np.array(backend.effort), "list_recall": np.array([recall])}


@contextmanager
def _random_access(vectors: Any) -> Iterator[None]:
    """Keep the system from reading far ahead of each single vector in a mapped file."""
    mapping = getattr(getattr(vectors, "base", None), "_mmap", None)
    if mapping is None or not hasattr(mmap, "MADV_RANDOM"):
        yield
        return
    mapping.madvise(mmap.MADV_RANDOM)
    try:
        yield
    finally:
        mapping.madvise(mmap.MADV_NORMAL)
