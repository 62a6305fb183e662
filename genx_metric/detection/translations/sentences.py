"""Rows as sentences, and which of those may be in another language than English.

English must cost next to nothing, so the kernel leaves a sentence as soon as it has read a few
English words. It errs towards foreign, and CLD2 has the last word. Code, maths and names are
neither, since only a lower-case word between spaces or one with a foreign letter counts.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers, Mask
from genx_metric.detection.translations.dictionary import english_words
from genx_metric.kernels.hash_table import Hashes, HashTable, number_of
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
    inlined,
    low_bits,
    mix,
    put,
)
from genx_metric.kernels.texts import Texts

_NEWLINE, _SPACE, _BANG, _COMMA, _STOP, _COLON, _QUERY, _LOWER_A = b"\n !,.:?a"
_LOWER_CASE = 0x2020202020202020
_FOREIGN, _ENGLISH = 1, 2
_SURE_WORDS = 3
_LONGEST = 400
"""Bytes without any mark of punctuation, after which a sentence ends at the next chance."""
_THAI_BYTES = 45
"""Thai ends a sentence with a space, but also sets numbers and names off with one."""
_CJK_STOP, _DANDA = (int.from_bytes(mark.encode(), "little") for mark in "。।")
_WIDE_BANG, _WIDE_QUERY, _WIDE_COLON, _WIDE_STOP = (
    int.from_bytes(mark.encode(), "little") for mark in "！？：．"
)
_GREEK_QUERY = int.from_bytes(b"\xce\x00;", "little")
"""A semicolon after a Greek letter."""
_ARABIC_QUERY, _THAI = (int.from_bytes(mark.encode()[:2], "little") for mark in "؟ก")


class Sentences(NamedTuple):
    """Ranges of bytes, which together cover their rows."""

    rows: Integers
    starts: Integers
    ends: Integers
    is_foreign: Mask
    is_english: Mask
    """Some are neither, such as a formula."""

    def only(self, kept: Mask | Integers) -> "Sentences":
        return Sentences._make(column[kept] for column in self)


def split(texts: Texts) -> Sentences:
    """Cut at line breaks and after the marks that end a sentence or a label.

    >>> found = split(Texts.of(["Solve this for me: Wie viele Eier sind es? x = f(y)"]))
    >>> found.starts.tolist(), found.is_foreign.tolist()
    ([0, 19, 43], [False, True, False])
    """
    offsets = texts.offsets
    ends = np.empty((offsets.item(-1) - offsets.item(0)) // 2 + len(offsets), np.int64)
    ends = ends[: _split(texts.data, offsets, _english(), ends)]
    kinds, ends = ends & 3, ends >> 2
    starts = np.append(offsets[0], ends)[:-1]
    rows = offsets.searchsorted(starts, "right") - 1
    return Sentences(rows, starts, ends, kinds == _FOREIGN, kinds == _ENGLISH)


@cache
def _english() -> HashTable:
    words = Texts.of(english_words())
    keys: Hashes = np.empty(len(words), np.uint64)
    _word_keys(words.data, words.offsets, keys)
    return HashTable.of(np.unique(keys))


@inlined
def _key(data: Bytes, start: int, end: int) -> int:
    """Of a word's first eight letters, in any case."""
    return mix(1, (eight_bytes(data, start) | _LOWER_CASE) & low_bits(8 * (end - start))) | 1


@flat_kernel
def _word_keys(data: Bytes, offsets: Int64s, keys: Hashes) -> None:
    for word in range(len(keys)):
        put(keys, word, _key(data, get(offsets, word), get(offsets, word + 1)))


@inlined
def _foreign_bytes(data: Bytes, at: int) -> int:
    """The first bytes of letters outside ASCII. Signs, punctuation and emoji start with others."""
    return between(data, at, 0xC3, 0xE1) | between(data, at, 0xE3, 0xED)


@inlined
def _marks(data: Bytes, at: int) -> int:
    stops = equal(data, at, _STOP) | equal(data, at, _QUERY) | equal(data, at, _BANG)
    stops = (stops | equal(data, at, _COLON)) & between(data, at + 1, 0, _SPACE)
    return stops | equal(data, at, _NEWLINE)


