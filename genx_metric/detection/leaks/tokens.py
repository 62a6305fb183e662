"""Texts as the tokens that the leak matcher compares: words, numbers and the signs of maths.

Unlike an index's words, these do not depend on notation: `$\\omega^{4} \\neq 1$` is "ω⁴ ≠ 1", and
"twelve" is 12. Case, accents, other punctuation and `[asy]` drawing code are dropped.
"""

# ruff: noqa: SIM109 (Numba is slow to compile `in`.)

import threading
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.inputs.nested import UNSPACED
from genx_metric.kernels.hash_table import Hashes, HashTable, number_of
from genx_metric.kernels.native import (
    Bytes,
    Int32s,
    Int64s,
    between,
    eight_bytes,
    equal,
    find_either,
    first_bit,
    flat_kernel,
    get,
    helper,
    inlined,
    low_bits,
    mix,
    put,
)
from genx_metric.kernels.texts import (
    CODE,
    FLAG_BITS,
    FOLDS_TO_NOTHING,
    IS_DECIMAL,
    IS_LAST,
    JOINS_ALONE,
    JOINS_WORD,
    STANDS_ALONE,
    STARTS_WITH_DIGIT,
    STARTS_WORD,
    Characters,
    Texts,
    character_at,
    with_characters,
)
from genx_metric.text.words import ORDINARY_WORDS

WORD, NAME, LETTER, NUMBER, SIGN, CHARACTER = range(6)
"""A name has a capital inside a sentence, a letter stands alone, and a character is of a script
without spaces."""
COMMA, CLAUSE, SENTENCE, LINE, PARAGRAPH = range(1, 6)
"""What stands before a token. A text starts with a paragraph."""

_LONGEST = 64
_REMEMBERED, _LONGEST_SEEN = 2**15, 16
_STEP = 44
"""Of 64 bytes that are looked at, a word that starts in so many is seen with what follows it."""
_STEM_LETTERS, _FOREIGN_STEM_LETTERS = 6, 5
_ORDINARY, _DROPPED = 8, 16
_OTHER, _LATIN, _DIGIT, _GREEK, _SCRIPT_DIGIT, _SUBSCRIPT, _ALONE = range(7)
"""Classes of characters. A token ends where the class changes, as in "2x" and "πr²"."""
_ASY, _ASY_END = (int.from_bytes(mark, "little") for mark in (b"[asy]", b"[/asy]"))
_NEWLINE, _SPACE, _BANG, _PERCENT, _OPEN, _STAR, _PLUS, _COMMA, _HYPHEN = b"\n !%(*+,-"
_STOP, _ZERO, _LESS, _EQUALS, _GREATER, _BRACKET, _BACKSLASH = b".0<=>[\\"
_A, _D, _E, _G, _I, _L, _N, _S, _T, _Y, _Z = b"adegilnstyz"
_LOWER_CASE = int.from_bytes(b" " * 8, "little")
_UNEQUAL, _AT_MOST, _AT_LEAST, _FRACTION_SLASH = map(ord, "≠≤≥⁄")


def _by_code(groups: dict[int, str]) -> Bytes:
    table = np.zeros(2**16, np.uint8)
    for value, characters in groups.items():
        table[[*map(ord, characters)]] = value
    return table


_ASCII_LETTERS = "".join(filter(str.isalpha, map(chr, range(128))))
_LETTERS = "bcdefghjklmnopqruvwxyz"
"""Alone, the others are English words, or the ends of such as "it's"."""
_CLASSES = _by_code({_LATIN: _ASCII_LETTERS, _DIGIT: "0123456789"})[:256].copy()
_BRACKETS = _by_code({1: "()[]{}"})[:256].copy()
_IS_NO_TOKEN = _by_code({1: "\t\r\n,.:;?'\"`_#$&/@^|~\\"})[:256].copy()
_BREAKS = _by_code({COMMA: ',"()[]“”，、（）「」—', CLAUSE: ":;|：；", SENTENCE: ".!?。！？।؟…"})


