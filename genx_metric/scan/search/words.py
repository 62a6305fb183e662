"""Texts as 62-bit hashes of their words, which are the words that an index has.

These kernels repeat what `text.cleaning` and `text.tokens` do, so a change to either side needs the
same in the other. Two words fold alike exactly if their decomposed forms do, and those can be made
a character at a time. So a word's hash is that of the NFKD of `fold(word)`. Words outside ASCII
take several times as long as the others.
"""

# ruff: noqa: SIM109 (Numba is slow to compile `in`.)

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.kernels.hash_table import Hashes
from genx_metric.kernels.native import (
    BLOCK,
    PADDING,
    Bytes,
    Int32s,
    Int64s,
    between,
    eight_bytes,
    find_either,
    first_bit,
    flat_kernel,
    get,
    hash_bytes,
    helper,
    inlined,
    low_bits,
    mix,
    padded,
    put,
    same_bytes,
)
from genx_metric.kernels.texts import (
    CLASS_SHIFT,
    CODE,
    FLAG_BITS,
    FOLDS_TO_NOTHING,
    HAS_IOTA_SUBSCRIPT,
    IS_DECIMAL,
    IS_LAST,
    IS_MASKED,
    IS_SPACE,
    IS_WORDLIKE,
    JOINS_ALONE,
    JOINS_WORD,
    STANDS_ALONE,
    STARTS_LETTER,
    STARTS_WITH_DIGIT,
    STARTS_WORD,
    Characters,
    Texts,
    character_at,
    put_utf8,
    starts_letter,
    with_characters,
)
from genx_metric.text.cleaning import fold

_LOWER_CASE = 0x2020202020202020
_NOT_ASCII = ~0x7F7F7F7F7F7F7F7F
_LETTER_BIT = 0x40
_SHORT = 16
"""An ASCII word of up to so many bytes is hashed without a branch, as `hash_bytes` would."""
_FIRST_BYTES, _SECOND_BYTES = (
    np.array([2 ** (8 * min(8, max(0, n - skipped))) - 1 for n in range(_SHORT + 1)], np.uint64)
    for skipped in (0, 8)
)
_WORD_CHARS = 100
_MARKS = 8
_STEM_LETTERS = 5
_FOLDED_CHARS = 18 * _WORD_CHARS
"""No character decomposes into more than 18."""
_ZERO, _NINE, _UPPER_A, _UPPER_Z, _A, _S, _Z = b"09AZasz"

_NAMED = "s /s pad unk bos eos mask sep cls start_of_turn end_of_turn"
_CAPITALS = "CLS SEP PAD UNK MASK INST /INST"
_NUMBERED = "<extra_id_"
_TOKENS = [_NUMBERED, *(f"<{n}>" for n in _NAMED.split()), *(f"[{n}]" for n in _CAPITALS.split())]
_TOKEN_BYTES = padded("".join(_TOKENS).encode())
_TOKEN_ENDS = np.cumsum([len(token) for token in _TOKENS])
_WIDE_BAR, _LOW_BLOCK, _BULLET = (int.from_bytes(c.encode(), "little") for c in "｜▁•")
_TAB, _LINE_FEED, _SPACE, _HASH, _OPEN, _CLOSE, _STAR, _PLUS, _HYPHEN, _STOP = b"\t\n #()*+-."
_LESS, _GREATER, _LEFT, _RIGHT, _BAR = b"<>[]|"


class Words(NamedTuple):
    """The words of several texts, end to end.

    A hash is never 0, and its lowest bit says that the word starts with a digit. Index tables by
    its high bits.
    """

    hashes: Hashes
    offsets: Int64s
    """Where each text's words start, and where the last one's end."""
    stems: Hashes
    """Hashes of a number, or of the first five letters less the s that ends a word of 4 or 5.

    It is empty unless it was asked for."""
    starts: Int32s
    ends: Int32s
    """Each word's bytes in the texts' `data`."""


