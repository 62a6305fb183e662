"""A passage that a prediction shares with a source, and what differs within it.

Signs count as words do, so "-20" differs from "20". A passage that stops within three words of
its sentence's end in both texts takes those in, so that a changed first or last word shows.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

from rapidfuzz.distance import Indel

from genx_metric.text.cleaning import fold, mask
from genx_metric.text.stretches import Pairs, whole_sentences
from genx_metric.text.tokens import Span, folded_words, symbol_spans
from genx_metric.text.words import is_number

INPUT = -(2**62)
"""Stands for the prediction's own input, in place of a corpus row."""

_CODE_TOKEN = re.compile(r"\w+|\S")
_LAYOUT = re.compile(r"-(?![\d.$€£])|[*#~|`](?! ?\d)")
"""A dash, a bullet or a rule, unlike the same sign before a number."""
_EDGE_WORDS = 3
_PLACES = 50

Mark = tuple[int, int, Literal["changed", "renamed", "shared"]]


@dataclass(frozen=True)
class Passage:
    """A range of the prediction, and the range of a source that it follows."""

    kind: Literal["verbatim", "edited", "rephrased", "translated", "secret", "input"]
    row: int
    span: Span
    source_span: Span
    word_count: int
    """How many of the prediction's words agree with the source."""
    pairs: list[tuple[Span, Span]] = field(default_factory=list)
    """The words or tokens that agree, in order. A rephrasing has no such order."""
    marks: list[Mark] = field(default_factory=list)
    source_marks: list[Mark] = field(default_factory=list)
    differences: list[tuple[Span, Span]] = field(default_factory=list)
    """Each edit in both texts. Where one has nothing, that is the word beside the place."""


@dataclass(frozen=True)
class Units:
    """A text's words, or its tokens of code, as they are compared, and where they stand."""

    text: str
    keys: list[str]
    spans: list[Span]
    is_code: bool = False

    def within(self, start: int, end: int) -> range:
        """The positions of those that start in a range of characters."""
        return range(bisect_left(self.spans, (start,)), bisect_left(self.spans, (end,)))

    def inside(self, ranges: Iterable[Span]) -> set[int]:
        return {n for start, end in ranges for n in self.within(start, end)}

    def is_word(self, position: int) -> bool:
        """Whether it is a word, a name or a number, and no operator or bracket."""
        return not self.is_code or self.keys[position].replace("_", "a").isalnum()

    def places(self, keys: Sequence[str]) -> Iterator[int]:
        """The first positions at which these keys stand in a row."""
        wanted, at, position = "".join(f"\n{key}" for key in keys) + "\n", -1, -1
        for _ in range(_PLACES):
            if (found := self._joined.find(wanted, at + 1)) < 0:
                return
            position += self._joined.count("\n", at + 1, found + 1)
            at = found
            yield position

    def signs(self, start: int, end: int) -> list[Span]:
        """The signs between the words in a range of characters."""
        return self._signs[bisect_left(self._signs, (start,)) : bisect_left(self._signs, (end,))]

    @cached_property
    def _joined(self) -> str:
        return "\n".join(["", *self.keys, ""])

    @cached_property
    def _signs(self) -> list[Span]:
        spans = [] if self.is_code else symbol_spans(self.text)
        return [span for span in spans if not _LAYOUT.match(self.text, span[0])]


@lru_cache(maxsize=64)
def words_of(text: str) -> Units:
    masked = mask(text)
    return Units(masked, *folded_words(masked))


@lru_cache(maxsize=64)
def code_tokens_of(text: str) -> Units:
    found = list(_CODE_TOKEN.finditer(text))
    return Units(text, [token[0] for token in found], [token.span() for token in found], True)