def _pause_table() -> Bytes:
    """The break after a byte: by that byte, whether a word follows it, and the break before."""
    table = np.tile(
        np.maximum.outer(_BREAKS[:256], np.arange(8, dtype=np.uint8))[:, None], (1, 2, 1)
    )
    table[_BREAKS[:256] == SENTENCE, 1] = np.arange(8)
    table[_NEWLINE] = np.where(np.arange(8) >= LINE, PARAGRAPH, LINE)
    table[_CLASSES != _OTHER] = 0
    return table.ravel()


_PAUSES = _pause_table()
_LOW_BYTES, _HIGH_BYTES = (
    np.array([256 ** min(8, max(0, size - skipped)) - 1 for size in range(65)], np.uint64)
    for skipped in (0, 8)
)


# Spellings that mean the same: LaTeX and Unicode maths, and numbers in words.
_SIGNS = {
    "*": r"\times \cdot \ast × · ⋅ ∗",
    "-": "− ⁻ ₋",
    "+": "⁺ ₊ ＋",
    "=": "＝",
    "<": r"\lt ＜",
    ">": r"\gt ＞",
    "≠": r"\ne \neq",
    "≤": r"\le \leq \leqslant ⩽",
    "≥": r"\ge \geq \geqslant ⩾",
    "±": r"\pm",
    "≈": r"\approx",
    "≡": r"\equiv",
    "√": r"\sqrt sqrt",
    "∞": r"\infty",
    "∑": r"\sum",
    "∏": r"\prod",
    "∫": r"\int",
    "∂": r"\partial",
    "∈": r"\in",
    "∪": r"\cup",
    "∩": r"\cap",
    "⊂": r"\subset \subseteq ⊆",
    "→": r"\to \rightarrow",
    "⊥": r"\perp",
    "∥": r"\parallel",
    "⌊": r"\lfloor",
    "⌈": r"\lceil",
}
_WORDS = {
    "angle": "∠",
    "triangle": r"△ \bigtriangleup",
    "degrees": r"° \circ",
    "percent": "% ％",
    "mod": r"\pmod \bmod modulo",
    "phi": r"\varphi",
    "epsilon": r"\varepsilon",
    "lambda": "λ",
}
_LAYOUT = (
    "frac dfrac tfrac cfrac div over left right big bigg text textbf textit textrm textnormal emph "
    "mbox mathrm mathbf mathit mathbb mathcal operatorname displaystyle limits quad qquad dots "
    "ldots cdots dotsb dotsm dotsc overline underline overrightarrow vec boxed begin end hline "
    "rfloor rceil mid vert lvert rvert langle rangle"
)
"""Commands that plain text would write with punctuation, or not at all."""
_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SIGNS = tuple(_SIGNS)

_thread = threading.local()


class Tokens(NamedTuple):
    """The tokens of several texts, end to end."""

    words: Hashes
    stems: Hashes
    """Hashes of the first six letters, less an English ending. Other scripts keep five."""
    kinds: Bytes
    is_content: NDArray[np.bool_]
    """False for a function word, a letter or a sign."""
    breaks: Bytes
    starts: Int32s
    ends: Int32s
    """Each token's bytes in the texts' `data`."""
    offsets: Int64s
    """Where each text's tokens start, and where the last one's end."""


class _Spellings(NamedTuple):
    table: HashTable
    words: Hashes
    stems: Hashes
    kinds: Bytes
    """With `_ORDINARY` added for a function word, which is its own spelling."""


def tokenize(texts: Texts) -> Tokens:
    r"""It runs without the GIL.

    >>> found = tokenize(Texts.of([r"Is $\omega^{4} \neq 1,000$?", "is ω⁴ ≠ 1000"]))
    >>> found.offsets.tolist(), found.words[:5].tolist() == found.words[5:].tolist()
    ([0, 5, 10], True)
    """
    if not hasattr(_thread, "words"):
        _thread.words = np.zeros(4 * _REMEMBERED, np.int64)
    return _tokenize(texts, _spellings(), _thread.words)


def stems_of(words: str) -> Hashes:
    return tokenize(Texts.of([words])).stems


