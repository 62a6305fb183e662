"""Exact cosine search over a corpus's dense vectors."""

import math
import sys
from collections.abc import Sequence
from functools import reduce
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Integers, blocks
from genx_metric._utils.cores import core_count
from genx_metric.backends.base import Backend, Encode, Found, largest
from genx_metric.encoders.base import Vectors
from genx_metric.runtime.executor import in_threads

_BLOCK_CELLS = 2**24
_LEAST_PART = 2048
_MOST_PART = 2**16
USE_FAISS = sys.platform != "darwin"
"""On macOS, FAISS and torch bring an OpenMP each, and can crash when both are loaded."""


class Matrix(Protocol):
    """Vectors that may be worked out only when their rows are asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> Vectors: ...


class ExactBackend(Backend):
    """Dense vectors, searched in float32 and measured again in float64.

    The second measurement makes a distance the same however the queries were batched.
    """

    def __init__(self, vectors: Matrix, encode: Encode | None = None) -> None:
        self.size, self._vectors, self._encode = len(vectors), vectors, encode

    def stored(self, rows: Sequence[int] | Integers) -> Vectors:
        return self._vectors[np.array(rows, np.int64)]

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Vectors:
        matrix = self.stored([row or 0 for row in rows])
        if new := [i for i, row in enumerate(rows) if row is None]:
            assert self._encode is not None
            distinct = list(dict.fromkeys(sentences[i] for i in new))
            position = {sentence: row for row, sentence in enumerate(distinct)}
            matrix[new] = self._encode(distinct, None)[[position[sentences[i]] for i in new]]
        return matrix

    def top(self, queries: Vectors, count: int, among: Integers | None = None) -> Found:
        rows = _search(queries, self._vectors, count, among)
        cosines = np.empty(rows.shape)
        for block in blocks(len(queries), _BLOCK_CELLS // (8 * count * queries.shape[1])):
            cosines[block] = measure(queries[block], self._vectors[rows[block]])
        return rows, cosines


def measure(queries: Vectors, near: Vectors) -> NDArray[np.float64]:
    """The cosines of each query with its own few vectors, as they are reported."""
    return np.einsum("qd,qkd->qk", queries, near, dtype=np.float64)


def _search(queries: Vectors, corpus: Matrix, count: int, among: Integers | None) -> Integers:
    def search_part(part: slice) -> Found:
        vectors = corpus[part if among is None else among[part]]
        rows, cosines = _nearest(queries, vectors, min(count, len(vectors)))
        return rows + part.start, cosines

    def join(first: Found, second: Found) -> Found:
        rows, cosines = (np.hstack(pair) for pair in zip(first, second, strict=True))
        kept, cosines = largest(cosines, min(count, rows.shape[1]))
        return np.take_along_axis(rows, kept, axis=1), cosines

    # A core to each part of the corpus is a fifth faster than FAISS's own threads.
    total, cores = len(corpus if among is None else among), core_count()
    size = max(_LEAST_PART, math.ceil(total / cores / math.ceil(total / cores / _MOST_PART)))
    rows, _ = reduce(join, in_threads(search_part, blocks(total, size)))
    return rows if among is None else among[rows]


def _nearest(queries: Vectors, vectors: Vectors, count: int) -> Found:
    if not USE_FAISS:
        some = blocks(len(queries), _BLOCK_CELLS // len(vectors))
        parts = [largest(queries[block] @ vectors.T, count) for block in some]
        rows, cosines = (np.concatenate(part) for part in zip(*parts, strict=True))
        return rows, cosines
    import faiss

    faiss.omp_set_num_threads(1)  # for this thread alone
    cosines, rows = faiss.knn(queries, vectors, count, faiss.METRIC_INNER_PRODUCT)
    return rows, cosines