@inlined
def _mark_length(data: Bytes, at: int) -> int:
    """Of a mark that ends a sentence, or 0."""
    byte = get(data, at)
    if byte < 0x80:
        is_stop = (byte == _STOP) | (byte == _QUERY) | (byte == _BANG) | (byte == _COLON)
        after = get(data, at + 1)
        return int((byte == _NEWLINE) | is_stop & ((after <= _SPACE) | (after >= 0xE0)))
    three = eight_bytes(data, at) & 0xFFFFFF
    is_wide = (three == _WIDE_BANG) | (three == _WIDE_QUERY) | (three == _WIDE_COLON)
    if is_wide | (three == _WIDE_STOP) | (three == _CJK_STOP) | (three == _DANDA):
        return 3
    return 2 * int(three & 0xFFFF == _ARABIC_QUERY)


@inlined
def _word_end(data: Bytes, at: int, end: int) -> int:
    """Of Latin letters, which may have accents, and of other letters of two bytes."""
    letters = between(data, at, 0x41, 0x5A) | between(data, at, 0x61, 0x7A)
    leads = between(data, at, 0xC3, 0xD7)
    return min(end, at + first_bit(~(letters | leads | leads << 1)))


@inlined
def _evidence(data: Bytes, start: int, at: int, last: int, end: int, english: HashTable) -> int:
    """For a word of a sentence: 1 if it is English, -1 if it is foreign, and else 0."""
    if _foreign_bytes(data, at) & low_bits(last - at):
        is_name = (at > start) & (get(data, at) < _LOWER_A)
        return -1 if last - at > 2 and not is_name else 0
    if last - at < 2 or (at > start and get(data, at) < _LOWER_A):
        return 0
    if number_of(english, _key(data, at, last)) >= 0:
        return 1
    if at > start and get(data, at - 1) != _SPACE:
        return 0
    after = get(data, last)
    is_word = (after == _SPACE) | (after == _COMMA) | (last + 1 >= end)
    return -1 if is_word | (_mark_length(data, last) > 0) else 0


@inlined
def _is_break(data: Bytes, start: int, at: int) -> bool:
    """Whether a sentence ends before a character, though no mark says so."""
    if get(data, at) != _SPACE:
        return (at - start >= 2 * _LONGEST) & (get(data, at) & 0xC0 != 0x80)
    if at - start >= 3 and eight_bytes(data, at - 3) & 0xFF00FE == _GREEK_QUERY:
        return True
    if at - start < _THAI_BYTES:
        return False
    is_thai = eight_bytes(data, at - 3) & 0xFEFF == _THAI
    return (at - start >= _LONGEST) | is_thai & (between(data, at + 1, 0x30, 0x39) & 1 == 0)


@inlined
def _sentence(data: Bytes, start: int, end: int, english: HashTable) -> tuple[int, int]:
    """Where the sentence from `start` ends, and its kind. A question needs one word less."""
    at, known, unknown = start, 0, 0
    while at < end:
        last, length = _word_end(data, at, end), _mark_length(data, at)
        if length > 0 or _is_break(data, start, at):
            at += length
            break
        if last > at:
            evidence = _evidence(data, start, at, last, end, english)
            at, known, unknown = last, known + (evidence > 0), unknown + (evidence < 0)
        else:
            at, unknown = at + 1, unknown + (_foreign_bytes(data, at) & 1)
        skipped = BLOCK if known >= _SURE_WORDS + 2 * unknown else 0
        while skipped == BLOCK and at < end:
            skipped = first_bit(_marks(data, at) | _foreign_bytes(data, at))
            at += skipped
    least = _SURE_WORDS - (get(data, min(at, end) - 1) == _QUERY)
    while at < end and get(data, at) <= _SPACE:
        at += 1
    if unknown > known:
        return min(at, end), _FOREIGN if unknown >= least else 0
    return min(at, end), _ENGLISH if known >= _SURE_WORDS + 2 * unknown else 0


@flat_kernel
def _split(data: Bytes, offsets: Int64s, english: HashTable, ends: Int64s) -> int:
    """Write each sentence's end, with its kind in two bits below. Give their number."""
    count = 0
    for row in range(len(offsets) - 1):
        at, end = get(offsets, row), get(offsets, row + 1)
        while at < end:
            at, kind = _sentence(data, at, end, english)
            put(ends, count, at << 2 | kind)
            count += 1
    return count