def _tokenize(texts: Texts, known: _Spellings, seen: Int64s) -> Tokens:
    most = texts.offsets.item(-1) - texts.offsets.item(0) + 1
    types = np.uint64, np.uint64, np.uint8, np.bool_, np.uint8, np.int32, np.int32
    offsets = np.zeros(len(texts) + 1, np.int64)
    tokens = Tokens._make([*(np.empty(most, kind) for kind in types), offsets])
    data = texts.data if texts.data.flags.writeable else texts.data.copy()
    codes = np.zeros(2 * _LONGEST, np.uint32)
    with_characters(lambda table: _split(data, texts.offsets, table, known, seen, codes, tokens))
    return Tokens._make([*(array[: offsets[-1]] for array in tokens[:-1]), offsets])


@cache
def _spellings() -> _Spellings:
    def hashed(words: list[str]) -> Hashes:
        codes = (np.array([*map(ord, word)], np.uint32) for word in words)
        return np.array([_hash_codes(own, len(own)) for own in codes], np.int64).view(np.uint64)

    def kind(token: str) -> int:
        if token in SIGNS or token.isdigit():
            return SIGN if token in SIGNS else NUMBER
        is_character = UNSPACED.match(token) is not None
        return (CHARACTER if is_character else WORD) + _ORDINARY * (token in ordinary)

    ordinary = [word for word in sorted(ORDINARY_WORDS) if len(word) > 1 or word not in _LETTERS]
    known = {word: word for word in ordinary} | _notation()
    nothing = np.zeros(0, np.uint64)
    none = _Spellings(HashTable.of(nothing), nothing, nothing, np.zeros(0, np.uint8))
    spelt = Texts.of(word if word.isalnum() else "x" for word in known.values())
    plain = _tokenize(spelt, none, np.zeros(4 * _REMEMBERED, np.int64))
    words = hashed([*known.values()])
    kinds = np.array([kind(token) if token else _DROPPED for token in known.values()], np.uint8)
    stems = np.where(kinds == SIGN, words, plain.stems)
    return _Spellings(HashTable.of(hashed([*known])), words, stems, kinds)


def _notation() -> dict[str, str]:
    """Each spelling with the token that it is read as, which is "" if it is dropped.

    >>> [_notation()[spelling] for spelling in ("ω", "\\\\neq", "twelve", "\\\\frac")]
    ['omega', '≠', '12', '']
    """
    greek = {c: unicodedata.name(c).split()[-1].lower() for c in map(chr, range(0x3B1, 0x3CA))}
    del greek["ς"]
    listed = {own: token for token, some in (_SIGNS | _WORDS).items() for own in some.split()}
    return {
        **greek,
        **{sign: sign for sign in SIGNS},
        **listed,
        **{f"\\{command}": "" for command in _LAYOUT.split()},
        **{word: str(value) for value, word in enumerate(_NUMBERS.split())},
        **{word: str(10 * value) for value, word in enumerate(_TENS.split(), 2)},
    }


@inlined
def _hash(codes: NDArray[np.uint32], start: int, end: int) -> int:
    state = 0
    for at in range(start, end):
        state = state * 1_000_003 + get(codes, at)
    return mix(mix(0, state), end - start) | 1


@flat_kernel
def _hash_codes(codes: NDArray[np.uint32], count: int) -> int:
    return _hash(codes, 0, count)


