"""Guesses at sentences' vectors, from a table of one vector a word piece.

A sketch is the sum of a sentence's pieces' vectors, scaled to length 1. It costs about a thousandth
of encoding the sentence, so it is worked out whenever it is needed and never stored.
"""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, blocks, offsets_of, ranges
from genx_metric._utils.progress import step
from genx_metric.corpus.strings import StringList, text_hash
from genx_metric.corpus.tables import CorpusTables
from genx_metric.encoders.base import Vectors
from genx_metric.runtime.executor import in_threads
from genx_metric.text.sentences import WORD_WINDOW, Window

_MOST_SAMPLED = 20_000
_LEAST_SAMPLED = 2000
_PENALTY = np.float32(0.2)
_ITERATIONS = 12
_COLUMNS_AT_ONCE = 48
_WORDS_AT_ONCE = 2**14
_PIECE_LETTERS = 4
_SPARE_ROWS = 64
_FAINT = 1e-3
"""Pieces that the sample lacks share faint random rows, so that any words give a direction."""


def sample_size(sentence_count: int) -> int:
    """How many of a corpus's sentences are encoded, to fit its table."""
    return min(sentence_count, _MOST_SAMPLED, max(_LEAST_SAMPLED, sentence_count // 5))


def pack_sketches(arrays: Arrays, window: Window) -> Iterator[Arrays]:
    """Fit the table by ridge regression to `vectors`, which the corpus has for its first rows."""
    vocabulary, sample = StringList(arrays, "vocabulary"), np.arange(len(arrays["vectors"]))
    tables = CorpusTables(arrays)
    columns: dict[str, int] = {}
    for word in np.unique(_words(arrays, tables, sample)[0]).tolist():
        for piece in _pieces(vocabulary[word - 1], window):
            columns.setdefault(piece, len(columns))

    def column_of(piece: str) -> int:
        return columns[piece] if piece in columns else len(columns) + text_hash(piece) % _SPARE_ROWS

    # Word 0 ends a document, and has no pieces.
    pieces, counts = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
    with step("Sketching", len(vocabulary), "words") as advance:
        for block in blocks(len(vocabulary), _WORDS_AT_ONCE):
            words = vocabulary.some(block)
            known = [[column_of(piece) for piece in _pieces(word, window)] for word in words]
            pieces.append(np.array([column for own in known for column in own], np.int32))
            counts.append(np.array([len(own) for own in known]))
            advance(len(known))
    packed: Arrays = {
        "word_pieces": np.concatenate(pieces),
        "word_piece_offsets": offsets_of(np.concatenate(counts)),
    }
    bags = _bags({**arrays, **packed}, tables, sample, len(columns) + _SPARE_ROWS)
    table = _ridge(bags, arrays["vectors"])
    table[len(columns) :] = np.random.default_rng(0).normal(0, _FAINT, table[len(columns) :].shape)
    yield {**packed, "sketch_table": table}


class Sketches:
    """The sketches of a corpus's sentences, as a matrix."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._tables = arrays, CorpusTables(arrays)

    def __len__(self) -> int:
        return len(self._tables.sentences)

    def __getitem__(self, rows: Any, /) -> Vectors:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        table = self._arrays["sketch_table"]
        sketches = _bags(self._arrays, self._tables, rows.ravel(), len(table)) @ table
        lengths = np.sqrt(np.einsum("nd,nd->n", sketches, sketches))
        sketches /= np.maximum(lengths, 1e-9)[:, None]
        return sketches.reshape(*rows.shape, table.shape[1])


def _pieces(word: str, window: Window) -> list[str]:
    """The encoder's pieces of a word, or pieces of a few letters if it names none."""
    if not word.isascii():  # Many encoders cannot tell a word from its form without accents.
        marks = unicodedata.normalize("NFD", word)
        word = unicodedata.normalize(
            "NFC", "".join(c for c in marks if not "\u0300" <= c < "\u0370")
        )
    starts = (
        range(0, len(word), _PIECE_LETTERS) if window is WORD_WINDOW else window.token_starts(word)
    )
    cuts = sorted({0, *starts, len(word)})
    return [("#" if start else "") + word[start:end] for start, end in pairwise(cuts)]


def _words(arrays: Arrays, tables: CorpusTables, sentences: Integers) -> tuple[Integers, Integers]:
    """Some sentences' word numbers, laid end to end, and where each sentence's start."""
    _, documents, _, _, starts, ends = tables.first_occurrences(sentences).T
    first = arrays["document_word_offsets"][documents]
    return arrays["words"][ranges(first + starts, first + ends)[1]], offsets_of(ends - starts)


def _bags(arrays: Arrays, tables: CorpusTables, sentences: Integers, width: int) -> Any:
    """A sparse row of length 1 for each sentence: the square roots of its pieces' counts."""
    from scipy.sparse import csr_array

    words, word_offsets = _words(arrays, tables, sentences)
    starts, ends = arrays["word_piece_offsets"][words], arrays["word_piece_offsets"][words + 1]
    columns = arrays["word_pieces"][ranges(starts, ends)[1]]
    offsets = offsets_of(ends - starts)[word_offsets]
    shares = np.repeat(1 / np.maximum(np.diff(offsets), 1), np.diff(offsets)).astype(np.float32)
    bags = csr_array((shares, columns, offsets), shape=(len(sentences), width))
    bags.sum_duplicates()
    return bags.sqrt()


def _ridge(bags: Any, vectors: Vectors) -> Vectors:
    """Conjugate gradients for all columns at once, where SciPy's solvers take one at a time."""

    def solve(columns: slice) -> Vectors:
        residual = turned @ np.ascontiguousarray(vectors[:, columns])
        table, direction = np.zeros_like(residual), residual / diagonal
        size = (residual * direction).sum(axis=0)
        for _ in range(_ITERATIONS):
            change = turned @ (bags @ direction) + _PENALTY * direction
            # Some of a model's dimensions are always about zero, and so are these divisors.
            stride = size / np.maximum((direction * change).sum(axis=0), 1e-30)
            table += stride * direction
            residual -= stride * change
            size, last = (residual**2 / diagonal).sum(axis=0), size
            direction = residual / diagonal + size / np.maximum(last, 1e-30) * direction
        return table

    turned = bags.T.tocsr()
    diagonal = turned.power(2).sum(axis=1)[:, None] + _PENALTY
    return np.hstack(list(in_threads(solve, blocks(vectors.shape[1], _COLUMNS_AT_ONCE))))
