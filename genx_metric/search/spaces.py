"""Exact cosine search over a corpus's vectors, dense or sparse."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from genx_metric.cores import core_count, core_threads
from genx_metric.encoders.base import Vectors, check_dimensions
from genx_metric.encoders.tfidf import TfidfModel
from genx_metric.search.strings import Integers, StringList

Found = tuple[Integers, NDArray[np.float64]]
"""For each query, the rows of some corpus sentences and their cosines with it."""

_BLOCK_CELLS = 2**24
_LEAST_PART = 2048
_USE_FAISS = sys.platform != "darwin"
"""On macOS, FAISS and torch bring an OpenMP each, and can crash when both are loaded."""


class Space(Protocol):
    """The vectors of a corpus's distinct sentences."""

    unrelated: float
    """The distance at which sentences have nothing in common, so that a tie means nothing."""

    def stored(self, rows: Sequence[int]) -> Any:
        """A matrix for corpus sentences."""

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Any:
        """A matrix for sentences. One that has a row in the corpus is not encoded again."""

    def top(self, queries: Any, count: int, among: Integers | None = None) -> Found:
        """The `count` sentences nearest to each query, in no order. There must be that many."""


class DenseSpace:
    """Vectors from an encoder, searched in float32 and measured again in float64.

    The second measurement makes a distance the same however the queries were batched.
    """

    unrelated = math.inf

    def __init__(self, vectors: Vectors, encode: Callable[[Sequence[str]], Vectors]) -> None:
        self._vectors, self._encode = vectors, encode

    def stored(self, rows: Sequence[int]) -> Vectors:
        return self._vectors[list(rows)]

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Vectors:
        matrix = self.stored([row or 0 for row in rows])
        if new := [i for i, row in enumerate(rows) if row is None]:
            distinct = list(dict.fromkeys(sentences[i] for i in new))
            encoded = self._encode(distinct)
            check_dimensions(self._vectors, encoded)
            position = {sentence: row for row, sentence in enumerate(distinct)}
            matrix[new] = encoded[[position[sentences[i]] for i in new]]
        return matrix

    def top(self, queries: Vectors, count: int, among: Integers | None = None) -> Found:
        rows = _search(queries, self._vectors if among is None else self._vectors[among], count)
        rows = rows if among is None else among[rows]
        cosines = np.empty(rows.shape)
        for block in _blocks(len(queries), 8 * count * queries.shape[1]):
            near = self._vectors[rows[block]]
            cosines[block] = np.einsum("qd,qkd->qk", queries[block], near, dtype=np.float64)
        return rows, cosines


class TfidfSpace:
    """TF-IDF vectors. They follow from the sentences, so they are fitted and never stored."""

    unrelated = 1.0

    def __init__(self, sentences: StringList) -> None:
        self._sentences = sentences

    @cached_property
    def _model(self) -> TfidfModel:
        return TfidfModel(list(self._sentences))

    @cached_property
    def _by_term(self) -> Any:
        return self._model.vectors.T.tocsr()

    def stored(self, rows: Sequence[int]) -> Any:
        return self._model.vectors[list(rows)]

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Any:
        pairs = zip(sentences, rows, strict=True)
        return self._model.transform([s if r is None else self._sentences[r] for s, r in pairs])

    def top(self, queries: Any, count: int, among: Integers | None = None) -> Found:
        corpus = self._by_term if among is None else self._model.vectors[among].T.tocsr()
        blocks = _blocks(queries.shape[0], corpus.shape[1])
        parts = [_largest((queries[block] @ corpus).toarray(), count) for block in blocks]
        rows, cosines = (np.concatenate(part) for part in zip(*parts, strict=True))
        return rows if among is None else among[rows], cosines


def _search(queries: Vectors, corpus: Vectors, count: int) -> Integers:
    if not _USE_FAISS:
        blocks = _blocks(len(queries), len(corpus))
        return np.concatenate([_largest(queries[block] @ corpus.T, count)[0] for block in blocks])
    import faiss

    def search_part(start: int) -> Found:
        faiss.omp_set_num_threads(1)  # for this thread alone
        part = corpus[start : start + size]
        cosines, rows = faiss.knn(queries, part, min(count, len(part)), faiss.METRIC_INNER_PRODUCT)
        return rows + start, cosines

    # A core to each part of the corpus is a fifth faster than FAISS's own threads.
    size = max(_LEAST_PART, -(-len(corpus) // core_count()))
    with core_threads() as pool:
        parts = list(pool.map(search_part, range(0, len(corpus), size)))
    rows, cosines = (np.concatenate(columns, axis=1) for columns in zip(*parts, strict=True))
    return np.take_along_axis(rows, _largest(cosines, count)[0], axis=1)


def _largest(cosines: NDArray[Any], count: int) -> Found:
    rows = np.argpartition(-cosines, count - 1, axis=1)[:, :count].copy()
    return rows, np.take_along_axis(cosines, rows, axis=1)


def _blocks(query_count: int, cells_per_query: int) -> list[slice]:
    size = max(1, _BLOCK_CELLS // cells_per_query)
    return [slice(start, start + size) for start in range(0, query_count, size)]
