"""`text.cleaning.mask` for UTF-8 in a kernel, as far as it changes a text's words.

That is special tokens, the numbers of list items, and the addresses of links. Emphasis and control
characters are no part of a word anyway.
"""

# ruff: noqa: SIM109 (Numba is slow to compile `in`.)

import numpy as np

from genx_metric.kernels.characters import (
    IS_DECIMAL,
    IS_MASKED,
    IS_SPACE,
    IS_WORDLIKE,
    Characters,
    character_at,
)
from genx_metric.kernels.native import (
    Bytes,
    eight_bytes,
    find_either,
    get,
    helper,
    padded,
    put,
    same_bytes,
)

_NAMED = "s /s pad unk bos eos mask sep cls start_of_turn end_of_turn"
_CAPITALS = "CLS SEP PAD UNK MASK INST /INST"
_NUMBERED = "<extra_id_"
_TOKENS = [_NUMBERED, *(f"<{n}>" for n in _NAMED.split()), *(f"[{n}]" for n in _CAPITALS.split())]
_TOKEN_BYTES = padded("".join(_TOKENS).encode())
_TOKEN_ENDS = np.cumsum([len(token) for token in _TOKENS])
_WIDE_BAR, _LOW_BLOCK, _BULLET = (int.from_bytes(c.encode(), "little") for c in "｜▁•")
_TAB, _LINE_FEED, _SPACE, _HASH, _OPEN, _CLOSE, _STAR, _PLUS, _HYPHEN, _STOP = b"\t\n #()*+-."
_LESS, _GREATER, _LEFT, _RIGHT, _BAR = b"<>[]|"


@helper
def mask_row(data: Bytes, start: int, end: int, characters: Characters) -> None:
    """Blank out in place what holds words that do not count."""
    first = at = find_either(data, start, end, _LESS, _LEFT)
    while at < end:
        stop = _token_end(data, at, characters)
        if stop <= end:
            _blank(data, at, stop)
        at = find_either(data, at + 1, end, _LESS, _LEFT)
    at = start
    while at < end:
        _blank(data, at, _line_marks_end(data, at, end, characters))
        at = find_either(data, at, end, _LINE_FEED, _LINE_FEED) + 1
    at = find_either(data, first, end, _LEFT, _LEFT)
    while at < end:
        _mask_link(data, at, end, characters)
        at = find_either(data, at + 1, end, _LEFT, _LEFT)


@helper
def _blank(data: Bytes, at: int, end: int) -> None:
    """Continuation bytes stay, so that the number of characters does."""
    while at < end:
        if get(data, at) & 0xC0 != 0x80:
            put(data, at, _SPACE)
        at += 1


@helper
def _after_bar(data: Bytes, at: int) -> int:
    """0 if there is no bar."""
    if get(data, at) == _BAR:
        return at + 1
    return at + 3 if eight_bytes(data, at) & 0xFFFFFF == _WIDE_BAR else 0


@helper
def _after_digits(data: Bytes, at: int, characters: Characters) -> int:
    """After at most three."""
    for _ in range(3):
        entry, after = character_at(data, at, characters)
        if not entry & IS_DECIMAL:
            break
        at = after
    return at


@helper
def _token_end(data: Bytes, start: int, characters: Characters) -> int:
    """Where the special token at `start` ends; `start` if there is none."""
    name = at = _after_bar(data, start + 1)
    if name and get(data, start) == _LESS:
        for _ in range(40):
            entry, after = character_at(data, at, characters)
            is_sign = get(data, at) == _HYPHEN or eight_bytes(data, at) & 0xFFFFFF == _LOW_BLOCK
            if not (entry & IS_WORDLIKE or is_sign):
                break
            at = after
        stop = _after_bar(data, at)
        return stop + 1 if at > name and stop and get(data, stop) == _GREATER else start
    at = 0
    for token in range(len(_TOKEN_ENDS)):
        length = get(_TOKEN_ENDS, token) - at
        if same_bytes(data, start, _TOKEN_BYTES, at, length):
            if token:
                return start + length
            stop = _after_digits(data, start + length, characters)
            return stop + 1 if stop > start + length and get(data, stop) == _GREATER else start
        at += length
    return start


@helper
def _after_blanks(data: Bytes, at: int, end: int, characters: Characters) -> tuple[int, int]:
    """Where a run of spaces and tabs ends, and how many it has."""
    count = 0
    while at < end:
        byte = get(data, at)
        entry, after = character_at(data, at, characters)
        if byte == _SPACE or byte == _TAB or entry & IS_MASKED:
            count += 1
        elif byte & 0xC0 != 0x80:
            break
        at = after
    return at, count


@helper
def _line_marks_end(data: Bytes, start: int, end: int, characters: Characters) -> int:
    at, indent = _after_blanks(data, start, end, characters)
    found = start
    for _ in range(4 * (indent <= 16)):
        byte, stop = get(data, at), at + 1
        if byte == _HASH or byte == _GREATER:
            while stop < end and get(data, stop) == byte and (byte != _HASH or stop < at + 6):
                stop += 1
        elif eight_bytes(data, at) & 0xFFFFFF == _BULLET:
            stop += 2
        elif byte != _HYPHEN and byte != _STAR and byte != _PLUS:
            stop = _after_digits(data, at, characters)
            if stop == at or (get(data, stop) != _STOP and get(data, stop) != _CLOSE):
                break
            stop += 1
        at, blanks = _after_blanks(data, stop, end, characters)
        if not blanks:
            break
        found = at
    return found


@helper
def _mask_link(data: Bytes, start: int, end: int, characters: Characters) -> None:
    middle = find_either(data, start + 1, end, _LEFT, _RIGHT)
    if get(data, middle) != _RIGHT or get(data, middle + 1) != _OPEN:
        return
    length, at = 0, start + 1
    while at < middle:
        if get(data, at) == _LINE_FEED:
            return
        length, at = length + (get(data, at) & 0xC0 != 0x80), at + 1
    at = middle + 2
    for count in range(501 * (1 <= length <= 300)):
        entry, after = character_at(data, at, characters)
        if at >= end or get(data, at) == _OPEN or entry & (IS_SPACE | IS_MASKED):
            return
        if get(data, at) == _CLOSE:
            _blank(data, middle, at if count else middle)
            return
        at = after
