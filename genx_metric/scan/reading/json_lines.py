"""JSON Lines, parsed in a kernel. A line that it does not accept is left to Python's parser."""

# ruff: noqa: SIM109 (Numba is slow to compile `in`.)

from dataclasses import dataclass

import numpy as np

from genx_metric.inputs.formats.json_file import is_blank, line_row
from genx_metric.inputs.table import Row
from genx_metric.kernels.native import (
    BLOCK,
    Bytes,
    Int64s,
    copy_block,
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
)
from genx_metric.kernels.texts import put_utf8
from genx_metric.scan.reading.cells import (
    CONTENT_KEYS,
    LITERAL_KEYS,
    NESTED,
    NO_SHAPE,
    TOP,
    Cells,
    string_kind,
)
from genx_metric.scan.reading.lines import LINE_FEED, RETURN, Spans, TextFormat, text_of

_MAX_DEPTH = 60
_MAX_NUMBER_BYTES = 400
_TAB, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _STOP, _ZERO, _NINE, _COLON = b'\t "+,-.09:'
_BRACKET, _BACKSLASH, _A, _E, _F, _U, _BRACE = b"[\\aefu{"
_TRUE, _FALSE, _NULL, _NEXT_ESCAPE = (
    int.from_bytes(word, "little") for word in (b"true", b"false", b"null", b"\\u")
)
_ESCAPES = np.zeros(256, np.uint8)
_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_KEYS = np.array([int.from_bytes(key.encode(), "little") for key in LITERAL_KEYS + CONTENT_KEYS])
_KEY_KINDS = np.array([string_kind(key, 2) for key in LITERAL_KEYS + CONTENT_KEYS])


@dataclass(frozen=True, slots=True)
class JsonLines(TextFormat):
    def spans(self, block: Bytes) -> Spans:
        ends = self.line_ends(block)
        starts = np.append(0, ends[:-1])
        firsts = block[starts]
        is_row = (firsts > _SPACE) & (firsts < 0x80)
        for line in np.flatnonzero(~is_row & (firsts != LINE_FEED) & (firsts != RETURN)).tolist():
            is_row[line] = not is_blank(text_of(block, starts.item(line), ends.item(line)))
        return Spans(starts[is_row], ends[is_row], np.flatnonzero(is_row) + 1, len(ends))

    def cells(self, block: Bytes, spans: Spans) -> Cells:
        most, rows = len(block) // 2, len(spans.starts)
        starts, ends, columns = np.empty((3, most), np.int64)
        cells = Cells(
            np.empty_like(block),
            starts,
            ends,
            np.empty(most, np.uint8),
            columns,
            np.zeros(rows + 1, np.int64),
            np.empty(rows, np.int64),
        )
        _parse(block, spans.starts, spans.ends, min(self.limits.json_depth, _MAX_DEPTH), cells)
        return cells

    def row(self, text: str, line: int) -> Row:
        return line_row(text, line, self.name, self.limits)


@flat_kernel
def _parse(data: Bytes, starts: Int64s, ends: Int64s, max_depth: int, cells: Cells) -> None:
    count = 0
    for row in range(len(starts)):
        shape, count = _parse_line(data, get(starts, row), get(ends, row), max_depth, cells, count)
        put(cells.shapes, row, shape)
        put(cells.firsts, row + 1, count)


