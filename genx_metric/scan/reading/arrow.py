"""The cells of an Arrow table, taken from its buffers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genx_metric._utils.arrays import offsets_of
from genx_metric.inputs.objects import as_text
from genx_metric.kernels.native import Int64s, padded
from genx_metric.scan.reading.cells import NO_SHAPE, Cells, first_shape, string_kind

_MULTIPLIER = 0x2545F4914F6CDD1D
_ALWAYS_ALIKE = (
    *(pa.types.is_integer, pa.types.is_null, pa.types.is_temporal, pa.types.is_decimal),
    pa.types.is_fixed_size_binary,
)
"""The readers treat two values of such a type alike, unless one is null."""


class _UnknownTypeError(Exception):
    pass


class _Values(NamedTuple):
    counts: Int64s
    """How many strings each holds."""
    shapes: Int64s
    place: Callable[[Cells, Int64s, int], None] = lambda cells, firsts, column: None
    """Enters the strings in the cells, given the number of each value's first, and the column."""


def arrow_cells(table: Any) -> Cells:
    """The strings and the structure of a table's rows."""
    buffers: list[memoryview] = []
    rows = len(table)
    try:
        columns = [_visit(column.combine_chunks(), None, 1, buffers) for column in table.columns]
        shapes = np.full(rows, first_shape([(f.name, str(f.type)) for f in table.schema]), np.int64)
    except _UnknownTypeError:
        columns, shapes = [], np.full(rows, NO_SHAPE, np.int64)
    firsts = offsets_of(sum((column.counts for column in columns), np.zeros(rows, np.int64)))
    starts, ends, numbers = np.empty((3, firsts[-1]), np.int64)
    kinds = np.empty(firsts[-1], np.uint8)
    cells = Cells(padded(*buffers), starts, ends, kinds, numbers, firsts, shapes)
    for number, column in enumerate(columns):
        column.place(cells, firsts[:rows], number)
        firsts = firsts[:rows] + column.counts
        shapes[:] = _mix(shapes + column.shapes) | 1
    return cells


def _visit(array: Any, key: str | None, depth: int, buffers: list[memoryview]) -> _Values:
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return _visit(array.dictionary_decode(), key, depth, buffers)
    if types.is_string_view(kind):
        return _visit(array.cast(pa.large_string()), key, depth, buffers)
    valid = _validity(array)
    if types.is_string(kind) or types.is_large_string(kind):
        return _strings(array, valid, string_kind(key, depth), buffers)
    if types.is_binary(kind) or types.is_large_binary(kind):
        return _bytes(array, valid, string_kind(key, depth), buffers)
    if types.is_struct(kind):
        named = zip(array.flatten(), kind, strict=True)
        return _struct([_visit(a, field.name, depth + 1, buffers) for a, field in named], valid)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = _lengths(array) * valid
        return _list(_visit(array.flatten(), None, depth + 1, buffers), lengths, valid)
    shapes = valid.astype(np.int64)
    if types.is_boolean(kind):
        shapes += valid & _bits(array, 1)
    elif types.is_floating(kind):
        shapes += valid & np.isnan(_numbers(array, f"f{kind.byte_width}", len(array)))
    elif not any(test(kind) for test in _ALWAYS_ALIKE):
        raise _UnknownTypeError
    return _Values(np.zeros(len(array), np.int64), shapes)


def _strings(array: Any, valid: NDArray[np.bool_], kind: int, buffers: list[memoryview]) -> _Values:
    offsets = _offsets(array, pa.types.is_large_string(array.type))
    shift = sum(map(len, buffers)) - offsets[0]
    buffers.append(memoryview(array.buffers()[2] or b"")[offsets[0] : offsets[-1]])

    def place(cells: Cells, firsts: Int64s, column: int) -> None:
        own = firsts[valid]
        cells.starts[own], cells.ends[own] = offsets[:-1][valid] + shift, offsets[1:][valid] + shift
        cells.kinds[own], cells.columns[own] = kind, column

    return _Values(valid.astype(np.int64), valid.astype(np.int64), place)


def _bytes(array: Any, valid: NDArray[np.bool_], kind: int, buffers: list[memoryview]) -> _Values:
    """Strings if all are UTF-8, and opaque if none is. A mixture is left to Python."""
    try:
        return _strings(array.cast(pa.large_string()), valid, kind, buffers)
    except pa.ArrowInvalid:
        if any(isinstance(as_text(value), str) for value in array.to_pylist()):
            raise _UnknownTypeError from None
    return _Values(np.zeros(len(array), np.int64), 2 * valid.astype(np.int64))


def _struct(fields: list[_Values], valid: NDArray[np.bool_]) -> _Values:
    shapes = valid.astype(np.int64)
    for field in fields:
        shapes = _mix(shapes) + field.shapes

    def place(cells: Cells, firsts: Int64s, column: int) -> None:
        for field in fields:
            field.place(cells, firsts, column)
            firsts = firsts + field.counts

    return _Values(sum((f.counts for f in fields), np.zeros_like(shapes)), _mix(shapes), place)


def _list(items: _Values, lengths: Int64s, valid: NDArray[np.bool_]) -> _Values:
    offsets, strings = offsets_of(lengths), offsets_of(items.counts)
    positions = np.arange(len(items.shapes)) - np.repeat(offsets[:-1], lengths)
    # A vector has one shape at any length, so an item like the one before it adds nothing.
    is_new = (positions == 0) | (items.counts > 0) | (items.shapes != np.roll(items.shapes, 1))
    sums = offsets_of(_mix(_mix(positions + 1) + items.shapes) * is_new)

    def place(cells: Cells, firsts: Int64s, column: int) -> None:
        if strings[-1]:
            shifts = np.repeat(firsts - strings[offsets[:-1]], lengths)
            items.place(cells, strings[:-1] + shifts, column)

    return _Values(np.diff(strings[offsets]), _mix(np.diff(sums[offsets]) + valid), place)


def _mix(values: Int64s) -> Int64s:
    product = values * _MULTIPLIER
    return product ^ (product.view(np.uint64) >> 32).view(np.int64)


def _validity(array: Any) -> NDArray[np.bool_]:
    if 0 < array.null_count < len(array):
        return _bits(array, 0)
    return np.full(len(array), not array.null_count)


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[array.offset // 8 :]
    start = array.offset % 8
    return np.unpackbits(packed, count=start + len(array), bitorder="little")[start:].view(bool)


def _numbers(array: Any, kind: str, count: int) -> NDArray[Any]:
    if not len(array):
        return np.zeros(count, kind)
    return np.frombuffer(array.buffers()[1], kind, count, array.offset * np.dtype(kind).itemsize)


def _offsets(array: Any, is_large: bool) -> Int64s:
    return _numbers(array, "i8" if is_large else "i4", len(array) + 1).astype(np.int64)


def _lengths(array: Any) -> Int64s:
    if pa.types.is_fixed_size_list(array.type):
        return np.full(len(array), array.type.list_size, np.int64)
    return np.diff(_offsets(array, pa.types.is_large_list(array.type)))
