"""Prose that is hard-wrapped: telling it from a file with a row a line, and finding its paragraphs.

In wrapped prose, many lines break off inside a sentence, and nearly all of those end just short of
one width. Queries and transcripts lack closing marks too, but their lengths vary. Texts that were
cut to one length mostly start with a capital, and rows from a template start alike.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from genx_metric.inputs.nested import UNSPACED

SAMPLE_CHARS = 2**16
_WIDTHS = range(20, 201)
_FULL = 0.7
"""A line with this share of the width may have been broken for lack of room."""
_LEAST_BREAKS = 2
_LEAST_UNCASED_BREAKS = 40
"""Without capitals, a small first letter says nothing, and so few lines may be full by chance."""
_LEAST_STRETCHES = 3
_LINES_PER_BLANK = 100
_LONG_PARAGRAPH, _LONGEST_PARAGRAPH = 500, 2000
"""In lines. A paragraph is cut at the first closing mark after the former, or at the latter."""
_MARK = r"[.?!:。？！؟।]"
_CLOSED = re.compile(rf"{_MARK}[\"'”’»)\]」_*]*$")
_CAPITAL = regex.compile(r"\p{Lu}")
_SENTENCE_END = regex.compile(r"\p{Ll}[.?!] +\p{Lu}")
_INNER_MARK = re.compile(r"\w[.?!,;؟،।]['\"”’]? |[。？！，、]")


class Wrapping(NamedTuple):
    width: int
    has_blank_lines: bool
    """Otherwise a paragraph ends where a sentence does, with room left in its line."""
    is_certain: bool = True
    """Otherwise the lines may as well be rows, all or some of them."""


def find_wrapping(sample: str) -> Wrapping | None:
    """How a file's start is wrapped. None if its lines are rows.

    >>> find_wrapping("The tide turned at noon, and the\\nboats came in one by one. Nobody\\n"
    ...               "on the quay had seen the comet.\\n")
    Wrapping(width=32, has_blank_lines=False, is_certain=True)
    """
    lines = [line.rstrip() for line in sample.splitlines()]
    filled = [line for line in lines if line]
    full_pairs = [(line, after.lstrip()) for line, after in pairwise(lines) if line and after]
    breaks = [(line, after) for line, after in full_pairs if _runs_on(line, after)]
    last_lines = [line for line, after in pairwise(lines) if line and not after]
    has_blank_lines = len(last_lines) * _LINES_PER_BLANK > len(filled)
    is_often_broken = len(breaks) >= max(_LEAST_BREAKS, 0.15 * len(filled))
    if is_often_broken and (found := _one_width(filled, breaks, last_lines * has_blank_lines)):
        return found
    widths = sorted(_stretch_widths(filled))
    if len(widths) < _LEAST_STRETCHES:
        return None
    return Wrapping(widths[len(widths) // 2], has_blank_lines, is_often_broken and has_blank_lines)


def _stretch_widths(filled: Sequence[str]) -> Iterator[int]:
    """Those of three full lines that run on, with a sentence's end inside the middle one.

    They show prose that is wrapped only in part, at several widths, double-spaced or quoted.
    """
    lines = [bare for line in filled if (bare := line.lstrip("> \t"))]
    for start in range(len(lines) - 3):
        if _SENTENCE_END.search(lines[start + 1]):
            stretch = [*pairwise(lines[start : start + 4])]
            width = max(len(line) for line, _ in stretch)
            are_full = (_runs_on(*pair) and not _has_room(*pair, width) for pair in stretch)
            if width in _WIDTHS and all(are_full):
                yield width


def _one_width(
    filled: Sequence[str], breaks: Sequence[tuple[str, str]], last_lines: Sequence[str]
) -> Wrapping | None:
    """`last_lines` stand before blank ones, if the file has enough of those."""
    width = sorted(len(line) for line, _ in breaks)[-1 - len(breaks) // 20]
    if width not in _WIDTHS or _share(len(line) > 1.15 * width for line in filled) > 0.05:
        return None
    if _share(len(line) >= _FULL * width for line, _ in breaks) < 0.85 or not _is_prose(filled):
        return None
    has_blank_lines = bool(last_lines)
    if has_blank_lines and _share(map(_is_closed, last_lines)) >= 0.5:
        return Wrapping(width, has_blank_lines)
    fitted = _fitted_width(breaks, width)
    if not fitted and len(breaks) < _LEAST_UNCASED_BREAKS:
        return None
    return Wrapping(fitted or width, has_blank_lines, is_certain=bool(fitted))


def _fitted_width(breaks: Sequence[tuple[str, str]], width: int) -> int | None:
    """The width at which the next word would not have fitted, if no paragraphs show."""
    if _share(len(line) >= width - 1 for line, _ in breaks) > 0.6 and len(breaks) > 5:
        return None  # They were cut at a character.
    is_cased = any(_CAPITAL.search(line) for line, after in breaks if after[0].islower())
    if not is_cased and len(breaks) < _LEAST_UNCASED_BREAKS:
        return None
    # `fmt` leaves room in one line to even out the next.
    for own in (width, int(0.9 * width)) if is_cased else (width,):
        if _share(not _has_room(line, after, own) for line, after in breaks) >= 0.9:
            return own
    return None


def paragraphs(lines: Iterable[str], wrapping: Wrapping) -> Iterator[tuple[str, range]]:
    """Each paragraph unwrapped, and its lines from 1, with the blank ones that follow it."""
    held: list[str] = []
    first, number, is_ended = 1, 0, False
    for number, whole in enumerate(lines, 1):
        if not (line := whole.rstrip()):
            is_ended = bool(held)
            continue
        if held and (is_ended or _ends_before(held, line, wrapping)):
            yield _unwrapped(held, wrapping.width), range(first, number)
            held, is_ended = [], False
        first = first if held else number
        held.append(line)
    if held:
        yield _unwrapped(held, wrapping.width), range(first, number + 1)


def _ends_before(held: Sequence[str], line: str, wrapping: Wrapping) -> bool:
    if len(held) >= _LONG_PARAGRAPH:
        return len(held) >= _LONGEST_PARAGRAPH or _is_closed(held[-1])
    if wrapping.has_blank_lines:
        return False
    return _is_closed(held[-1]) and _has_room(held[-1], line, wrapping.width)


def _unwrapped(lines: Sequence[str], width: int) -> str:
    """A short line keeps its end, as in a list."""
    pieces = [lines[0]]
    for line, after in pairwise(lines):
        if len(line) < _FULL * width and _has_room(line, after, width):
            pieces += ["\n", after]
        else:
            after = after.lstrip()
            is_joined = (line[-1] == "-" and line[-2:-1].isalnum()) or _is_unspaced(
                line[-2:], after
            )
            pieces += ["" if is_joined else " ", after]
    return "".join(pieces)


def _is_prose(lines: Sequence[str]) -> bool:
    """Whether there are marks inside the lines, and these do not start or end alike."""
    for ends in ([line.split()[0] for line in lines], [line.split()[-1] for line in lines]):
        if Counter(ends).most_common(1)[0][1] > max(2, 0.4 * len(lines)):
            return False
    return _share(_INNER_MARK.search(line) is not None for line in lines) >= 0.1


def _runs_on(line: str, after: str) -> bool:
    return after[0].isalpha() and not after[0].isupper() and not _is_closed(line)


def _has_room(line: str, after: str, width: int) -> bool:
    if _is_unspaced(line, after):
        return len(line) < 0.9 * width
    word = re.split(r"\s|(?<=-)", after.lstrip(), maxsplit=1)[0]
    return len(line) + 1 + len(word) <= width


def _is_unspaced(line: str, after: str) -> bool:
    return not after[:2].isascii() and all(map(UNSPACED.search, (line, after[:2])))


def _is_closed(line: str) -> bool:
    return _CLOSED.search(line[-6:]) is not None


def _share(cases: Iterable[bool]) -> float:
    found = [*cases]
    return sum(found) / max(1, len(found))
