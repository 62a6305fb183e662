"""TF-IDF over words and word pairs: sparse, exact, and with nothing to download."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from genx_metric.encoders.base import Advance, Encoder, EncoderInfo
from genx_metric.text.cleaning import fold, replace_surrogates
from genx_metric.text.tokens import word_spans


def _needs_a_corpus(sentences: list[str], advance: Advance) -> Any:
    raise TypeError("TF-IDF vectors come from a TfidfModel, which is fitted to a corpus.")


TFIDF = Encoder(EncoderInfo("tfidf", "tfidf", "1"), _needs_a_corpus)


class TfidfModel:
    """Weights fitted to a corpus's distinct sentences: (1 + ln count) * smoothed IDF."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._columns: dict[str, int] = {}
        counts = self._count(sentences, self._columns)
        self._frequencies = np.bincount(counts.indices, minlength=len(self._columns))
        self._sentence_count = len(sentences)
        self.vectors = self._weigh(counts)
        """The corpus's own rows, each of length 1."""

    def transform(self, sentences: Sequence[str]) -> Any:
        """Sparse rows whose products with `vectors` are cosines.

        Terms that the corpus lacks count towards a row's length. Dropping them, as is usual,
        would make a sentence of new words look close to any that shares one old word.
        """
        return self._weigh(self._count(sentences, dict(self._columns)))

    def _count(self, sentences: Iterable[str], columns: dict[str, int]) -> Any:
        from scipy.sparse import csr_array

        indices: list[int] = []
        counts: list[int] = []
        offsets = [0]
        for sentence in sentences:
            terms = _terms(replace_surrogates(sentence))
            indices += [columns.setdefault(term, len(columns)) for term in terms]
            counts += terms.values()
            offsets.append(len(indices))
        shape = (len(offsets) - 1, len(columns))
        return csr_array((np.array(counts, np.float64), indices, offsets), shape=shape)

    def _weigh(self, matrix: Any) -> Any:
        known = len(self._frequencies)
        frequencies = np.pad(self._frequencies, (0, matrix.shape[1] - known))[matrix.indices]
        idf = 1 + np.log((1 + self._sentence_count) / (1 + frequencies))
        matrix.data = (1 + np.log(matrix.data)) * idf
        lengths = np.sqrt(np.add.reduceat(matrix.data**2, matrix.indptr[:-1]))
        matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
        return matrix[:, :known]


def _terms(sentence: str) -> Counter[str]:
    words = [fold(sentence[start:end]) for start, end in word_spans(sentence)]
    # A pre-split sentence may have no words, and still needs a direction.
    return Counter([*words, *map(" ".join, pairwise(words))] or [f" {sentence}"])