def split_words(texts: Texts, *, stems: bool = False) -> Words:
    """Hash the words that `folded_words(mask(text))` gives. It runs without the GIL.

    >>> words = split_words(Texts.of(["Große STRASSE", "1. <s>grosse straße"]))
    >>> words.offsets.tolist(), words.hashes[:2].tolist() == words.hashes[2:].tolist()
    ([0, 2, 4], True)
    """
    size = texts.offsets.item(-1)
    data, offsets = np.empty(size + 2 * PADDING, np.uint8), np.zeros(len(texts) + 1, np.int64)
    most = (size + len(texts)) // 2 + 1
    bounds = np.empty(most, np.int32), np.empty(most, np.int32)

    def find(characters: Characters) -> None:
        data[:size], data[size:] = texts.data[:size], 0
        _find_words(data, texts.offsets, characters, offsets, *bounds)

    with_characters(find)
    count = offsets.item(-1)
    starts, ends = bounds[0][:count], bounds[1][:count]
    hashes, stem_hashes = np.empty(count, np.uint64), np.empty(count * stems, np.uint64)
    words = Words(hashes, offsets, stem_hashes, starts, ends)
    scratch = np.empty(_FOLDED_CHARS, np.uint32), np.empty(4 * _FOLDED_CHARS + PADDING, np.uint8)
    unhashed = with_characters(lambda characters: _hash_words(data, characters, words, *scratch))
    if unhashed:
        left = np.flatnonzero(hashes == 0)
        folded = [fold(texts.between(starts.item(n), ends.item(n))) for n in left]
        hashes[left] = hash_words(folded)
        if stems:
            stem_hashes[left] = hash_words([_stem(word) for word in folded])
    return words


def hash_words(folded: Sequence[str]) -> Hashes:
    """The hashes that `split_words` gives to words that are already folded."""
    texts = Texts.of(unicodedata.normalize("NFKD", word) for word in folded)
    hashes = np.array([word[:1].isdigit() for word in folded], np.uint64)
    _hash_whole(texts.data, texts.offsets, hashes)
    return hashes


def _stem(folded: str) -> str:
    parts = unicodedata.normalize("NFKD", folded)
    starts = [at for at, part in enumerate(parts) if starts_letter(part)]
    if folded[:1].isdigit():
        return folded
    if len(starts) > _STEM_LETTERS:
        return parts[: starts[_STEM_LETTERS]]
    return parts.removesuffix("s") if len(starts) > 3 else parts


@inlined
def _marked(state: int, is_number: int) -> int:
    return state & ~1 | 2 | is_number


@flat_kernel
def _hash_whole(data: Bytes, offsets: Int64s, hashes: Hashes) -> None:
    for n in range(len(hashes)):
        put(
            hashes,
            n,
            _marked(hash_bytes(data, get(offsets, n), get(offsets, n + 1)), get(hashes, n)),
        )


@flat_kernel
def _find_words(
    data: Bytes, rows: Int64s, characters: Characters, offsets: Int64s, starts: Int32s, ends: Int32s
) -> None:
    count = 0
    for row in range(len(rows) - 1):
        at, end = get(rows, row), get(rows, row + 1)
        _mask_row(data, at, end, characters)
        while at < end:
            inside = low_bits(end - at)
            letters = between(data, at, _A, _Z) | between(data, at, _UPPER_A, _UPPER_Z)
            letters = (letters | between(data, at, _ZERO, _NINE)) & inside
            plain = first_bit(between(data, at, 0x80, 0xFF) & inside)
            opening = letters & ~(letters << 1)
            # A word that touches the block's end or another script may go on.
            closing = ~letters & letters << 1 & low_bits(plain)
            while closing:
                put(starts, count, at + first_bit(opening))
                put(ends, count, at + first_bit(closing))
                count, opening, closing = count + 1, opening & opening - 1, closing & closing - 1
            done = first_bit(opening)
            at += done if done < plain else plain
            is_other = plain < BLOCK or not done
            while is_other and at < end:
                put(starts, count, at)
                entry, at = character_at(data, at, characters)
                if entry & (STARTS_WORD | STANDS_ALONE):
                    joins = JOINS_ALONE if entry & STANDS_ALONE else JOINS_WORD
                    for _ in range(_MARKS if entry & STANDS_ALONE else _WORD_CHARS - 1):
                        entry, after = character_at(data, at, characters)
                        if at >= end or not entry & joins:
                            break
                        at = after
                    put(ends, count, at)
                    count += 1
                is_other = eight_bytes(data, at) & _NOT_ASCII != 0
        put(offsets, row + 1, count)


