"""Words and punctuation with their offsets. Scripts without spaces go by character."""

import re
from itertools import accumulate

import regex

from genx_metric.text.cleaning import VOICING_MARKS, fold, mask

Span = tuple[int, int]

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
# A longer word counts as several, which bounds the cost of comparing two of them.
_WORD = (
    rf"{_LETTER}[{_LETTER}\p{{M}}\p{{Cf}}]{{0,99}}"
    rf"|[{_UNSPACED}&&[\p{{L}}\p{{N}}]][\p{{M}}{VOICING_MARKS}]{{0,8}}"
)
_WORDS = regex.compile(f"({_WORD})", regex.V1)
_ASCII_WORDS = re.compile(r"([A-Za-z0-9]{1,100})")
_CHARACTER = regex.compile(_UNSPACED)
_SYMBOLS = regex.compile(rf"(?![{VOICING_MARKS}])[\p{{S}}*/%#&@]|(?<!\w)-")
_TOKENS = regex.compile(rf"{_WORD}|[^\s\p{{Cf}}\p{{Cc}}]\p{{M}}{{0,8}}", regex.V1)
_ASCII_TOKENS = re.compile(r"[A-Za-z0-9]{1,100}|[!-~]")


def word_spans(masked: str) -> list[Span]:
    """Where the runs of letters and digits stand in a masked text."""
    return _spans(_gaps_and_words(masked))


def folded_words(masked: str) -> tuple[list[str], list[Span]]:
    """The words of a masked text as they are compared, and where they stand."""
    if masked.isascii():
        parts = _gaps_and_words(masked.lower())
        return parts[1::2], _spans(parts)
    parts = _gaps_and_words(masked)
    return [*map(fold, parts[1::2])], _spans(parts)


def _gaps_and_words(masked: str) -> list[str]:
    """In turns, from a gap to a gap. This is much faster than a match object for each word."""
    if masked.isascii():
        return _ASCII_WORDS.split(masked)
    # Left to itself, regex gives up the GIL at every match, and waits for it among other threads.
    return _WORDS.split(masked, concurrent=False)


def _spans(parts: list[str]) -> list[Span]:
    ends = accumulate(map(len, parts))
    return list(zip(ends, ends, strict=False))


def token_spans(text: str) -> list[Span]:
    """Where the words and the single other characters stand in a text."""
    pattern = _ASCII_TOKENS if text.isascii() else _TOKENS
    return [found.span() for found in pattern.finditer(mask(text))]


def has_word(masked: str) -> bool:
    """Whether a masked text holds a letter or a digit."""
    return _WORDS.search(masked) is not None


def word_sizes(text: str) -> list[float]:
    """How much each word is of a word: a character of a script without spaces is about half."""
    masked = mask(text)
    return [0.5 if _CHARACTER.match(masked, start) else 1 for start, _ in word_spans(masked)]


def symbols(text: str) -> list[str]:
    """The signs that change a text's meaning as words do, unlike its punctuation."""
    return _SYMBOLS.findall(mask(text))


def symbol_spans(masked: str) -> list[Span]:
    """Where those signs stand in a masked text."""
    return [found.span() for found in _SYMBOLS.finditer(masked, concurrent=False)]
