"""A text's words with their places, and whether they are enough to identify it.

Word lists decide, since a small corpus's frequencies say nothing, and a template distorts them.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from genx_metric._utils.arrays import Mask
from genx_metric.detection.item_limits import ItemLimits
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import Span, folded_words, word_sizes

_CLAUSE_END = re.compile(r"[.?!:](?!\w)|[|\n。？！：।؟]")
_FUNCTION_WORDS = (
    "a an the this that these those it its i me my we us our you your he him his she her they "
    "them their s t m d re ve ll is are was were be been being am do does did don doesn done have "
    "has had can could will would shall should may might must what which who whom whose when where "
    "why how there here of in on at to for from by with about as into than then so and or but if "
    "not no nor yes all any some each both none neither other more most less least very much many "
    "one ones just too also only now up out else please thanks thank hi hello ok okay sure good "
    "today help tell know think mean need want like get go going "
    "der die das ein eine ist sind es und wer wie wo warum nicht ich du sie "
    "le la les un une est ce c qu que qui quoi et de je tu il vous "
    "el los las una qué quién cómo esto eso y o é isso che cosa è "
    "что это как кто где и в не"
)
_QUIZ_WORDS = (
    "following follows below above statement statements sentence sentences option options choice "
    "choices answer answers question true false correct incorrect wrong right best accurate "
    "likely except choose select pick identify describes given"
)
_FUNCTION_CHARACTERS = "这那是什么吗呢的了我你他她它们谁哪个好在有不下列以项正确说法何"
_HIRAGANA = map(chr, range(0x3041, 0x3097))
ORDINARY_WORDS = frozenset(
    [*_FUNCTION_WORDS.split(), *_QUIZ_WORDS.split(), *_FUNCTION_CHARACTERS, *_HIRAGANA]
)


@dataclass(frozen=True)
class ItemWords:
    """Some of a text's folded words, in order, and their ranges of characters in it."""

    masked: str
    words: list[str]
    spans: list[Span]

    @classmethod
    def of(cls, text: str) -> "ItemWords":
        masked = mask(text)
        return cls(masked, *folded_words(masked))

    def __len__(self) -> int:
        return len(self.words)

    @property
    def span(self) -> Span:
        """From the first word to the last."""
        return self.spans[0][0], self.spans[-1][1]

    def within(self, ranges: Iterable[Span]) -> "ItemWords":
        """The words that start in some ranges of characters."""
        words: list[str] = []
        spans: list[Span] = []
        for start, end in sorted(ranges):
            part = slice(bisect_left(self.spans, (start,)), bisect_left(self.spans, (end,)))
            words += self.words[part]
            spans += self.spans[part]
        return ItemWords(self.masked, words, spans)

    def without(self, ranges: Iterable[Span]) -> "ItemWords":
        """The other words."""
        return self.within(complement(ranges, len(self.masked)))

    def part(self, start: int, end: int) -> "ItemWords":
        """A range of words."""
        return ItemWords(self.masked, self.words[start:end], self.spans[start:end])

    @cached_property
    def clauses(self) -> list[Span]:
        """Ranges of words between line breaks, colons and the ends of sentences."""
        if not self.words:
            return []
        ends = _CLAUSE_END.finditer(self.masked, *self.span)
        cuts = {0, len(self), *(bisect_left(self.spans, (end.start(),)) for end in ends)}
        return list(pairwise(sorted(cuts)))


def complement(ranges: Iterable[Span], length: int) -> list[Span]:
    """What some ranges, which may overlap, leave of those from 0 to `length`."""
    gaps, at = [], 0
    for start, end in [*sorted(ranges), (length, length)]:
        if start > at:
            gaps.append((at, start))
        at = max(at, end)
    return gaps


def true_runs(flags: Mask) -> list[Span]:
    """The ranges in which a mask is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def size(words: Sequence[str]) -> float:
    """How many words these are, if a character of a script without spaces is half of one."""
    text = " ".join(words)
    return len(words) if text.isascii() else sum(word_sizes(text))


def content_words(words: Iterable[str]) -> list[str]:
    """Those that are neither function words nor found in any quiz."""
    return [word for word in words if word not in ORDINARY_WORDS]


def is_distinctive(words: Sequence[str], limits: ItemLimits) -> bool:
    """Whether these words in a row are unlikely to stand in a text by chance.

    >>> texts = "who wrote hamlet", "what is it", "which of the following is true"
    >>> [is_distinctive(text.split(), ItemLimits()) for text in texts]
    [True, False, False]
    """
    content = content_words(words)
    is_long = size(words) > limits.content_words or sum(map(len, content)) >= limits.content_letters
    return is_long and size(content) >= limits.content_words
