"""The strings of many rows, and each row's shape.

A shape is a hash of all that the readers' choices depend on: keys, nesting, types, roles, and of
each other string whether it is prose and whether another column repeats it. Rows of one shape
become documents in one way, so that `plans` can work that way out once.

A row has no shape if a string may hold JSON, a printed list, escapes or HTML, or if it has an Arrow
map or an error. Python reads it, about ten times as slowly.
"""

# ruff: noqa: SIM109 (Numba is slow to compile `in`.)

from typing import NamedTuple

import numpy as np
import xxhash

from genx_metric.inputs.markup import LATEX_COMMANDS, NAME_LETTERS, TAGS
from genx_metric.kernels.native import (
    BLOCK,
    Bytes,
    Int64s,
    between,
    eight_bytes,
    equal,
    first_bit,
    flat_kernel,
    get,
    hash_bytes,
    helper,
    inlined,
    low_bits,
    mix,
    put,
    same_bytes,
)
from genx_metric.kernels.texts import IS_LETTER, IS_SPACE, IS_UNSPACED, Characters, character_at

NO_SHAPE = 0
"""Of a row that only Python can read."""

NESTED, TOP, CONTENT, LITERAL = range(4)
"""The kinds of string: inside a cell; a whole cell; a turn's text, which is taken whether it is
prose or not; and one whose very value is part of the shape."""
IS_REPEATED = 4

LITERAL_KEYS = ("role", "from", "type")
CONTENT_KEYS = ("content", "value", "text")

_PROSE_WORDS = 4
_SAMPLE_CHARS = 400
_MAX_PAIRS = 2**16
_WIDE_STOP, _WIDE_QUESTION = (int.from_bytes(mark.encode(), "little") for mark in "。？")
_SPACE, _EXCLAMATION, _QUOTE, _HASH, _AMPERSAND, _APOSTROPHE, _OPEN, _CLOSE = b" !\"#&'()"
_STOP, _SLASH, _ZERO, _NINE, _SEMICOLON, _LESS, _QUESTION = b"./09;<?"
_UPPER_A, _UPPER_F, _UPPER_Z, _BACKSLASH, _CLOSING = b"AFZ\\]"
_A, _F, _N, _R, _T, _U, _Z, _BRACE, _CLOSING_BRACE = b"afnrtuz{}"
_COMMANDS, _TAGS = (
    np.array([int.from_bytes(name.encode(), "little") for name in names], np.int64)
    for names in (LATEX_COMMANDS, TAGS)
)
_LINE_BREAK = int.from_bytes(b"br", "little")


class Cells(NamedTuple):
    data: Bytes
    starts: Int64s
    ends: Int64s
    kinds: Bytes
    columns: Int64s
    """For each string, in the order in which a row holds them: its bytes, kind and column."""
    firsts: Int64s
    """Each row's first string, and the end of the last row's."""
    shapes: Int64s


def string_kind(key: str | None, depth: int) -> int:
    """The kind of a string under a key, or in a list. A row's own cells have the depth 1."""
    if depth <= 1:
        return TOP
    return LITERAL if key in LITERAL_KEYS else CONTENT if key in CONTENT_KEYS else NESTED


def first_shape(header: object) -> int:
    """The shape of a table's names or types, in which its shards may differ."""
    return xxhash.xxh3_64_intdigest(ascii(header).encode()) >> 1 | 1


@flat_kernel
def add_strings_to_shapes(cells: Cells, given: Int64s, characters: Characters) -> None:
    """Complete the `given` shapes, which hold only structure."""
    data, starts, ends, kinds, columns, firsts, shapes = cells
    for row in range(len(shapes)):
        shape, first, pairs = get(given, row), get(firsts, row), 0
        column_start = first
        for n in range(first, get(firsts, row + 1) if shape else first):
            start, end, kind = get(starts, n), get(ends, n), get(kinds, n)
            is_packed = _may_be_printed(data, start, end) or _may_hold_markup(data, start, end)
            if is_packed or pairs > _MAX_PAIRS:
                shape = NO_SHAPE
                break
            if (
                kind & LITERAL == LITERAL
                or not _stripped_length(data, start, end, characters)
                or (kind & LITERAL == TOP and _is_option_label(data, start, end))
            ):
                kind, shape = (
                    kind | LITERAL,
                    mix(mix(shape, start - end), hash_bytes(data, start, end)),
                )
            elif kind & LITERAL == CONTENT:
                shape = mix(shape, 1)
            else:
                shape = mix(shape, 2 + is_text(data, start, end, _PROSE_WORDS, characters))
            if get(columns, n) != get(columns, column_start):
                column_start = n
            pairs += column_start - first
            for other in range(first, column_start if end > start else first):
                at = get(starts, other)
                if get(ends, other) - at == end - start and same_bytes(
                    data, at, data, start, end - start
                ):
                    kind, shape = kind | IS_REPEATED, mix(shape, 4 + other - first)
                    put(kinds, other, get(kinds, other) | IS_REPEATED)
            put(kinds, n, kind)
        put(shapes, row, shape)


