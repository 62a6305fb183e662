"""The kernels that carry out plans: joining rows' strings, and finding those that were left out."""

from typing import NamedTuple

from genx_metric.kernels.characters import Characters
from genx_metric.kernels.native import (
    BLOCK,
    Bytes,
    Int64s,
    copy_block,
    equal,
    first_bit,
    flat_kernel,
    get,
    helper,
    low_bits,
    put,
    same_bytes,
)
from genx_metric.scan.reading.cells import Cells, is_text


class Programs(NamedTuple):
    code: Int64s
    """The programs of some plans, end to end."""
    entries: Int64s
    """Where each row's program starts; -1 for a row that Python has read."""
    spare: Bytes
    spare_offsets: Int64s
    """The texts of those rows."""


@flat_kernel
def join_texts(cells: Cells, programs: Programs, data: Bytes, offsets: Int64s) -> None:
    """Fill `offsets`, and `data` unless it is empty."""
    code, entries, spare, spare_offsets = programs
    size = spares = 0
    for row in range(len(entries)):
        entry, first = get(entries, row), get(cells.firsts, row)
        if entry < 0:
            start, end = get(spare_offsets, spares), get(spare_offsets, spares + 1)
            size, spares = _append(data, size, spare, start, end), spares + 1
        else:
            for at in range(entry + 2, entry + 2 + get(code, entry)):
                step = get(code, at)
                if step >= 0:
                    start, end = get(cells.starts, first + step), get(cells.ends, first + step)
                    size = _append(data, size, cells.data, start, end)
                else:
                    if len(data):
                        put(data, size, -1 - step)
                    size += 1
        put(offsets, row + 1, size)


@helper
def _append(target: Bytes, size: int, data: Bytes, start: int, end: int) -> int:
    at = start
    while at < end and len(target):
        copy_block(target, size + at - start, data, at)
        at += BLOCK
    return size + end - start


@flat_kernel
def find_unread(
    cells: Cells,
    programs: Programs,
    data: Bytes,
    offsets: Int64s,
    characters: Characters,
    unread: Int64s,
) -> None:
    """Give each row a bit for each of its plan's columns that holds text which `data` lacks."""
    code, entries = programs.code, programs.entries
    for row in range(len(entries)):
        entry, bits = get(entries, row), 0
        for check in range(get(code, entry + 1) if entry >= 0 else 0):
            at = entry + 2 + get(code, entry) + 3 * check
            string, bit = get(cells.firsts, row) + get(code, at), 1 << get(code, at + 2)
            start, end = get(cells.starts, string), get(cells.ends, string)
            if not bits & bit and is_text(cells.data, start, end, get(code, at + 1), characters):
                text_start, text_end = get(offsets, row), get(offsets, row + 1)
                bits |= bit * (not _contains(data, text_start, text_end, cells.data, start, end))
        put(unread, row, bits)


@helper
def _contains(text: Bytes, at: int, text_end: int, data: Bytes, start: int, end: int) -> bool:
    length = end - start
    while at + length <= text_end:
        places = equal(text, at, get(data, start)) & low_bits(text_end - length - at + 1)
        places &= equal(text, at + length - 1, get(data, end - 1))
        while places:
            if same_bytes(text, at + first_bit(places), data, start, length):
                return True
            places &= places - 1
        at += BLOCK
    return False
