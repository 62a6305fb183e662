"""Texts as 64-bit hashes of their words, which are the words that an index has.

Two words fold alike exactly if their decomposed forms do, and those can be made a character at a
time. So a word's hash is that of the NFKD of `fold(word)`.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.kernels.characters import (
    CLASS_SHIFT,
    CODE,
    FLAG_BITS,
    FOLDS_TO_NOTHING,
    HAS_IOTA_SUBSCRIPT,
    IS_LAST,
    JOINS_ALONE,
    JOINS_WORD,
    STANDS_ALONE,
    STARTS_LETTER,
    STARTS_WITH_DIGIT,
    STARTS_WORD,
    Characters,
    character_at,
    put_utf8,
    starts_letter,
    with_characters,
)
from genx_metric.kernels.native import (
    BLOCK,
    PADDING,
    Bytes,
    Int32s,
    Int64s,
    between,
    eight_bytes,
    first_bit,
    flat_kernel,
    get,
    hash_bytes,
    inlined,
    low_bits,
    mix,
    put,
)
from genx_metric.kernels.texts import Texts
from genx_metric.scan.masking import mask_row
from genx_metric.text.cleaning import fold

Hashes = NDArray[np.uint64]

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


def hash_word(folded: str) -> int:
    return hash_words([folded]).item()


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
        mask_row(data, at, end, characters)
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
