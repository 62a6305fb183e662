"""Splitting a document into sentences that keep their offsets and fit an encoder's window."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import sentencex

from genx_metric.text.cleaning import blank, clean, drop_invisible, hard_breaks, mask
from genx_metric.text.tokens import Span, folded_words, has_word, word_spans

_STRETCH_CHARS = 10_000
"""sentencex takes quadratic time on text without spaces, so it gets this much at once."""
_LOOKAHEAD_CHARS = 1000
_ENCLOSING = re.compile(r"[\"“”„«»「」『』()\[\]（）]|(?<!\w)['‘’]|['‘’](?!\w)")
_GOES_ON = re.compile(r"[\"”’')\]]\s+(?=[a-z])")
_INNER_END = re.compile(r"[.!?。！？।؟]\W{0,9}\w")
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
_AFTER_INITIAL = re.compile(rf"(?<=[A-Z]){_WIDE_SPACE.pattern}(?=\.)")


@dataclass(frozen=True)
class Window:
    """How many tokens an encoder reads at once, and where a text's tokens start."""

    size: int
    token_starts: Callable[[str], list[int]]


def _word_starts(text: str) -> list[int]:
    return [start for start, _ in word_spans(text)]


WORD_WINDOW = Window(256, _word_starts)
"""For encoders that state no window: pieces that can still be compared and aligned."""


class Segment(NamedTuple):
    """A sentence's place in its document, in characters and in words."""

    char_start: int
    char_end: int
    word_start: int
    word_end: int
    key: str | None
    """The text to encode, or None for a fragment that is shown and not scored."""


@dataclass(frozen=True)
class SplitText:
    """A document as sentences and as folded words."""

    text: str
    presplit: bool
    segments: list[Segment]
    words: list[str]
    word_spans: list[Span]
    judged_text: str
    """The text with its ignored ranges blanked out."""


def split_text(
    text: str,
    sentences: Sequence[str] | None = None,
    *,
    language: str = "en",
    window: Window = WORD_WINDOW,
    see_invisible: bool = False,
    ignored: Sequence[Span] = (),
) -> SplitText:
    """Split a text. Given `sentences`, which it joins with spaces, take those as they stand.

    In "e.g.", a zero-width character would hide the word, so those are usually overlooked.
    """
    judged = blank(text, ignored)
    masked = mask(judged)
    if sentences is None:
        cuts = (_cuts if see_invisible else _visible_cuts)(judged, masked, language)
        found = _find_sentences(judged, masked, cuts, window)
    else:
        found = _joined(sentences)
    words, spans = folded_words(masked)
    starts = [start for start, _ in spans]
    segments = [
        Segment(start, end, bisect_left(starts, start), bisect_left(starts, end), key)
        for start, end, key in found
    ]
    return SplitText(text, sentences is not None, segments, words, spans, judged)


def _joined(sentences: Sequence[str]) -> Iterator[tuple[int, int, str | None]]:
    start = 0
    for sentence in sentences:
        yield start, start + len(sentence), sentence
        start += len(sentence) + 1


def _find_sentences(
    text: str, masked: str, cuts: list[int], window: Window
) -> Iterator[tuple[int, int, str | None]]:
    for sentence in pairwise(cuts):
        for start, end in _fit(masked, *sentence, window):
            piece = text[start:end]
            if visible := piece.strip():
                key = clean(masked[start:end])
                first = start + len(piece) - len(piece.lstrip())
                yield first, first + len(visible), key if has_word(key) else None


def _visible_cuts(text: str, masked: str, language: str) -> list[int]:
    if drop_invisible(text) == text:
        return _cuts(text, masked, language)
    visible = [position for position, character in enumerate(text) if drop_invisible(character)]
    plain, plain_masked = ("".join(whole[i] for i in visible) for whole in (text, masked))
    inner = _cuts(plain, plain_masked, language)[1:-1]
    return [0, *(visible[cut - 1] + 1 for cut in inner), len(text)]