@helper
def _parse_line(
    data: Bytes, at: int, end: int, max_depth: int, cells: Cells, count: int
) -> tuple[int, int]:
    """The line's structure as a hash, and the number of strings so far."""
    size = get(cells.ends, count - 1) if count else 0
    shape = 1
    objects = depth = column = after_number = 0  # `objects` is a stack of bits.
    while True:
        kind, at = NESTED, _skip_space(data, at, end)
        if objects & 1:
            at, stop = _string(data, at, end, cells.data, size)
            at = _skip_space(data, at, end)
            if at >= end or get(data, at) != _COLON:
                return NO_SHAPE, count
            shape, at = mix(mix(shape, size - stop), hash_bytes(cells.data, size, stop)), at + 1
            key = eight_bytes(cells.data, size) & low_bits(8 * (stop - size))
            for known in range(len(_KEYS)):
                kind = get(_KEY_KINDS, known) if key == get(_KEYS, known) else kind
            at, column, after_number = _skip_space(data, at, end), column + (depth == 1), 0
        if at >= end:
            return NO_SHAPE, count
        byte, word = get(data, at), eight_bytes(data, at)
        is_number = byte == _MINUS or _ZERO <= byte <= _NINE
        if not (is_number and after_number):  # A vector has one shape at any length.
            shape = mix(shape, _ZERO if is_number else byte)
        after_number = is_number + 0
        if byte == _QUOTE:
            put(cells.starts, count, size)
            at, size = _string(data, at, end, cells.data, size)
            put(cells.ends, count, size)
            put(cells.kinds, count, kind if depth > 1 else TOP)
            put(cells.columns, count, column)
            count += 1
        elif byte == _BRACE or byte == _BRACKET:
            objects, depth = objects << 1 | (byte == _BRACE), depth + 1
            at = _skip_space(data, at + 1, end)
            if depth > max_depth:
                return NO_SHAPE, count
            if get(data, at) != byte + 2:
                continue
        elif is_number:
            at = _number_end(data, at, end)
        elif word & 0xFFFFFFFF == _TRUE or word & 0xFFFFFFFF == _NULL:
            at += 4
        elif word & 0xFFFFFFFFFF == _FALSE:
            at += 5
        else:
            return NO_SHAPE, count
        while True:
            at = _skip_space(data, at, end)
            if at >= end or not depth:
                return shape | 1 if at == end and not depth else NO_SHAPE, count
            byte, at = get(data, at), at + 1
            if byte == _COMMA:
                break
            if byte != (_BRACE if objects & 1 else _BRACKET) + 2:
                return NO_SHAPE, count
            shape, objects, depth, after_number = mix(shape, byte), objects >> 1, depth - 1, 0


@inlined
def _skip_space(data: Bytes, at: int, end: int) -> int:
    while at < end:
        byte = get(data, at)
        if byte != _SPACE and byte != LINE_FEED and byte != RETURN and byte != _TAB:
            break
        at += 1
    return at


@helper
def _string(data: Bytes, at: int, end: int, target: Bytes, size: int) -> tuple[int, int]:
    """Unescape a string to `size`. Gives both new ends; the first lies past `end` at a fault."""
    first = size
    at = at + 1 if get(data, at) == _QUOTE else end
    while at < end:
        copy_block(target, size, data, at)
        plain = first_bit(equal(data, at, _QUOTE) | equal(data, at, _BACKSLASH))
        at, size = at + plain, size + plain
        if plain == BLOCK or at >= end:
            continue
        if get(data, at) == _QUOTE:
            return at + 1, size
        code, at = get(_ESCAPES, get(data, at + 1)), at + 2
        if not code:
            code = _hexadecimal(data, at) if get(data, at - 1) == _U else -1
            at += 4
            if code < 0:
                break
            if code >> 10 == 0x36 and eight_bytes(data, at) & 0xFFFF == _NEXT_ESCAPE:
                low = _hexadecimal(data, at + 2)
                if low >> 10 == 0x37:
                    code, at = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), at + 6
        size = put_utf8(target, size, code)
    return end + 1, first


@helper
def _hexadecimal(data: Bytes, at: int) -> int:
    """Four digits; negative if they are not."""
    code = 0
    for place in range(4):
        byte = get(data, at + place)
        letter = (byte | 0x20) - _A + 10 if _A <= byte | 0x20 <= _F else -1
        code = code << 4 | (byte - _ZERO if _ZERO <= byte <= _NINE else letter)
    return code


@helper
def _number_end(data: Bytes, start: int, end: int) -> int:
    """Past `end` at a fault."""
    at = start + (get(data, start) == _MINUS)
    at = at + 1 if get(data, at) == _ZERO else _digits_end(data, at, end)
    if at < end and get(data, at) == _STOP:
        at = _digits_end(data, at + 1, end)
    if at < end and get(data, at) | 0x20 == _E:
        sign = get(data, at + 1)
        at = _digits_end(data, at + 1 + (sign == _PLUS or sign == _MINUS), end)
    return at if at - start < _MAX_NUMBER_BYTES else end + 1


@helper
def _digits_end(data: Bytes, start: int, end: int) -> int:
    at = start
    while _ZERO <= get(data, at) <= _NINE:
        at += 1
    return at if at > start else end + 1
