"""Sketches: guesses at sentences' vectors that name a shortlist, so that only that is encoded.

A sketch is the sum of a sentence's word pieces' vectors, scaled to length 1. It costs about a
thousandth of encoding the sentence, so it is worked out whenever it is needed and never stored.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from genx_metric._utils.arrays import Arrays, Integers, blocks, offsets_of, ranges
from genx_metric._utils.progress import step
from genx_metric.backends.base import Encode, Hit, Rows, Search, SearchMode, hits_of
from genx_metric.backends.exact import ExactBackend, measure
from genx_metric.backends.ivf import IvfBackend
from genx_metric.backends.vector_cache import VectorCache
from genx_metric.corpus.strings import StringList, text_hash
from genx_metric.corpus.tables import CorpusTables
from genx_metric.corpus.words import WordIndex, WordQuery
from genx_metric.encoders.base import BLOCK_SIZE, Vectors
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

_QUERIES_AT_ONCE = 4096
_MOST_OCCURRENCES = 32
"""Words that stand in more places than this do not point to any of them."""
_MOST_HINTS = 10


def sample_size(sentence_count: int) -> int:
    """How many of a corpus's sentences are encoded to fit its table: a fifth, within limits.

    A missed neighbour can only make a sentence look farther than it is. k=30 halves this error.

    | distinct sentences | error of distinctiveness | nearest neighbours found |
    |             24,821 |                   +0.010 |                      70% |
    |             49,801 |                   +0.008 |                      72% |
    |            102,601 |                   +0.006 |                      75% |
    |            294,489 |                   +0.012 |                      62% |
    |            974,542 |                   +0.015 |                      54% |

    `python -m benchmarks.sketch` measures these against an exact index.
    """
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
        in_sample = replace(search, among=among, hidden=hidden, takes_ties=False)
        sampled = self._sample.search(in_sample, queries, [()] * len(same))
        shortlists = self._shortlists(search.among, queries, hidden, count)
        wanted = zip(shortlists, self._alike(search, same), same, hints, hidden, strict=True)
        measured = [
            np.array(sorted({*rows, *like, *own, *hinted}.difference(skipped)), np.int64)
            for rows, like, own, hinted, skipped in wanted
        ]
        rows = np.unique(np.concatenate(measured))
        vectors = self.stored(rows)
        results, all_tied = [], []
        for number, own in enumerate(measured):
            cosines = measure(queries[number, None], vectors[None, rows.searchsorted(own)])[0]
            hits = hits_of(own, cosines, same[number], hidden[number])
            hits += [hit for hit in sampled[number] if hit.sentence not in own]
            results.append(self.best(search, hits, same[number]))
            tied = {hit.sentence for hit in self.tied(search, results[-1])}
            if len(shortlists[number]) == count and tied.issuperset(shortlists[number]):
                all_tied.append(number)
        if all_tied:  # A whole shortlist ties with the nearest, so there may be more that do.
            again = ([rows[number] for number in all_tied] for rows in (same, hidden, hints))
            wider = self._measure(search, queries[all_tied], 8 * count, *again)
            for number, hits in zip(all_tied, wider, strict=True):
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