def _cuts(text: str, masked: str, language: str) -> list[int]:
    """Where sentences start, and where the last ends."""
    cuts = {0, len(text)}
    for block_start, block_end in pairwise([0, *hard_breaks(text), len(text)]):
        cuts.add(block_start)
        cuts.update(_sentence_starts(text, masked, block_start, block_end, language))
    for start, end in pairwise(sorted(cuts)):
        cuts.update(
            start + cut for cut in _enclosed_starts(text[start:end], masked[start:end], language)
        )
    return sorted(cuts)


def _sentence_starts(text: str, masked: str, start: int, end: int, language: str) -> Iterator[int]:
    for cut in _boundaries(masked, start, end, language):
        # Marks that were blanked out before a sentence's first word belong to that sentence.
        while masked[cut - 1] == " " and not text[cut - 1].isspace():
            cut -= 1
        yield cut


def _enclosed_starts(text: str, masked: str, language: str) -> list[int]:
    """sentencex never splits inside quotes or brackets, though they may hold a whole generation."""
    if not (_INNER_END.search(masked) and _ENCLOSING.search(masked)):
        return []
    opened = _ENCLOSING.sub(" ", masked)
    going_on = {found.end() for found in _GOES_ON.finditer(masked)}
    starts = [
        c for c in _sentence_starts(text, opened, 0, len(text), language) if c not in going_on
    ]
    visible = masked.strip()
    wrapped = _ENCLOSING.match(visible) and _ENCLOSING.match(visible[-1])
    return starts if wrapped or len(starts) > 1 else []


def _boundaries(masked: str, start: int, end: int, language: str) -> Iterator[int]:
    """The first visible character of each sentence but the first."""
    while start < end:
        stop = min(start + _STRETCH_CHARS, end)
        found = [
            start + sentence["end_index"] - len(sentence["text"].lstrip())
            for sentence in _segment(masked[start:stop], language)
            if sentence["text"].strip()
        ]
        later = found[1:]
        # A stretch may end inside a sentence, so the next begins at a boundary well before its end.
        if stop < end and (sure := [cut for cut in later if cut < stop - _LOOKAHEAD_CHARS]):
            later, stop = sure, sure[-1]
        yield from later
        start = stop


def _segment(text: str, language: str) -> list[Any]:
    """sentencex panics at some spaces between an initial and a full stop, unless they are ASCII.

    A panic is also printed, so the usual case is mended beforehand, which moves no boundary.
    """
    try:
        mended = text if text.isascii() else _AFTER_INITIAL.sub(" ", text)
        return sentencex.get_sentence_boundaries(language, mended)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Its class cannot be imported.
            raise
        return sentencex.get_sentence_boundaries(language, _WIDE_SPACE.sub(" ", text))


def _fit(masked: str, start: int, end: int, window: Window) -> Iterator[Span]:
    """Cut a sentence into pieces of about equal length that fit the window."""
    sentence = masked[start:end]
    # ASCII has at most a token a character, and some tokenizers put one in front.
    short = len(sentence) < window.size and sentence.isascii()
    starts = [] if short else window.token_starts(sentence)
    cuts = sorted({0, len(sentence), *_even_cuts(sentence, starts, window.size)})
    if len(cuts) <= 2:
        yield start, end
        return
    # A piece can have more tokens alone than it had in its sentence, so each is checked again.
    for piece_start, piece_end in pairwise(cuts):
        yield from _fit(masked, start + piece_start, start + piece_end, window)


def _even_cuts(sentence: str, starts: list[int], size: int) -> Iterator[int]:
    first = 0
    while (left := len(starts) - first) > size:
        last = first + ceil(left / ceil(left / size))
        nearby = range(last, (first + last) // 2, -1)
        first = next((i for i in nearby if _at_space(sentence, starts[i])), last)
        yield starts[first]


def _at_space(sentence: str, position: int) -> bool:
    return any(character.isspace() for character in sentence[position - 1 : position + 1])
