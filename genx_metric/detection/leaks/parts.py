"""The parts of items that are looked for, each a range of a suite's tokens."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, offsets_of
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.detection.leaks.items import Role
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.suite import Suite
from genx_metric.detection.leaks.tokens import CHARACTER, CLAUSE, LETTER, SIGN
from genx_metric.detection.templates import reads_as_instruction
from genx_metric.text.words import LocatedWords

QUESTION, FIELD, ANSWER, PASSAGE, PIECE = range(5)
"""The kinds of part. The whole question; a field or turn that asks something by itself; an answer;
a passage, or an excerpt of any long text; an excerpt of a question too long to be compared whole.
"""

_PROSE_MATHS = 0.1
_RUN_ON_TOKENS = 8
"""A template ends with a clause, unless it goes on for so long into the question's own."""


class Parts(NamedTuple):
    """In the order of their items."""

    items: Integers
    kinds: Integers
    starts: Integers
    ends: Integers
    is_distinctive: Integers
    """Otherwise it is a question that can be known only by its options."""


class Outline(NamedTuple):
    parts: Parts
    templates: dict[int, list[tuple[int, int]]]
    """By item, the ranges of tokens before and after its question that other items have too."""


def outline(suite: Suite) -> Outline:
    """An item without any part is empty, or too short and too ordinary to judge."""
    cutter = _Cutter(suite)
    found = [(item, *part) for item in range(len(suite)) for part in cutter.parts(item)]
    columns = np.array(found, np.int64).reshape(-1, len(Parts._fields)).T.copy()
    return Outline(Parts(*columns), cutter.templates)


