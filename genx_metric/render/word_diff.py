"""Which words a benchmark item shares with a training row, and which differ.

The grade is settled before this. Signs count as words do, since "a + b" is not "a - b". Only the
ranges that the grade rests on, and long stretches that both texts have, are marked at all.
"""

from collections.abc import Iterable, Iterator
from itertools import count, groupby, islice, pairwise
from typing import Literal

from genx_metric.detection.passages import Units
from genx_metric.text.alignment import tokenize
from genx_metric.text.stretches import SENTENCE_END, shared_stretches
from genx_metric.text.tokens import Span, symbols
from genx_metric.text.words import ORDINARY_WORDS, stem

WordKind = Literal["common", "differs"]
WordMark = tuple[int, int, WordKind]

_LEAST_TOKENS = 3
_LEAST_WORDS_ELSEWHERE = 8
"""Fewer agree by chance in two solutions, or in two programs."""
_FORMATTING = frozenset("$`#&|~")
_NEGATIONS = frozenset(["no", "not", "nor", "none", "except", "least", "most", "false", "true"])


class _Side:
    """A text's tokens, and the mark that each has so far."""

    def __init__(self, text: str, graded: Span, ignored: Iterable[Span] = ()) -> None:
        self.text, (self.spans, self.keys) = text, tokenize(text)
        self.graded = self._within([graded])
        self.judged = {*range(len(self.keys))} - self._within(ignored)
        self.kinds: dict[int, WordKind] = {}

    def _within(self, ranges: Iterable[Span]) -> set[int]:
        return {n for a, b in ranges for n, (start, _) in enumerate(self.spans) if a <= start < b}

    def free(self, among: set[int]) -> list[str | None]:
        left = among - self.kinds.keys()
        return [key if n in left else None for n, key in enumerate(self.keys)]

    def mark_stretch(self, paired: list[int]) -> None:
        for before, after in pairwise(paired):
            for n in range(before + 1, after):
                if _has_meaning(self.keys[n]):
                    self.kinds.setdefault(n, "differs")
        self.kinds.update(dict.fromkeys(paired, "common"))

    def mark_moved_sentences(self, other: "_Side") -> None:
        """A sentence that the other has token for token does not differ, wherever it stands."""
        own, theirs = (Units(side.text, side.keys, side.spans) for side in (self, other))
        ends = (found.end() for found in SENTENCE_END.finditer(self.text))
        for span in pairwise([0, *ends, len(self.text)]):
            tokens = own.within(*span)
            if len(tokens) >= _LEAST_TOKENS and "differs" in map(self.kinds.get, tokens):
                for start in islice(theirs.places(self.keys[tokens.start : tokens.stop]), 1):
                    _mark(self, other, [*zip(tokens, count(start), strict=False)])

    def mark_the_rest(self, other: "_Side", is_rephrased: bool) -> None:
        """Words that stand in no stretch are shared if the other's graded range has them at all."""
        stems = {stem(other.keys[n]) for n in other.graded}
        for n in self.graded & self.judged - self.kinds.keys():
            key = self.keys[n]
            is_ordinary = key in ORDINARY_WORDS and key not in _NEGATIONS
            if stem(key) in stems:
                if key[:1].isalnum() and not is_ordinary:
                    self.kinds[n] = "common"
            elif _has_meaning(key) and not (is_rephrased and is_ordinary):
                self.kinds[n] = "differs"

    def marks(self) -> Iterator[WordMark]:
        for kind, run in groupby(range(len(self.keys)), self.kinds.get):
            if kind:
                tokens = list(run)
                yield self.spans[tokens[0]][0], self.spans[tokens[-1]][1], kind


def word_diff(
    item: str,
    row: str,
    graded: tuple[Span, Span],
    ignored: Iterable[Span] = (),
    *,
    is_rephrased: bool = False,
) -> tuple[list[WordMark], list[WordMark]]:
    """Mark an item and a row. In a rephrasing, function words that differ are left plain.

    >>> item, row = "Add up 4 + 9 and halve it.", "Add up 4 * 9 and halve it."
    >>> word_diff(item, row, ((0, len(item)), (0, len(row))))[0]
    [(0, 8, 'common'), (9, 10, 'differs'), (11, 26, 'common')]
    """
    own, other = _Side(item, graded[0], ignored), _Side(row, graded[1])
    for pairs in _stretches(own.free(own.graded), other.free(other.graded), _LEAST_TOKENS):
        if any(own.keys[i][:1].isalnum() for i, _ in pairs):
            _mark(own, other, pairs)
    for pairs in _stretches(own.free(own.judged), other.free(other.judged), _LEAST_WORDS_ELSEWHERE):
        if sum(own.keys[i][:1].isalnum() for i, _ in pairs) >= _LEAST_WORDS_ELSEWHERE:
            _mark(own, other, pairs)
    own.mark_moved_sentences(other)
    own.mark_the_rest(other, is_rephrased)
    other.mark_the_rest(own, is_rephrased)
    return [*own.marks()], [*other.marks()]


def _stretches(
    own: list[str | None], other: list[str | None], least: int
) -> Iterator[list[tuple[int, int]]]:
    return shared_stretches(own, [key or "" for key in other], least)


def _mark(own: _Side, other: _Side, pairs: list[tuple[int, int]]) -> None:
    own.mark_stretch([i for i, _ in pairs])
    other.mark_stretch([j for _, j in pairs])


def _has_meaning(token: str) -> bool:
    """Whether it is a word or a sign, and neither punctuation nor markup."""
    return token[:1].isalnum() or (token not in _FORMATTING and bool(symbols(token)))
