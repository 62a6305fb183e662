"""A text's words: where they stand, which are function words, their stems, and shared runs.

Word lists tell function words, since a small corpus's frequencies say nothing, and a template
distorts them.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import stop_words

from genx_metric.text.cleaning import fold, mask
from genx_metric.text.tokens import Span, folded_words, word_sizes

_CLAUSE_END = re.compile(r"[.?!:](?!\w)|[|\n。？！：।؟]")
_CLOSING_MARKS = ".?!:,;)。？！："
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
"""Function words, in full for English and in brief for a few other languages, and quiz words."""

_STEM_LETTERS = 5
_NUMERALS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGITS = {word: str(number) for number, word in enumerate(_NUMERALS, 2)}


@dataclass(frozen=True)
class LocatedWords:
    """Some of a text's folded words, in order, and their ranges of characters in it."""

    masked: str
    words: list[str]
    spans: list[Span]

    @classmethod
    def of(cls, text: str) -> "LocatedWords":
        masked = mask(text)
        return cls(masked, *folded_words(masked))

    def __len__(self) -> int:
        return len(self.words)

    @property
    def span(self) -> Span:
        """From the first word to the last."""
        return self.spans[0][0], self.spans[-1][1]

    def within(self, ranges: Iterable[Span]) -> "LocatedWords":
        """The words that start in some ranges of characters."""
        words: list[str] = []
        spans: list[Span] = []
        for start, end in sorted(ranges):
            part = slice(bisect_left(self.spans, (start,)), bisect_left(self.spans, (end,)))
            words += self.words[part]
            spans += self.spans[part]
        return LocatedWords(self.masked, words, spans)

    def without(self, ranges: Iterable[Span]) -> "LocatedWords":
        """The other words."""
        return self.within(complement(ranges, len(self.masked)))

    def part(self, start: int, end: int) -> "LocatedWords":
        """A range of words."""
        return LocatedWords(self.masked, self.words[start:end], self.spans[start:end])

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


def size_in_words(words: Sequence[str]) -> float:
    """How many words these are, if a character of a script without spaces is half of one."""
    text = " ".join(words)
    return len(words) if text.isascii() else sum(word_sizes(text))


def content_words(words: Iterable[str]) -> list[str]:
    """Those that are neither function words nor found in any quiz."""
    return [word for word in words if word not in ORDINARY_WORDS]


def function_words(words: Collection[str]) -> frozenset[str]:
    """The function words among some folded words, in whichever of 33 languages they are.

    >>> sorted(function_words("wir haben dem nachbarn eine leiter geliehen".split()))
    ['dem', 'eine', 'haben', 'wir']
    """
    own = frozenset(words)
    language = language_of(own)
    return own & ORDINARY_WORDS | (
        own & _stop_words()[language] if language != "en" else frozenset()
    )


def language_of(words: Collection[str]) -> str:
    """The code of the language that lists most of some folded words. English wins a tie."""
    own = frozenset(words)
    return max(_stop_words(), key=lambda code: len(own & _stop_words()[code]))


@cache
def _stop_words() -> dict[str, frozenset[str]]:
    """By language. English comes first, and only tells the language: it lists content words too."""
    names = sorted(stop_words.LANGUAGE_MAPPING.items(), key=lambda own: (own[0] != "en", own[1]))
    return {code: frozenset(map(fold, stop_words.get_stop_words(name))) for code, name in names}


@lru_cache(2**16)
def stem(word: str) -> str:
    """A number, or the first letters of a word, which serves in most languages.

    The rephrasing weights are fitted on these stems, so a change here needs a new fit.

    >>> [stem(word) for word in ("seven", "1848", "hens", "gathering")]
    ['7', '1848', 'hen', 'gathe']
    """
    if is_number(word) or word in _DIGITS:
        return _DIGITS.get(word, word)
    return word[:-1] if 3 < len(word) <= _STEM_LETTERS and word[-1] == "s" else word[:_STEM_LETTERS]


def is_number(word: str) -> bool:
    return word[:1].isdigit()


class SharedRun(NamedTuple):
    """A range of a text's words, and where another text first has them."""

    start: int
    end: int
    other_start: int


def shared_runs(
    words: Sequence[Hashable], other: Sequence[Hashable], least: int
) -> Iterator[SharedRun]:
    """The maximal runs of `least` words or more that another text has too. They may overlap.

    It needs no index, so it suits two given texts: 200 pairs of ACL abstracts took 15 ms, and
    500 ms with a suffix array for each pair.

    >>> [*shared_runs("a b c d".split(), "c d a b c".split(), 2)]
    [SharedRun(start=0, end=3, other_start=2), SharedRun(start=2, end=4, other_start=0)]
    """
    # A character stands for each word, so that the search for a run is `str.find`.
    letters = {word: chr(number) for number, word in enumerate({*words} & {*other}, 2)}
    text = "".join(letters.get(word, "\0") for word in words)
    source = "".join(letters.get(word, "\1") for word in other)
    seeds = {source[at : at + least] for at in range(len(source) - least + 1)}
    end = 0
    for start in range(len(text) - least + 1):
        # A run inside the last one is not maximal, so the next must get past its end.
        least_end = max(end + 1, start + least)
        if least_end > len(text) or text[least_end - least : least_end] not in seeds:
            continue
        if text[start:least_end] in source:
            stops = range(least_end + 1, len(text) + 1)
            end = least_end + bisect_left(stops, True, key=lambda e: text[start:e] not in source)
            yield SharedRun(start, end, source.find(text[start:end]))


def past_closing_marks(text: str, end: int) -> int:
    """The end of some words, moved past the punctuation that closes them."""
    while end < len(text) and text[end] in _CLOSING_MARKS:
        end += 1
    return end
