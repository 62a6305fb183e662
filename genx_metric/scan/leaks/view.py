"""A few passages of training rows as a `CorpusView`, to show one item beside."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel
from xxhash import xxh3_64_intdigest

from genx_metric._utils.arrays import Integers
from genx_metric.config.options import Options
from genx_metric.corpus.code_windows import CodeWindows
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import Field
from genx_metric.text.code import find_code
from genx_metric.text.sentences import Segment, SplitText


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
    """Sentences are near by their words. Each has a neighbour in every passage."""

    def __init__(self, passages: Mapping[int, Passage]) -> None:
        self._passages = passages
        self._words = {row: word_numbers(p.split.words) for row, p in passages.items()}

    def document_id(self, row: int) -> DocumentId:
        return self._passages[row].id

    def text(self, row: int) -> str:
        return self._passages[row].split.text

    def words(self, row: int) -> Integers:
        return np.array(self._words[row], np.int64)

    def fields(self, row: int) -> tuple[Field, ...]:
        return self._passages[row].fields

    def match(self, texts: Sequence[SplitText]) -> Iterator[Match]:
        for text in texts:
            words, sentences = word_numbers(text.words), scored(text)
            found = [
                SentenceMatch(a, b, False, self._neighbors(words[a:b]))
                for _, _, a, b, _ in sentences
            ]
            runs = [run for row, own in self._words.items() for run in shared_runs(words, own, row)]
            code = find_code(text.judged_text)
            yield Match(
                text.judged_text,
                words,
                np.ones(len(words)),
                found if all(sentence.neighbors for sentence in found) else (),
                _maximal(runs),
                code=code,
                # The matcher has judged the code already.
                code_hits=[CodeWindows(CodeWindows.pack([])).look_up(block) for block in code],
            )

    def _neighbors(self, words: list[int]) -> list[NearSentence]:
        found = []
        for row, passage in self._passages.items():
            near = [
                (Indel.normalized_distance(words, self._words[row][s.word_start : s.word_end]), s)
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
        return [first._replace(tied=True), *others]


def scored(text: SplitText) -> list[Segment]:
    """The sentences that have a word."""
    return [segment for segment in text.segments if segment.key is not None]


def _maximal(runs: list[Run]) -> list[Run]:
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.start, -run.end)):
        if not kept or run.end > kept[-1].end:
            kept.append(run)
    return kept