@flat_kernel
def _split(
    data: Bytes,
    rows: Int64s,
    characters: Characters,
    known: _Spellings,
    seen: Int64s,
    codes: NDArray[np.uint32],
    tokens: Tokens,
) -> None:
    """`codes` holds a token's folded code points from 1 on, and a backslash before them.

    `seen` is a direct-mapped cache with a word's key, hash, stem and kind. That kind is a name if
    a capital can make it one.
    """
    count = 0
    put(codes, 0, _BACKSLASH)
    for row in range(len(rows) - 1):
        first = at = get(rows, row)
        end, pause, has_asy_end = get(rows, row + 1), PARAGRAPH, True
        while at < end:
            at, count, pause, key = _put_seen(data, first, at, end, seen, tokens, count, pause)
            if at >= end:
                break
            start, byte = at, get(data, at)
            group, after = _class_at(data, at, characters)
            if group == _OTHER:
                if byte == _BRACKET and has_asy_end and eight_bytes(data, at) & 2**40 - 1 == _ASY:
                    after = _asy_end(data, at, end)
                    has_asy_end = after > at + 1
                code, at = _symbol(data, start, after, first, end)
                pause = _pause(data, start, at, pause)
                if not code:
                    continue
                put(codes, 1, code)
                length, kind = 2, SIGN if get(_BRACKETS, byte) else _DROPPED
            else:
                # "B12" is one word, and "2x3" and "\le5" are none.
                before = get(data, at - 1) if at > first else _SPACE
                is_factor = get(_CLASSES, before) and get(_CLASSES, get(data, after)) != _LATIN
                takes_digits = byte < 0x80 and before != _BACKSLASH and not is_factor
                length, at = _fold_run(data, at, end, group, takes_digits, characters, codes)
                kind = _kind(group, byte, length, pause, codes)
                if length > 3 and get(codes, 2) == _FRACTION_SLASH:  # "½" is 1 and 2.
                    word = _hash(codes, 1, 2)
                    _put_token(tokens, count, (word, word, NUMBER, pause, start, at))
                    put(codes, 1, get(codes, 3))
                    count, pause, length = count + 1, 0, 2
            word = _hash(codes, 1, length)
            spelling = number_of(known.table, word)
            if start > first and get(data, start - 1) == _BACKSLASH and group == _LATIN:
                command = number_of(known.table, _hash(codes, 0, length))
                spelling = command if command >= 0 else spelling
            stem = word
            if spelling >= 0:
                word, stem = get(known.words, spelling), get(known.stems, spelling)
                kind = get(known.kinds, spelling)
            elif kind <= NAME and length > 4:
                stem = _hash(codes, 1, _stem_end(codes, length))
            if key and kind != _DROPPED and not get(_CLASSES, get(data, at)):
                slot = _slot_of(key)
                seen[slot], seen[slot + 1], seen[slot + 2] = key, word, stem
                seen[slot + 3] = NAME if kind <= NAME and spelling < 0 and length > 2 else kind
            if kind != _DROPPED:
                _put_token(tokens, count, (word, stem, kind, pause, start, at))
                count, pause = count + 1, 0
        put(tokens.offsets, row + 1, count)


@inlined
def _put_seen(
    data: Bytes, first: int, at: int, end: int, seen: Int64s, tokens: Tokens, count: int, pause: int
) -> tuple[int, int, int, int]:
    """Put short words of ASCII that have been `seen`, and pass plain punctuation, without a branch.

    It stops at anything else, with the key of a word that would be the same token anywhere, or 0.
    """
    while at < end:
        inside = low_bits(end - at)
        letters = (between(data, at, _A, _Z) | between(data, at, _A - 32, _Z - 32)) & inside
        digits = between(data, at, _ZERO, _ZERO + 9)
        words, before = letters | digits, get(data, at - 1) if at > first else _SPACE
        follows_word = words << 1 | (get(_CLASSES, before) != _OTHER)
        brackets = between(data, at, _OPEN, _OPEN + 1) & (follows_word | (words & inside) >> 1)
        no_signs = brackets | equal(data, at, _HYPHEN) & letters >> 1 & letters >> 2
        points = (equal(data, at, _STOP) | equal(data, at, _COMMA)) & digits >> 1
        goes_on = between(data, at, 0x80, 0xFF) | points
        commands = equal(data, at, _BACKSLASH) << 1 | (before == _BACKSLASH)
        runs_on = (commands | follows_word) & words
        events = (words & ~(words << 1) | ~(words | equal(data, at, _SPACE))) & inside
        events &= low_bits(_STEP)
        stop = at + _STEP
        while events:
            shift = first_bit(events)
            start, size, events = at + shift, first_bit(~(words >> shift)), events & events - 1
            low = (eight_bytes(data, start) | _LOWER_CASE) & get(_LOW_BYTES, size)
            high = (eight_bytes(data, start + 8) | _LOWER_CASE) & get(_HIGH_BYTES, size)
            key, byte = mix(mix(0, low), high), get(data, start)
            is_plain = (size <= _LONGEST_SEEN) & (start + size <= end)
            is_plain &= (runs_on >> shift | goes_on >> (shift + size & 63)) & 1 == 0
            slot, is_word = _slot_of(key), size > 0
            is_seen = is_word & is_plain & (get(seen, slot) == key)
            if not (is_seen | (get(_IS_NO_TOKEN, byte) | no_signs >> shift) & 1):
                return start, count, pause, key * (is_word & is_plain)
            kind, word, stem = get(seen, slot + 3), get(seen, slot + 1), get(seen, slot + 2)
            kind -= (kind == NAME) & ((byte >= _A) | (pause >= CLAUSE))
            _put_token(tokens, count, (word, stem, kind, pause, start, start + size))
            own = get(_PAUSES, 16 * byte + 8 * (words >> shift + 1 & 1) + pause)
            count, pause, stop = count + is_word, own, max(stop, start + size)
        at = stop
    return at, count, pause, 0