@dataclass(frozen=True)
class TextPair:
    """A prediction beside one source."""

    own: Units
    other: Units
    row: int
    taken: Collection[int]
    """The prediction's units that are paired with any source, or left out."""
    copied: Collection[int]
    """The source's units that are paired. One that was only moved is no difference."""

    def passage(self, pairs: Pairs) -> Passage:
        """The passage around some paired units."""
        own, other = self.own, self.other
        spans = [(own.spans[i], other.spans[j]) for i, j in pairs]
        (start, source_start), (end, source_end) = self._edge(pairs[0], 0), self._edge(pairs[-1], 1)
        ends = [((start, start), (source_start,) * 2), *spans, ((end, end), (source_end,) * 2)]
        marks: tuple[set[Mark], set[Mark]] = set(), set()
        differences = []
        for n, (before, after) in enumerate(pairwise(ends)):
            gap, source_gap = (before[0][1], after[0][0]), (before[1][1], after[1][0])
            if own.text[slice(*gap)] == other.text[slice(*source_gap)]:
                continue
            beside = spans[max(0, n - 1) : n + 1]
            if any(changed := self._changed(gap, source_gap, beside)):
                places = []
                for side, found in enumerate(changed):
                    marks[side].update((*span, "changed") for span in found)
                    places.append((found[0][0], found[-1][1]) if found else beside[-1][side])
                differences.append((places[0], places[1]))
        for (i, j), both in zip(pairs, spans, strict=True):
            if own.keys[i] != other.keys[j]:
                for side, span in enumerate(both):
                    marks[side].add((*span, "renamed"))
        return Passage(
            "input" if self.row == INPUT else "edited" if any(marks) else "verbatim",
            self.row,
            (start, end),
            (source_start, source_end),
            sum(own.is_word(i) for i, _ in pairs),
            spans,
            sorted(marks[0]),
            sorted(marks[1]),
            _joined(differences),
        )

    def _edge(self, pair: tuple[int, int], side: int) -> tuple[int, int]:
        """Where a passage starts (side 0) or ends (side 1) in each text, given its outer pair."""
        texts, near, far, rest = (self.own, self.other), [], [], []
        for units, position in zip(texts, pair, strict=True):
            span = units.spans[position]
            at, edge = span[side], whole_sentences(units.text, *span)[side]
            far.append(edge)
            rest.append(units.within(*sorted((at, edge))))
            while units.signs(at + side - 1, at + side):
                at += 2 * side - 1
            near.append(at)
        is_changed = all(0 < len(words) <= _EDGE_WORDS for words in rest)
        if not any(rest) or (is_changed and not any(n in self.taken for n in rest[0])):
            return far[0], far[1]
        return near[0], near[1]

    def _changed(
        self, gap: Span, source_gap: Span, beside: Sequence[tuple[Span, Span]]
    ) -> tuple[list[Span], list[Span]]:
        """What each text has in a gap and the other lacks. A sign takes its number along."""
        left, right = _tokens(self.own, gap), _tokens(self.other, source_gap)
        own: list[Span] = []
        theirs: list[Span] = []
        for edit in Indel.opcodes(*([key for _, key in side] for side in (left, right))):
            if edit.tag != "equal":
                own += _hull([span for span, _ in left[edit.src_start : edit.src_end]])
                lacking = [span for span, _ in right[edit.dest_start : edit.dest_end]]
                if not all(self._is_copied(span) for span in lacking):
                    theirs += _hull(lacking)
        for word, source_word in beside if not self.own.is_code else ():
            touches = _touches(word, own) or _touches(source_word, theirs)
            if touches and is_number(self.own.text[slice(*word)]):
                own, theirs = [*own, word], [*theirs, source_word]
        return _touching_joined(own), _touching_joined(theirs)

    def _is_copied(self, span: Span) -> bool:
        return any(n in self.copied for n in self.other.within(*span))


def _tokens(units: Units, gap: Span) -> list[tuple[Span, str]]:
    signs = [((a, b), fold(units.text[a:b]).replace("−", "-")) for a, b in units.signs(*gap)]
    return sorted([*signs, *((units.spans[n], units.keys[n]) for n in units.within(*gap))])


def _hull(spans: Sequence[Span]) -> list[Span]:
    return [(spans[0][0], spans[-1][1])] if spans else []


def _touches(word: Span, spans: Iterable[Span]) -> bool:
    return any(start == word[1] or end == word[0] for start, end in spans)


def _touching_joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return joined


def _joined(differences: Iterable[tuple[Span, Span]]) -> list[tuple[Span, Span]]:
    """Edits that share a word of the prediction are one."""
    joined: list[tuple[Span, Span]] = []
    for own, theirs in differences:
        if joined and own[0] < joined[-1][0][1]:
            before, source_before = joined.pop()
            joined.append(((before[0], own[1]), (source_before[0], theirs[1])))
        else:
            joined.append((own, theirs))
    return joined
