"""Text as kernels see it: one buffer of UTF-8, and a table of what each character is.

The table is worked out from the rules in `genx_metric.text`. All of Unicode would take half a
minute, so a page of characters is looked up when a kernel first meets one of them: the kernel marks
the page as wanted, and runs again once it is filled.
"""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from genx_metric.inputs.nested import LETTER, UNSPACED
from genx_metric.kernels.native import Bytes, Int64s, get, inlined, padded, put
from genx_metric.text.cleaning import fold, mask
from genx_metric.text.tokens import word_spans

Result = TypeVar("Result")

_KNOWN = 1
STARTS_WORD = 1 << 1
STANDS_ALONE = 1 << 2
"""It is a word by itself, with its marks."""
JOINS_WORD = 1 << 3
JOINS_ALONE = 1 << 4
FOLDS_TO_NOTHING = 1 << 5
HAS_IOTA_SUBSCRIPT = 1 << 6
"""The one mark that folds to a letter, so that its place among other marks matters."""
STARTS_WITH_DIGIT = 1 << 7
IS_SPACE = 1 << 8
IS_MASKED = 1 << 9
IS_DECIMAL = 1 << 10
IS_WORDLIKE = 1 << 11
"""As `\\w` has it."""
IS_LETTER = 1 << 12
IS_UNSPACED = 1 << 13
FLAG_BITS = 16

CODE = 2**21 - 1
IS_LAST = 1 << 21
STARTS_LETTER = 1 << 22
"""It would not be composed with what stands before it."""
CLASS_SHIFT = 24

_CODES = 0x110000
_PAGE_BITS = 4
_IDEOGRAPHS = range(0x4E00, 0x9FA0)
"""They are all alike, and a Chinese text meets most of their pages."""
_IOTA_SUBSCRIPT = "\u0345"
_WORDLIKE = re.compile(r"\w")


@dataclass(frozen=True, slots=True)
class Texts:
    """Texts in one buffer, laid out as an Arrow `large_string` array is."""

    data: Bytes
    """UTF-8, in which a lone surrogate has three bytes. More bytes may follow the last text."""
    offsets: Int64s

    @staticmethod
    def of(texts: Iterable[str]) -> "Texts":
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int64, len(encoded) + 1)
        return Texts(padded(*encoded), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def text(self, row: int) -> str:
        return self.between(self.offsets.item(row), self.offsets.item(row + 1))

    def between(self, start: int, end: int) -> str:
        """The text of a range of bytes."""
        return str(self.data.data[start:end], "utf-8", "surrogatepass")


class Characters(NamedTuple):
    """The table of characters, as `with_characters` hands it to a kernel."""

    table: NDArray[np.int64]
    """For each code point: its flags, and above them where its folded form starts in `folded`."""
    folded: NDArray[np.uint32]
    """Decomposed code points, each with its flags and its canonical combining class."""
    wanted: Bytes


_table = np.zeros(_CODES, np.int64)
_folded = np.zeros(2**20, np.uint32)
_folded_count = 0
_filling = threading.Lock()


def with_characters(run: Callable[[Characters], Result]) -> Result:
    """Call a kernel until it has met no character that it does not know."""
    if not _table[127]:
        for page in range(128 >> _PAGE_BITS):
            _fill(page)
    while True:
        wanted = np.zeros(_CODES >> _PAGE_BITS, np.uint8)
        result = run(Characters(_table, _folded, wanted))
        if not wanted.any():
            return result
        for page in np.flatnonzero(wanted).tolist():
            _fill(page)


@inlined
def character_at(data: Bytes, at: int, characters: Characters) -> tuple[int, int]:
    """The table's entry for the UTF-8 at `at`, and where it ends. Stray bytes count as spaces."""
    first = get(data, at)
    if first < 0xC0:
        return get(characters.table, first if first < 0x80 else 0x20), at + 1
    end = at + 2 + (first >= 0xE0) + (first >= 0xF0)
    code = first & (0x7F >> (end - at))
    at += 1
    while at < end:
        code, at = code << 6 | get(data, at) & 0x3F, at + 1
    code = code if code < _CODES else 0xFFFD
    entry = get(characters.table, code)
    if not entry:
        put(characters.wanted, code >> _PAGE_BITS, 1)
    return entry, end


@inlined
def put_utf8(target: Bytes, at: int, code: int) -> int:
    """Write a code point, and give the position after it."""
    if code < 0x80:
        put(target, at, code)
        return at + 1
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    put(target, at, 0xFF80 >> more | code >> 6 * more)
    while more:
        at, more = at + 1, more - 1
        put(target, at, 0x80 | code >> 6 * more & 0x3F)
    return at + 1


def _fill(page: int) -> None:
    global _folded_count
    with _filling:
        if page << _PAGE_BITS in _IDEOGRAPHS and not _table[_IDEOGRAPHS[0]]:
            flags, [part] = _describe(chr(_IDEOGRAPHS[0]))
            numbers = np.arange(len(_IDEOGRAPHS))
            start, _folded_count = _folded_count, _folded_count + len(numbers)
            _folded[start:_folded_count] = part + numbers
            _table[_IDEOGRAPHS.start : _IDEOGRAPHS.stop] = flags | start + numbers << FLAG_BITS
        for code in range(page << _PAGE_BITS, page + 1 << _PAGE_BITS):
            if not _table[code]:
                flags, parts = _describe(chr(code))
                start, _folded_count = _folded_count, _folded_count + len(parts)
                _folded[start:_folded_count] = parts
                # Last, because other threads' kernels are reading the table.
                _table[code] = flags | start << FLAG_BITS


def _describe(character: str) -> tuple[int, list[int]]:
    flags = (
        _KNOWN
        | IS_SPACE * character.isspace()
        | IS_MASKED * (not character.isprintable() and mask(character) == " ")
        | IS_DECIMAL * character.isdecimal()
        | IS_WORDLIKE * bool(_WORDLIKE.match(character))
        | IS_LETTER * bool(LETTER.match(character))
        | IS_UNSPACED * bool(UNSPACED.match(character))
    )
    spans = word_spans(f"{character}a a{character} 字{character}")
    flags |= STARTS_WORD * ((0, 2) in spans) | STANDS_ALONE * ((0, 1) in spans)
    flags |= JOINS_WORD * ((3, 5) in spans) | JOINS_ALONE * ((6, 8) in spans)
    if not flags & (STARTS_WORD | STANDS_ALONE | JOINS_WORD | JOINS_ALONE):
        return flags, []
    folded = fold(character)
    flags |= STARTS_WITH_DIGIT * folded[:1].isdigit()
    flags |= HAS_IOTA_SUBSCRIPT * (_IOTA_SUBSCRIPT in unicodedata.normalize("NFKD", character))
    parts = [
        ord(part) | STARTS_LETTER * starts_letter(part) | unicodedata.combining(part) << CLASS_SHIFT
        for part in unicodedata.normalize("NFKD", folded)
    ]
    if not parts:
        return flags | FOLDS_TO_NOTHING, []
    parts[-1] |= IS_LAST
    return flags, parts


def starts_letter(part: str) -> bool:
    """Whether a decomposed character is no accent, and no vowel or final of a Hangul syllable."""
    return not (unicodedata.combining(part) or "\u1160" <= part <= "\u11ff")