@inlined
def _slot_of(key: int) -> int:
    return 4 * (key >> 40 & _REMEMBERED - 1)


@inlined
def _put_token(tokens: Tokens, at: int, token: tuple[int, int, int, int, int, int]) -> None:
    word, stem, kind, pause, start, end = token
    put(tokens.words, at, word)
    put(tokens.stems, at, stem)
    put(tokens.kinds, at, kind & ~_ORDINARY)
    put(tokens.is_content, at, kind < _ORDINARY and kind != LETTER and kind != SIGN)
    put(tokens.breaks, at, pause)
    put(tokens.starts, at, start)
    put(tokens.ends, at, end)


@inlined
def _class_at(data: Bytes, at: int, characters: Characters) -> tuple[int, int]:
    byte = get(data, at)
    if byte < 0x80:
        return get(_CLASSES, byte), at + 1
    entry, after = character_at(data, at, characters)
    if entry & STANDS_ALONE:
        return _ALONE, after
    if not entry & STARTS_WORD:
        return _OTHER, after
    if entry & STARTS_WITH_DIGIT:
        is_subscript = get(data, at + 1) == 0x82
        return _DIGIT if entry & IS_DECIMAL else _SCRIPT_DIGIT + is_subscript, after
    return _GREEK if byte >> 1 == 0xCE >> 1 else _LATIN, after


@inlined
def _fold_run(
    data: Bytes,
    at: int,
    end: int,
    group: int,
    takes_digits: bool,
    characters: Characters,
    codes: NDArray[np.uint32],
) -> tuple[int, int]:
    """Fill `codes` with a token. Give where it ends there, and in `data`."""
    start, length, point = at, 1, 0
    while at < end and length < _LONGEST:
        byte = get(data, at)
        if byte < 0x80:
            own = get(_CLASSES, byte)
            if own == group or (takes_digits and own == _DIGIT):
                put(codes, length, byte | 0x20)
                length += 1
            elif group != _DIGIT or point or not _joins_digits(data, at, end):
                break
            elif byte == _STOP:
                put(codes, length, byte)
                length, point = length + 1, length
            at += 1
            continue
        own, after = _class_at(data, at, characters)
        entry = character_at(data, at, characters)[0]
        is_mark = own == _OTHER and entry & (JOINS_ALONE if group == _ALONE else JOINS_WORD) != 0
        if at > start and not is_mark and (own != group or group == _ALONE):
            break
        source, part, at = entry >> FLAG_BITS, IS_LAST * (entry & FOLDS_TO_NOTHING != 0), after
        while not part & IS_LAST:
            part, source = get(characters.folded, source), source + 1
            put(codes, length, part & CODE)
            length += not 0x300 <= part & CODE < 0x370
    while point and length > point and get(codes, length - 1) <= _ZERO:
        length -= 1
    return length, at


@helper
def _joins_digits(data: Bytes, at: int, end: int) -> bool:
    """Whether a decimal point or the comma before three more digits stands here."""
    digits = 0
    while digits < 4 and at + digits + 1 < end:
        if get(_CLASSES, get(data, at + digits + 1)) != _DIGIT:
            break
        digits += 1
    return digits > 0 if get(data, at) == _STOP else digits == 3 and get(data, at) == _COMMA


@inlined
def _kind(group: int, byte: int, length: int, pause: int, codes: NDArray[np.uint32]) -> int:
    if group == _DIGIT or _SCRIPT_DIGIT <= group <= _SUBSCRIPT:
        return NUMBER
    if group == _ALONE:
        return CHARACTER
    if length == 2 and byte < 0x80:
        code = get(codes, 1)
        return LETTER if code != _A and code != _I and code != _S and code != _T else WORD
    return NAME if byte < _A and pause < CLAUSE else WORD


