"""A corpus's TF-IDF vectors as flat arrays, and exact search in them.

A term goes by its hash, and weighs (1 + ln count) times its smoothed IDF among distinct sentences.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genx_metric._utils.arrays import Arrays, Integers, blocks, joined, offsets_of, ranges
from genx_metric._utils.cores import core_count
from genx_metric.backends.base import Backend, Found, Queries, largest
from genx_metric.corpus.strings import StringList, hash_ranges, text_hash
from genx_metric.runtime.executor import in_threads
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.tokens import folded_words

_TERMS_AT_ONCE = 2**22
_BLOCK_CELLS = 2**21


def terms(sentence: str) -> Counter[str]:
    """A sentence's words and pairs of words, with how often it has each."""
    sentence = replace_surrogates(sentence)
    words = folded_words(sentence)[0]
    # A pre-split sentence may have no words, and still needs a direction.
    return Counter([*words, *map(" ".join, pairwise(words))] or [f" {sentence}"])


def count_terms(sentences: Sequence[str]) -> Arrays:
    """Some sentences' distinct terms, and for each sentence which of them it has, how often."""
    counters = [terms(sentence) for sentence in sentences]
    found = np.fromiter(map(text_hash, chain.from_iterable(counters)), np.uint64)
    hashes, columns, frequencies = np.unique(found, return_inverse=True, return_counts=True)
    return {
        "hashes": hashes,
        "frequencies": frequencies.astype(np.uint32),
        "sizes": np.array([len(counter) for counter in counters], np.int64),
        "columns": columns.astype(np.uint32),
        "counts": np.fromiter(chain.from_iterable(c.values() for c in counters), np.uint32),
    }


def pack_terms(counted: Sequence[Arrays]) -> Iterator[Arrays]:
    """All the terms in blocks of `count_terms`, and how many sentences have each."""
    cuts = hash_ranges([block["hashes"] for block in counted], _TERMS_AT_ONCE)
    for starts, ends in pairwise(cuts):
        part = joined(
            {name: block[name][start:end] for name in ("hashes", "frequencies")}
            for block, start, end in zip(counted, starts, ends, strict=True)
        )
        hashes, columns = np.unique(part["hashes"], return_inverse=True)
        frequencies = np.bincount(columns, part["frequencies"]).astype(np.uint32)
        yield {"term_hashes": hashes, "term_frequencies": frequencies}


def pack_weights(counted: Sequence[Arrays], known: Arrays) -> Iterator[Arrays]:
    """The sentences' vectors, as the rows of a sparse matrix over the terms of `pack_terms`."""
    total, end = sum(len(block["sizes"]) for block in counted), 0
    yield {"tfidf_offsets": np.zeros(1, np.int64)}
    for block in counted:
        offsets, columns, weights = _weigh(block, known, total)
        yield {"tfidf_offsets": offsets[1:] + end, "tfidf_terms": columns, "tfidf_weights": weights}
        end += len(columns)


def _weigh(block: Arrays, known: Arrays, total: int) -> tuple[Integers, Integers, NDArray[Any]]:
    """A term that the corpus lacks is dropped only after it has counted towards the length.

    Otherwise a sentence of new words would look close to any that shares one old word.
    """
    hashes = known["term_hashes"]
    numbers = np.minimum(hashes.searchsorted(block["hashes"]), len(hashes) - 1)
    frequencies = known["term_frequencies"][numbers] * (hashes[numbers] == block["hashes"])
    idf = 1 + np.log((1 + total) / (1 + frequencies))
    columns, offsets = block["columns"], offsets_of(block["sizes"])
    weights = (1 + np.log(block["counts"])) * idf[columns]
    weights /= np.repeat(np.sqrt(np.add.reduceat(weights**2, offsets[:-1])), block["sizes"])
    kept = frequencies[columns] > 0
    return offsets_of(kept)[offsets], numbers[columns[kept]].astype(np.uint32), weights[kept]


class TfidfBackend(Backend):
    """Searches in the arrays of `pack_terms` and `pack_weights`."""

    unrelated = 1.0

    def __init__(self, arrays: Arrays, sentences: StringList) -> None:
        self.size, self._arrays, self._sentences = len(sentences), arrays, sentences

    def stored(self, rows: Sequence[int] | Integers) -> Queries:
        arrays, at = self._arrays, np.asarray(rows, np.int64)
        starts, ends = arrays["tfidf_offsets"][at], arrays["tfidf_offsets"][at + 1]
        _, cells = ranges(starts, ends)
        columns, weights = arrays["tfidf_terms"][cells], arrays["tfidf_weights"][cells]
        return self._matrix(offsets_of(ends - starts), columns, weights)

    def vectors(self, sentences: Sequence[str], rows: Sequence[int | None]) -> Queries:
        pairs = zip(sentences, rows, strict=True)
        counted = count_terms([s if row is None else self._sentences[row] for s, row in pairs])
        return self._matrix(*_weigh(counted, self._arrays, len(self._sentences)))

    def _matrix(self, offsets: Integers, columns: Integers, weights: NDArray[Any]) -> Queries:
        from scipy.sparse import csr_array, get_index_dtype

        shape = len(offsets) - 1, len(self._arrays["term_hashes"])
        kind = get_index_dtype(maxval=max(shape[1], len(columns)))
        return csr_array((weights, columns.astype(kind), offsets.astype(kind)), shape=shape)

    def top(self, queries: Queries, count: int, among: Integers | None = None) -> Found:
        rows = np.arange(len(self._sentences)) if among is None else among
        size = queries.shape[0]
        cores = min(core_count(), 1 + size * len(rows) // _BLOCK_CELLS)
        parts = blocks(size, math.ceil(size / cores))
        found = list(in_threads(lambda part: self._top(queries[part], count, rows), parts))
        best, cosines = (np.concatenate(columns) for columns in zip(*found, strict=True))
        return best, cosines

    def _top(self, queries: Queries, count: int, rows: Integers) -> Found:
        """After the first block, only a cosine above a query's least so far needs a look."""
        by_term, size = queries.T.tocsr(), queries.shape[0]
        first, *later = blocks(len(rows), max(count, min(_BLOCK_CELLS // size, 2**14)))
        best, cosines = largest((self.stored(rows[first]) @ by_term).toarray().T, count)
        owners = np.repeat(np.arange(size), count)
        for block in later:
            product = self.stored(rows[block]) @ by_term
            cells = np.flatnonzero(product.data > cosines.min(axis=1)[product.indices])
            asked = np.append(owners, product.indices[cells])
            found = np.append(best, block.start + product.indptr.searchsorted(cells, "right") - 1)
            values = np.append(cosines, product.data[cells])
            order = np.lexsort((-values, asked))
            kept = order[asked[order].searchsorted(np.arange(size))[:, None] + np.arange(count)]
            best, cosines = found[kept], values[kept]
        return rows[best], cosines
