"""Texts as 64-bit hashes of their words, which are the words that an index has.

Two words fold alike exactly if their decomposed forms do, and those can be made a character at a
time. So a word's hash is that of the NFKD of `fold(word)`.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.scan.batches import Texts
from genx_metric.scan.characters import (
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
from genx_metric.scan.masking import mask_row
from genx_metric.scan.native import (
    BLOCK,
    PADDING,
    Bytes,
    Int32s,
    Int64s,
    between,
    first_bit,
    flat_kernel,
    get,
    hash_bytes,
    helper,
    low_bits,
    put,
)
from genx_metric.text.cleaning import fold

Hashes = NDArray[np.uint64]

_LOWER_CASE = 0x2020202020202020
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
    most = (size + len(texts)) // 2 + 1
    masked, offsets = np.empty(size + 2 * PADDING, np.uint8), np.zeros(len(texts) + 1, np.int64)
    found = Words(
        np.empty(most, np.uint64),
        offsets,
        np.empty(most * stems, np.uint64),
        np.empty(most, np.int32),
        np.empty(most, np.int32),
    )
    scratch = np.empty(_FOLDED_CHARS, np.uint32), np.empty(4 * _FOLDED_CHARS + PADDING, np.uint8)

    def run(characters: Characters) -> int:
        masked[:size], masked[size:] = texts.data[:size], 0
        return _split(masked, texts.offsets, characters, found, *scratch)

    unhashed = with_characters(run)
    count = offsets.item(-1)
    hashes, stem_hashes, starts, ends = (array[:count] for array in (found[0], *found[2:]))
    if unhashed:
        left = np.flatnonzero(hashes == 0)
        folded = [fold(texts.between(starts.item(n), ends.item(n))) for n in left]
        hashes[left] = hash_words(folded)
        if stems:
            stem_hashes[left] = hash_words([_stem(word) for word in folded])
    return Words(hashes, offsets, stem_hashes, starts, ends)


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


@helper
def _word_hash(data: Bytes, start: int, end: int, case: int, is_number: int) -> int:
    return hash_bytes(data, start, end, case) & ~1 | 2 | is_number


@flat_kernel
def _hash_whole(data: Bytes, offsets: Int64s, hashes: Hashes) -> None:
    for n in range(len(hashes)):
        put(hashes, n, _word_hash(data, get(offsets, n), get(offsets, n + 1), 0, get(hashes, n)))


@flat_kernel
def _split(
    data: Bytes,
    offsets: Int64s,
    characters: Characters,
    found: Words,
    parts: NDArray[np.uint32],
    spelled: Bytes,
) -> int:
    """Fill `found`, and give the number of words whose hash is left to Python."""
    hashes, stems, starts, ends = found.hashes, found.stems, found.starts, found.ends
    count = unhashed = 0
    for row in range(len(offsets) - 1):
        at, end = get(offsets, row), get(offsets, row + 1)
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
                start, stop = at + first_bit(opening), at + first_bit(closing)
                is_number = (get(data, start) <= _NINE) + 0
                put(hashes, count, _word_hash(data, start, stop, _LOWER_CASE, is_number))
                put(starts, count, start)
                put(ends, count, stop)
                if len(stems):
                    length = stop - start
                    is_plural = (length >> 1 == 2) & (get(data, stop - 1) | 0x20 == _S)
                    length = _STEM_LETTERS if length > _STEM_LETTERS else length - is_plural
                    stop = stop if is_number else start + length
                    put(stems, count, _word_hash(data, start, stop, _LOWER_CASE, is_number))
                count, opening, closing = count + 1, opening & opening - 1, closing & closing - 1
            done = first_bit(opening)
            at += done if done < plain else plain
            if at < end and (plain < BLOCK or not done):
                while True:
                    at, added = _any_word(data, at, end, characters, found, count, parts, spelled)
                    unhashed += added and not get(hashes, count)
                    count += added
                    if at >= end or get(data, at) < 0x80:
                        break
        put(found.offsets, row + 1, count)
    return unhashed


@helper
def _any_word(
    data: Bytes,
    start: int,
    end: int,
    characters: Characters,
    found: Words,
    count: int,
    parts: NDArray[np.uint32],
    spelled: Bytes,
) -> tuple[int, int]:
    """Take a word of any script, or pass one other character. Gives its end, and 1 for a word."""
    entry, at = character_at(data, start, characters)
    if not entry & (STARTS_WORD | STANDS_ALONE):
        return at, 0
    joins, left = (JOINS_ALONE, _MARKS) if entry & STANDS_ALONE else (JOINS_WORD, _WORD_CHARS - 1)
    is_number, flags, length = (entry & STARTS_WITH_DIGIT != 0) + 0, 0, 0
    while True:
        flags |= entry
        source, part = entry >> FLAG_BITS, IS_LAST * (entry & FOLDS_TO_NOTHING != 0)
        while not part & IS_LAST:
            part, place = get(characters.folded, source), length
            # Canonical ordering: an insertion sort of the marks by their combining class.
            while place and 0 < part >> CLASS_SHIFT < get(parts, place - 1) >> CLASS_SHIFT:
                put(parts, place, get(parts, place - 1))
                place -= 1
            put(parts, place, part)
            source, length = source + 1, length + 1
        entry, after = character_at(data, at, characters)
        if at >= end or not left or not entry & joins:
            break
        at, left = after, left - 1
    size = letters = stem_size = has_marks = 0
    for place in range(length):
        part = get(parts, place)
        letters, has_marks = letters + (part & STARTS_LETTER != 0), has_marks | part >> CLASS_SHIFT
        size = put_utf8(spelled, size, part & CODE)
        if letters <= _STEM_LETTERS or is_number:
            stem_size = size
    is_hard = has_marks and flags & HAS_IOTA_SUBSCRIPT
    put(found.hashes, count, 0 if is_hard else _word_hash(spelled, 0, size, 0, is_number))
    put(found.starts, count, start)
    put(found.ends, count, at)
    if len(found.stems):
        stem_size -= letters >> 1 == 2 and not is_number and get(spelled, size - 1) == _S
        put(found.stems, count, _word_hash(spelled, 0, stem_size, 0, is_number))
    return at, 1