@inlined
def _stem_end(codes: NDArray[np.uint32], end: int) -> int:
    """For a word of four letters or more."""
    if get(codes, 1) >= 0x80:
        return min(end, 1 + _FOREIGN_STEM_LETTERS)
    end -= get(codes, end - 1) == _S and get(codes, end - 2) != _S
    third, second, last = get(codes, end - 3), get(codes, end - 2), get(codes, end - 1)
    if (end > 6 and third == _I and second == _N and last == _G) or (
        end > 5 and second == _E and last == _D
    ):
        end -= 2 + (last == _G)
        last = get(codes, end - 1)
        end -= end > 4 and last == get(codes, end - 2) and last != _L and last != _S
    elif end > 6 and second == _L and last == _Y:
        end -= 2
    end -= end > 4 and (get(codes, end - 1) == _E or get(codes, end - 1) == _Y)
    end -= end > 4 and get(codes, end - 1) == _I
    return min(end, 1 + _STEM_LETTERS)


@helper
def _asy_end(data: Bytes, start: int, end: int) -> int:
    """Where drawing code ends, or the next byte if it never does."""
    at = start
    while at < end and eight_bytes(data, at) & 2**48 - 1 != _ASY_END:
        at = find_either(data, at + 1, end, _BRACKET, _BRACKET)
    return at + 6 if at + 6 <= end else start + 1


@inlined
def _pause(data: Bytes, at: int, after: int, pause: int) -> int:
    """The break so far, after one more character that is no part of a word."""
    code = _code(data, at, after)
    if code < 0x80:
        return get(_PAUSES, 16 * code + 8 * _is_operand(data, after) + pause)
    return max(get(_BREAKS, code), pause)


@inlined
def _code(data: Bytes, at: int, after: int) -> int:
    """A character of up to three bytes, or else 0."""
    first, size = get(data, at), after - at
    if first < 0x80:
        return first
    second = get(data, at + 1) & 0x3F
    if size == 3:
        return (first & 0x0F) << 12 | second << 6 | get(data, at + 2) & 0x3F
    return (first & 0x1F) << 6 | second if size == 2 else 0


@inlined
def _is_operand(data: Bytes, at: int) -> bool:
    return get(_CLASSES, get(data, at)) != _OTHER


@helper
def _symbol(data: Bytes, at: int, after: int, first: int, end: int) -> tuple[int, int]:
    """The code of what may be a sign, or 0; and where it ends. Hyphens and Markdown are none."""
    code = _code(data, at, after)
    if code >= 0x80:
        return code, after
    following = get(data, after) if after < end else _SPACE
    if get(_BRACKETS, code):  # In "[ { ( ) } ]", they are all that there is.
        follows = (
            at > first + 1 and get(data, at - 1) == _SPACE and get(_BRACKETS, get(data, at - 2))
        )
        leads = after + 1 < end and following == _SPACE and get(_BRACKETS, get(data, after + 1))
        is_apart = following <= _SPACE and (at == first or get(data, at - 1) <= _SPACE)
        return code if is_apart and (follows or leads) else 0, after
    if following == _EQUALS and (code == _BANG or code == _LESS or code == _GREATER):
        return _UNEQUAL if code == _BANG else _AT_MOST if code == _LESS else _AT_LEAST, after + 1
    if code != _HYPHEN and code != _STAR:
        is_sign = code == _PLUS or code == _PERCENT or _LESS <= code <= _GREATER
        return code * is_sign, after
    before = get(data, at - 1) if at > first else _NEWLINE
    is_spaced, right = following == _SPACE, after + (following == _SPACE)
    if right >= end or (is_spaced and before == _NEWLINE) or before == code:
        return 0, after
    if code == _STAR:
        return code * (is_spaced == (before == _SPACE) and following != _STAR), after
    kind, byte = get(_CLASSES, get(data, right)), get(data, right)
    is_word = kind == _LATIN and right + 1 < end and get(_CLASSES, get(data, right + 1)) == _LATIN
    ends_word = (
        at > first + 1 and get(_CLASSES, before) == get(_CLASSES, get(data, at - 2)) == _LATIN
    )
    opens = kind != _OTHER or byte == _OPEN or byte == _BACKSLASH or byte >= 0x80
    return code * (opens and not is_word and not ends_word), after