class _Cutter:
    def __init__(self, suite: Suite) -> None:
        self._suite, self.templates = suite, dict[int, list[tuple[int, int]]]()
        self._segments, self._roles = suite.item_segments.tolist(), suite.roles.tolist()
        self._offsets, tokens = suite.tokens.offsets.tolist(), suite.tokens
        halves = np.where(tokens.kinds == CHARACTER, 1, 2) * (tokens.kinds != SIGN)
        self._halves = offsets_of(halves)
        self._content_halves = offsets_of(halves * (tokens.is_content | (tokens.kinds == LETTER)))
        self._maths = offsets_of((tokens.kinds >= LETTER) & (tokens.kinds <= SIGN))
        self._unshared = offsets_of(suite.levels < ITEM_LIMITS.least_records)
        self._instructs = cache(_reads_as_instruction)

    def parts(self, item: int) -> Iterator[tuple[int, int, int, bool]]:
        """Each one's kind, its range of tokens, and whether it is distinctive."""
        first, last = self._segments[item : item + 2]
        ranges = [
            (self._roles[n], self._offsets[n], self._offsets[n + 1])
            for n in range(first, last)
            if self._offsets[n] < self._offsets[n + 1]
        ]
        asked = [own for own in ranges if own[0] <= Role.PASSAGE]
        options = [own for own in ranges if own[0] == Role.OPTION]
        if asked:
            start, end, passage_end = self._own_range(item, asked[0][1], asked[-1][2])
            is_distinctive = self._is_distinctive(start, end, bool(options))
            if end - start > LEAK_LIMITS.whole_tokens:
                yield from self._excerpts(PIECE, start, end)
            elif is_distinctive or (
                options and self._is_distinctive(options[0][1], options[-1][2])
            ):
                yield QUESTION, start, end, is_distinctive
                if len(asked) == 1 and passage_end == start:
                    yield from self._excerpts(PASSAGE, start, end)
            if len(asked) == 1 and passage_end > start:
                ranges += [(Role.PASSAGE, start, passage_end), (Role.TURN, passage_end, end)]
        for role, start, end in ranges:
            if role == Role.TURN or (role == Role.QUESTION and len(asked) > 1):
                yield from self._field(item, start, end)
            elif role == Role.ANSWER and self._has_own_wording(start, end):
                if LEAK_LIMITS.answer_tokens <= end - start <= LEAK_LIMITS.whole_tokens:
                    yield ANSWER, start, end, True
                if end - start > LEAK_LIMITS.whole_tokens or self._is_long_prose(start, end):
                    yield from [*self._excerpts(PASSAGE, start, end)] or [
                        (PASSAGE, start, end, True)
                    ]
            elif role == Role.PASSAGE and end - start >= LEAK_LIMITS.least_passage_tokens:
                yield from [*self._excerpts(PASSAGE, start, end)] or [(PASSAGE, start, end, True)]

    def _field(self, item: int, start: int, end: int) -> Iterator[tuple[int, int, int, bool]]:
        start, end, _ = self._own_range(item, start, end)
        if self._has_own_wording(start, end) and self._is_distinctive(start, end):
            if end - start <= LEAK_LIMITS.whole_tokens:
                yield FIELD, start, end, True
            yield from self._excerpts(PASSAGE, start, end)

    def _is_long_prose(self, start: int, end: int) -> bool:
        """A part of any other answer may be a formula or an idiom of code."""
        maths = self._maths.item(end) - self._maths.item(start)
        return end - start >= LEAK_LIMITS.excerpt_tokens and maths < _PROSE_MATHS * (end - start)

    def _has_own_wording(self, start: int, end: int) -> bool:
        return self._unshared.item(end) > self._unshared.item(start)

    def _is_distinctive(self, start: int, end: int, has_options: bool = False) -> bool:
        """Two content words, or one among three words, or without options any five words,
        or eight tokens."""
        words = (self._halves.item(end) - self._halves.item(start)) / 2
        content = (self._content_halves.item(end) - self._content_halves.item(start)) / 2
        is_long = end - start >= ITEM_LIMITS.whole_words + 3 or words >= ITEM_LIMITS.whole_words
        is_long &= not has_options
        return content >= 2 or (content >= 1 and words >= 3) or is_long

    def _excerpts(self, kind: int, start: int, end: int) -> Iterator[tuple[int, int, int, bool]]:
        """None of a text that is too short for two. Each overlaps half of the next."""
        if (count := 2 * (end - start) // LEAK_LIMITS.excerpt_tokens) < 4:
            return
        cuts = [start + (end - start) * number // count for number in range(count + 1)]
        yield from ((kind, *own, True) for own in zip(cuts, cuts[2:], strict=False))

    def _own_range(self, item: int, start: int, end: int) -> tuple[int, int, int]:
        """A question less the templates around it, and the end of a passage that it shares."""
        levels, breaks = self._suite.levels, self._suite.tokens.breaks
        if levels.item(start) < 2 and levels.item(end - 1) < 2:
            return start, end, start
        own, pauses = levels[start:end].tolist(), breaks[start:end].tolist()
        passage_end = 0
        first, last = 0, len(own)
        while length := _shared_length(own[first:last], pauses[first + 1 : last]):
            if not self._is_template(item, start + first, start + first + length):
                passage_end = (first + length) * (length >= ITEM_LIMITS.passage_words)
                break
            first += length
        while length := _shared_length(own[first:last][::-1], pauses[first + 1 : last][::-1]):
            if last - length <= passage_end or not self._is_template(
                item, start + last - length, start + last
            ):
                break
            last -= length
        if cut := [(a, b) for a, b in ((start, start + first), (start + last, end)) if a < b]:
            self.templates.setdefault(item, []).extend(cut)
        return start + first, start + last, start + max(first, passage_end)

    def _is_template(self, item: int, start: int, end: int) -> bool:
        """Whether most items have some shared wording, or a few do and it is an instruction."""
        total = self._suite.locate(item)[0].distinct_count
        levels = sorted(self._suite.levels[start:end].tolist())
        count = levels[len(levels) // 2]
        is_short = end - start < ITEM_LIMITS.passage_words
        least = ITEM_LIMITS.least_records if is_short else ITEM_LIMITS.many_records
        if count >= min(ITEM_LIMITS.most_items, max(least, total / 2)):
            return True
        is_shared = count >= min(ITEM_LIMITS.least_records, total / 2)
        if not (is_shared and end - start >= ITEM_LIMITS.phrase_words):
            return False
        is_label = self._suite.texts.data[self._suite.tokens.ends[end - 1]] == ord(":")
        return self._instructs(self._suite.text(start, end) + ":" * bool(is_label))


def _shared_length(levels: list[int], breaks: list[int]) -> int:
    """How many tokens at a text's start about as many items share, if some are left.

    `breaks` are those between the tokens.
    """
    least = max(2, levels[0] / ITEM_LIMITS.level_ratio)
    shared = next((at for at, level in enumerate(levels) if level < least), len(levels))
    clause = next(
        (at for at in range(min(shared, len(breaks)), 0, -1) if breaks[at - 1] >= CLAUSE), 0
    )
    if shared == len(levels):
        return 0
    return shared if shared - clause >= _RUN_ON_TOKENS * (1 if clause else 2) else clause


def _reads_as_instruction(text: str) -> bool:
    words = LocatedWords.of(text)
    return len(words) > 0 and reads_as_instruction(words, [*range(len(words))], ITEM_LIMITS)
