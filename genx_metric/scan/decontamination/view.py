"""A few passages of training rows as a `CorpusView`, to judge one item against."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel
from xxhash import xxh3_64_intdigest

from genx_metric._utils.arrays import Integers
from genx_metric.config.options import Options
from genx_metric.corpus.code_windows import CodeWindows
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Excerpt, Match, NearSentence, Run, SentenceMatch
from genx_metric.encoders.base import Vectors
from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import SEPARATOR, Field
from genx_metric.text.code import find_code
from genx_metric.text.sentences import Segment, SplitText

Rarities = Callable[[Sequence[str]], NDArray[np.float64]]


class Passage(NamedTuple):
    """Some or all of a training row."""

    id: DocumentId
    split: SplitText
    fields: tuple[Field, ...] = ()


def word_numbers(words: Sequence[str]) -> list[int]:
    """Numbers that are equal where the words are, and that rapidfuzz can take."""
    return [xxh3_64_intdigest(word.encode()) >> 4 for word in words]


def shared_runs(words: list[int], other: list[int], row: int) -> Iterator[Run]:
    """The maximal runs of a text's words that another text has, if they are long enough to show."""
    n, starts, reached = Options.min_span, defaultdict(list), 0
    for at in range(len(other) - n + 1):
        starts[tuple(other[at : at + n])].append(at)
    for start in range(len(words) - n + 1):
        if reached == len(words):
            return
        best = None
        for at in starts.get(tuple(words[start : start + n]), ()):
            if start and at and words[start - 1] == other[at - 1]:
                continue
            end, limit = start + n, min(len(words), start + len(other) - at)
            while end < limit and words[end] == other[at + end - start]:
                end += 1
            if end > reached:
                best, reached = at, end
        if best is not None:
            yield Run(start, reached, (row,), best, [row])


class PassageView(CorpusView):
    """Sentences are near by their `vectors` if those are given, and else by their words.

    A sentence without a vector is then far from all. Each sentence has a neighbour in every
    passage, and a last one at distance 1, since a shortlist cannot show how crowded a topic is.
    """

    def __init__(
        self,
        passages: Mapping[int, Passage],
        rarities: Rarities,
        vectors: Mapping[str, Vectors] | None = None,
        encoder_name: str = "",
    ) -> None:
        self._passages, self._rarities, self._vectors = passages, rarities, vectors
        self.encoder_name = encoder_name
        self._words = {row: word_numbers(p.split.words) for row, p in passages.items()}

    def document_id(self, row: int) -> DocumentId:
        return self._passages[row].id

    def text(self, row: int) -> str:
        return self._passages[row].split.text

    def words(self, row: int) -> Integers:
        return np.array(self._words[row], np.int64)

    def fields(self, row: int) -> tuple[Field, ...]:
        return self._passages[row].fields

    def excerpt(self, row: int, word_start: int, word_end: int, *, vectors: bool) -> Excerpt | None:
        """A passage is short already, so this is all of it."""
        split = self._passages[row].split
        if not (sentences := scored(split)):
            return None
        ranges = [(s.word_start, s.word_end) for s in sentences]
        found = self._matrix(sentences) if vectors else None
        paragraphs = 1 + split.judged_text.strip().count(SEPARATOR)
        return Excerpt(
            split.words, self._rarities(split.words), ranges, found, len(split.words) / paragraphs
        )

    def match(self, texts: Sequence[SplitText]) -> Iterator[Match]:
        for text in texts:
            words, sentences = word_numbers(text.words), scored(text)
            matrix = self._matrix(sentences)
            found = [
                SentenceMatch(a, b, False, self._neighbors(words[a:b], key))
                for _, _, a, b, key in sentences
            ]
            runs = [run for row, own in self._words.items() for run in shared_runs(words, own, row)]
            code = find_code(text.judged_text)
            yield Match(
                text.judged_text,
                words,
                self._rarities(text.words),
                found if all(sentence.neighbors for sentence in found) else (),
                _maximal(runs),
                vectors=matrix,
                code=code,
                # Copied code has a search of its own.
                code_hits=[CodeWindows(CodeWindows.pack([])).look_up(block) for block in code],
            )

    def _matrix(self, sentences: Sequence[Segment]) -> Vectors | None:
        if not self._vectors:
            return None
        nothing = np.zeros_like(next(iter(self._vectors.values())))
        return np.array([self._vectors.get(s.key or "", nothing) for s in sentences])

    def _neighbors(self, words: list[int], key: str | None) -> list[NearSentence]:
        found = []
        for row, passage in self._passages.items():
            near = [
                (self._distance(words, key, self._words[row][s.word_start : s.word_end], s.key), s)
                for s in scored(passage.split)
            ]
            if near:
                distance, own = min(near)
                where = {row: Occurrence(0, row, *own[:4])}
                other = self._words[row][own.word_start : own.word_end]
                found.append(NearSentence(distance, other, where, [row], False))
        if not found:
            return []
        first, *others = sorted(found, key=lambda near: near.distance)
        last = [first._replace(distance=1.0)] if self._vectors else []
        return [first._replace(tied=True), *others, *last]

    def _distance(
        self, words: list[int], key: str | None, other: list[int], other_key: str | None
    ) -> float:
        if not self._vectors:
            return Indel.normalized_distance(words, other)
        own, theirs = self._vectors.get(key or ""), self._vectors.get(other_key or "")
        if own is None or theirs is None:
            return 1.0
        return min(1.0, max(0.0, 1 - float(np.dot(own, theirs))))


def scored(text: SplitText) -> list[Segment]:
    """The sentences that have a word."""
    return [segment for segment in text.segments if segment.key is not None]


def _maximal(runs: list[Run]) -> list[Run]:
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.start, -run.end)):
        if not kept or run.end > kept[-1].end:
            kept.append(run)
    return kept
