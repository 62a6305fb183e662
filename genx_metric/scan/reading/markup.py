"""Finding the strings that `inputs.markup` may decode, whose rows are left to Python."""

# ruff: noqa: SIM109 (Numba is slow to compile `in`.)

import numpy as np

from genx_metric.inputs.markup import LATEX_COMMANDS, NAME_LETTERS, TAGS
from genx_metric.kernels.native import (
    BLOCK,
    Bytes,
    between,
    eight_bytes,
    equal,
    first_bit,
    get,
    helper,
    inlined,
    low_bits,
)

_SPACE, _QUOTE, _HASH, _AMPERSAND, _APOSTROPHE, _SLASH, _ZERO, _NINE = b" \"#&'/09"
_SEMICOLON, _LESS, _UPPER_A, _UPPER_F, _UPPER_Z, _BACKSLASH, _CLOSING = b";<AFZ\\]"
_A, _F, _N, _R, _T, _U, _Z = b"afnrtuz"
_COMMANDS, _TAGS = (
    np.array([int.from_bytes(name.encode(), "little") for name in names], np.int64)
    for names in (LATEX_COMMANDS, TAGS)
)
_LINE_BREAK = int.from_bytes(b"br", "little")


@inlined
def may_hold_markup(data: Bytes, at: int, end: int) -> bool:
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
