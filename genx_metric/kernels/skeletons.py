"""Windows of code's tokens that renaming leaves alone, from a lexer that is fast and rough.

They only shortlist documents, which the real lexer then reads. Comments and docstrings are dropped,
a string is one token, and a name stands for how far back it was last used.
"""

import keyword
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.kernels.hash_table import Hashes
from genx_metric.kernels.native import Int64s, helper, kernel
from genx_metric.kernels.texts import Texts

_WINDOW = 7
_NAME_REACH = 6
_LEAST_SIGNS = 2
"""A window with fewer operators and keywords could be prose."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_KEPT_WORDS = (
    "function var let const new this null true false switch case catch throw do int void char "
    "float double long static public private struct len range print sorted sum enumerate zip "
    "select where join group order by having on insert into values update set count distinct"
)
_OTHER, _NAME, _SIGN, _QUOTE = range(4)
_KINDS = np.zeros(256, np.uint8)
_KINDS[33:127] = _SIGN
_KINDS[[code for code in range(256) if code > 127 or chr(code).isalnum() or chr(code) in "_$"]] = (
    _NAME
)
_KINDS[list(b"\"'")] = _QUOTE
_KINDS[list(b"();\\`")] = _OTHER  # Formatters add and drop these.
_NEWLINE, _HASH, _SLASH, _STAR, _DOT, _DASH = b"\n#/*.-"


class Skeletons(NamedTuple):
    """The windows of several rows, laid end to end."""

    hashes: Hashes
    offsets: Int64s
    ends: Int64s
    """The byte of the texts' `data` at which each window ends."""


def skeletons(texts: Texts) -> Skeletons:
    """The windows of each text that could be code."""
    hashes, ends = np.empty(len(texts.data), np.uint64), np.empty(len(texts.data), np.int64)
    offsets = np.zeros(len(texts) + 1, np.int64)
    _lex(texts.data, texts.offsets, _KINDS, _KEPT, hashes, ends, offsets)
    return Skeletons(hashes[: offsets[-1]], offsets, ends[: offsets[-1]])


def _name_hash(name: str) -> int:
    value = 0
    for byte in name.encode():
        value = (value + (byte | 32)) * int(_MULTIPLIER) % 2**64
    return value


def _kept_table() -> Integers:
    """Keywords' hashes by their first bits. One that lost its slot would only count as a name."""
    hashes = np.unique(np.array([*map(_name_hash, [*keyword.kwlist, *_KEPT_WORDS.split()])], "u8"))
    table = np.zeros(2**14, np.uint64)
    table[hashes >> np.uint64(50)] = hashes
    return table


_KEPT = _kept_table()


@helper
def _end_of(data: Integers, at: int, end: int, last: int, before: int, count: int) -> int:
    """Past the next `last` that follows `count` of `before`, or else the end."""
    seen = 0
    while at < end and not (data[at] == last and seen >= count):
        seen = seen + 1 if data[at] == before else 0
        at += 1
    return min(at + 1, end)


@helper
def _past_comment(data: Integers, at: int, end: int) -> int:
    """Where a comment or docstring that starts here ends; `at` if there is none."""
    own, after = data[at], data[at + 1] if at + 1 < end else 0
    if own == _HASH or (own == after and (own == _SLASH or (own == _DASH and data[at - 1] <= 32))):
        return _end_of(data, at, end, _NEWLINE, 0, 0)
    if own == _SLASH and after == _STAR:
        return _end_of(data, at + 2, end, _SLASH, _STAR, 1)
    if own in (34, 39) and own == after and at + 2 < end and data[at + 2] == own:
        return _end_of(data, at + 3, end, own, own, 2)
    return at


@kernel
def _lex(
    data: Integers,
    rows: Integers,
    kinds: Integers,
    kept: Integers,
    hashes: Integers,
    ends: Integers,
    offsets: Integers,
) -> None:
    tokens, names, count = np.zeros(8, np.uint64), np.zeros(8, np.uint64), 0
    for row in range(len(rows) - 1):
        at, end, number, signs, recent = rows[row], rows[row + 1], 0, 0, 0
        names[:] = 0
        while at < end:
            start, kind = at, kinds[data[at]]
            at = _past_comment(data, start, end) if kind > _NAME else start
            if at > start:
                continue
            token, name, at = np.uint64(data[start]), np.uint64(0), start + 1
            if kind == _OTHER:
                continue
            if kind == _QUOTE:
                while at < end and data[at] != data[start] and data[at] != _NEWLINE:
                    at += 1
                token, at = np.uint64(34), at + 1
            elif kind == _NAME:
                token, at = np.uint64(0), start
                while at < end and kinds[data[at]] == _NAME:
                    token, at = (token + np.uint64(data[at] | 32)) * _MULTIPLIER, at + 1
                is_attribute = start > rows[row] and data[start - 1] == _DOT
                is_number = 48 <= data[start] <= 57
                if not (is_attribute or is_number or kept[token >> np.uint64(50)] == token):
                    name, token = token, np.uint64(0)
                    for back in range(_NAME_REACH, 0, -1):
                        if names[(number - back) & 7] == name:
                            token = np.uint64(back)
            tokens[number & 7], names[number & 7], number = token, name, number + 1
            recent = recent << 1 & 255 | (name == 0)
            signs += (recent & 1) - (recent >> _WINDOW & 1)
            if number >= _WINDOW and signs >= _LEAST_SIGNS:
                window = np.uint64(1)
                for step in range(_WINDOW):
                    token = tokens[(number - _WINDOW + step) & 7]
                    # A use before the window's start must not count.
                    if np.uint64(step) < token <= np.uint64(_NAME_REACH):
                        token = np.uint64(0)
                    window = (window + token) * _MULTIPLIER
                    window ^= window >> np.uint64(29)
                hashes[count] = window & ~np.uint64(1) | np.uint64(2)
                ends[count], count = min(at, end), count + 1
        offsets[row + 1] = count