@helper
def _may_be_printed(data: Bytes, start: int, end: int) -> bool:
    """Whether a string stands in brackets or braces, so that the readers may look into it."""
    while start < end and get(data, start) <= _SPACE:
        start += 1
    if start == end or get(data, start) | 0x20 != _BRACE:
        return False
    while get(data, end - 1) <= _SPACE:
        end -= 1
    return get(data, end - 1) | 0x20 == _CLOSING_BRACE


@helper
def _is_option_label(data: Bytes, start: int, end: int) -> bool:
    start, end = start + (get(data, start) == _OPEN), end - (get(data, end - 1) == _CLOSE)
    if not 1 <= end - start <= 2:
        return False
    first, last = get(data, start), get(data, end - 1)
    is_number = _ZERO <= first <= _NINE and _ZERO <= last <= _NINE
    return is_number or (end - start == 1 and _A <= first | 0x20 <= _Z)


@helper
def _stripped_length(data: Bytes, at: int, end: int, characters: Characters) -> int:
    """How many characters are not spaces, counted up to 2."""
    count = 0
    while at < end and count < 2:
        entry, at = character_at(data, at, characters)
        count += not entry & IS_SPACE
    return count


@helper
def is_text(data: Bytes, at: int, end: int, words: int, characters: Characters) -> bool:
    """`nested.is_prose`; with no `words`, whether a string is more than an option's letter."""
    if not words:
        return _stripped_length(data, at, end, characters) > 1
    last = get(data, end - 1) if end > at else 0
    wide = eight_bytes(data, end - 3) & 0xFFFFFF if end - at >= 3 else 0
    is_closed = last == _STOP or last == _QUESTION or last == _EXCLAMATION
    halves = 4 * (is_closed or wide == _WIDE_STOP or wide == _WIDE_QUESTION)
    seen, before, chars = 0, IS_SPACE, 0
    while at < end and (chars < _SAMPLE_CHARS or halves >= 2 * words):
        entry, at = character_at(data, at, characters)
        halves += 2 * (before & ~entry & IS_SPACE != 0) + (entry & IS_UNSPACED != 0)
        seen, before, chars = seen | entry, entry, chars + 1
        if seen & IS_LETTER and halves >= 2 * words:
            return True
    return False


@inlined
def _may_hold_markup(data: Bytes, at: int, end: int) -> bool:
    """Whether `inputs.markup` may find escapes or HTML to decode in a string."""
    while at < end:
        marks = equal(data, at, _BACKSLASH) | equal(data, at, _AMPERSAND) | equal(data, at, _LESS)
        marks &= low_bits(end - at)
        while marks:
            if _starts_markup(data, at + first_bit(marks), end):
                return True
            marks &= marks - 1
        at += BLOCK
    return False


@helper
def _starts_markup(data: Bytes, at: int, end: int) -> bool:
    if end - at < 3:
        return False
    mark, first, second = get(data, at), get(data, at + 1), get(data, at + 2)
    if mark == _AMPERSAND:
        length = first_bit(~(_letters(data, at + 1) | between(data, at + 1, _ZERO, _NINE)))
        return first == _HASH or (length > 1 and get(data, at + 1 + length) == _SEMICOLON)
    if mark == _LESS:
        name = _name(data, at + 1 + (first == _SLASH), end)
        for known in range(len(_TAGS) if first == _SLASH else 0):
            if name == get(_TAGS, known):
                return True
        return name == _LINE_BREAK
    if first == _U:
        digits = between(data, at, _ZERO, _NINE) | between(data, at, _A, _F)
        return (digits | between(data, at, _UPPER_A, _UPPER_F)) >> 2 & 15 == 15
    if not (first == _N or first == _R or first == _T) or second < _SPACE:
        return False
    name = _name(data, at + 1, end)
    for known in range(len(_COMMANDS)):
        if name == get(_COMMANDS, known):
            return False
    is_quote = second == _QUOTE or second == _APOSTROPHE
    return not (is_quote or second == _BACKSLASH or second == _CLOSING)


@inlined
def _letters(data: Bytes, at: int) -> int:
    return between(data, at, _A, _Z) | between(data, at, _UPPER_A, _UPPER_Z)


@inlined
def _name(data: Bytes, at: int, end: int) -> int:
    """The first letters from `at` as an integer."""
    length = first_bit(~(_letters(data, at) & low_bits(end - at) & low_bits(NAME_LETTERS)))
    return eight_bytes(data, at) & low_bits(8 * length)