@flat_kernel
def _hash_words(
    data: Bytes, characters: Characters, words: Words, parts: NDArray[np.uint32], spelled: Bytes
) -> int:
    """Fill in the hashes, and give the number of words that are left to Python, with a 0."""
    hashes, _, stems, starts, ends = words
    for n in range(len(hashes)):
        start = get(starts, n)
        length = get(ends, n) - start
        length = length if length <= _SHORT else 0
        first = (eight_bytes(data, start) | _LOWER_CASE) & get(_FIRST_BYTES, length)
        second = (eight_bytes(data, start + 8) | _LOWER_CASE) & get(_SECOND_BYTES, length)
        is_plain = (length > 0) & ((first | second) & _NOT_ASCII == 0)
        put(
            hashes,
            n,
            _marked(mix(mix(0, first), second), (first & _LETTER_BIT == 0) + 0) * is_plain,
        )
    for n in range(len(stems)):
        start, end = get(starts, n), get(ends, n)
        length = end - start
        length -= (length >> 1 == 2) & (get(data, end - 1) | 0x20 == _S)
        length = length if length < _STEM_LETTERS else _STEM_LETTERS
        first = (eight_bytes(data, start) | _LOWER_CASE) & get(_FIRST_BYTES, length)
        put(stems, n, get(hashes, n) if get(hashes, n) & 1 else _marked(mix(mix(0, first), 0), 0))
    unhashed = 0
    for n in range(len(hashes)):
        if not get(hashes, n):
            whole, stem = _fold(data, get(starts, n), get(ends, n), characters, parts, spelled)
            put(hashes, n, whole)
            if len(stems):
                put(stems, n, stem)
            unhashed += not whole
    return unhashed


@inlined
def _fold(
    data: Bytes,
    at: int,
    end: int,
    characters: Characters,
    parts: NDArray[np.uint32],
    spelled: Bytes,
) -> tuple[int, int]:
    """The hashes of a word of any script and of its stem."""
    flags = length = is_number = 0
    while at < end:
        entry, at = character_at(data, at, characters)
        is_number, flags = is_number | (not flags and entry & STARTS_WITH_DIGIT != 0), flags | entry
        source = entry >> FLAG_BITS
        part = IS_LAST * (entry & FOLDS_TO_NOTHING != 0 or not entry)
        while not part & IS_LAST:
            part, place = get(characters.folded, source), length
            # Canonical ordering: an insertion sort of the marks by their combining class.
            while part >> CLASS_SHIFT and place:
                if get(parts, place - 1) >> CLASS_SHIFT <= part >> CLASS_SHIFT:
                    break
                put(parts, place, get(parts, place - 1))
                place -= 1
            put(parts, place, part)
            source, length = source + 1, length + 1
    size = letters = stem_size = has_marks = 0
    for place in range(length):
        part = get(parts, place)
        letters, has_marks = letters + (part & STARTS_LETTER != 0), has_marks | part >> CLASS_SHIFT
        size = put_utf8(spelled, size, part & CODE)
        if letters <= _STEM_LETTERS or is_number:
            stem_size = size
    if has_marks and flags & HAS_IOTA_SUBSCRIPT:
        return 0, 0
    stem_size -= letters >> 1 == 2 and not is_number and get(spelled, size - 1) == _S
    whole = _marked(hash_bytes(spelled, 0, size), is_number)
    return whole, whole if stem_size == size else _marked(hash_bytes(spelled, 0, stem_size), 0)


@helper
def _mask_row(data: Bytes, start: int, end: int, characters: Characters) -> None:
    """Blank out special tokens, the numbers of list items and the addresses of links, in place.

    That is `text.cleaning.mask`, as far as it changes a text's words. Emphasis and control
    characters are no part of a word anyway.
    """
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
