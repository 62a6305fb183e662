"""CSV and TSV, parsed in a kernel as Python's `csv` parses them.

`pyarrow.csv` cannot take its place. On the 250 odd tables of tests/scan/test_reading.py, and told
their dialect and header, pyarrow 27 gave the same rows for 115 and refused 77. It gave other rows
for 36, whose delimiters are padded, and accepted 22 whose quotes do not pair up: after an open
quote, all later rows silently become one cell. Nor does it tell a record's line or bytes, which
errors and cleaned copies need. It is a little faster: on one core, 95 MB of Alpaca's rows became
cells in 0.18 s against the kernel's 0.22 s, and decontaminating them by wording took 7.1 s.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genx_metric.errors import InputError
from genx_metric.inputs.formats import grid
from genx_metric.inputs.formats.delimited import NO_DELIMITER, Dialect, parse_records
from genx_metric.inputs.table import Row
from genx_metric.kernels.native import (
    BLOCK,
    PADDING,
    Bytes,
    Int64s,
    copy_block,
    eight_bytes,
    equal,
    find_either,
    first_bit,
    flat_kernel,
    get,
    helper,
    padded,
    put,
    same_bytes,
)
from genx_metric.kernels.texts import IS_SPACE, Characters, Texts, character_at, with_characters
from genx_metric.scan.reading.batches import KernelFallbackError
from genx_metric.scan.reading.cells import NO_SHAPE, TOP, Cells, first_shape
from genx_metric.scan.reading.lines import LINE_FEED, RETURN, Spans, TextFormat, text_of

_SPACE, _QUOTE = b' "'
_NOT_IN_UTF8 = 0xFF
_BOM = int.from_bytes("\ufeff".encode(), "little")


class _Syntax(NamedTuple):
    delimiter: int
    quote: int
    padding: int
    """Bytes."""
    names: Bytes
    name_offsets: Int64s
    """The header's cells, up to the last that has a name."""


@dataclass(frozen=True, slots=True)
class Delimited(TextFormat):
    dialect: Dialect = field(kw_only=True)
    header: grid.Header = field(kw_only=True)
    cuts_at_any_line: ClassVar[bool] = False

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[Bytes]:
        held = b""
        for lines in TextFormat.blocks(self, chunks):
            block = padded(held, lines.data[:-PADDING]) if held else lines
            ends, _ = self._records(block)
            cut = ends.item(-1) if len(ends) else 0
            held = block[cut:-PADDING].tobytes()
            self.check_length(len(held))
            if cut:
                yield padded(block.data[:cut]) if held else block
        if held:
            yield padded(held)

    def spans(self, block: Bytes) -> Spans:
        line_ends = self.line_ends(block)
        ends, is_plain = self._records(block)
        if not len(ends) or ends[-1] < line_ends[-1]:  # Its quotes are never closed.
            ends, is_plain = np.append(ends, line_ends[-1]), np.append(is_plain, False)
        starts = np.append(0, ends[:-1])
        lines = line_ends.searchsorted(starts, "right") + 1
        is_row = np.ones(len(ends), bool)
        for record in np.flatnonzero(~is_plain).tolist():
            text = text_of(block, starts.item(record), ends.item(record))
            is_row[record] = self._is_row(text)
        return Spans(starts[is_row], ends[is_row], lines[is_row], len(line_ends))

    def cells(self, block: Bytes, spans: Spans) -> Cells:
        rows, width = len(spans.starts), len(self.header.columns)
        cells = Cells(
            np.empty_like(block),
            np.zeros(rows * width, np.int64),
            np.zeros(rows * width, np.int64),
            np.full(rows * width, TOP, np.uint8),
            np.tile(np.arange(width), rows),
            np.arange(rows + 1) * width,
            np.full(rows, first_shape(self.header.columns), np.int64),
        )
        _copy_cells(block, spans.starts, spans.ends, self._syntax(), cells)
        return cells

    def row(self, text: str, line: int) -> Row:
        records = parse_records(io.StringIO(text, ""), self.dialect, self.name, line)
        return next(grid.data_rows(self.header, records, f"{self.name}, line"))

    def _is_row(self, text: str) -> bool:
        """A record with an error counts as one, so that reading it raises that at its line."""
        if not text.strip("\r\n"):
            if len(self.header.names) == 1:  # It is an empty text, unless only such lines follow.
                raise KernelFallbackError
            return False
        try:
            self.row(text, 1)
        except StopIteration:
            return False
        except InputError:
            pass
        return True

    def _records(self, block: Bytes) -> tuple[Int64s, NDArray[np.bool_]]:
        """Where each whole record ends, and whether it surely is a row."""
        size, syntax = len(block) - PADDING, self._syntax()
        ends, is_plain = np.empty(size, np.int64), np.empty(size, np.uint8)
        count = with_characters(
            lambda characters: _find_records(block, size, syntax, characters, ends, is_plain)
        )
        return ends[:count], is_plain[:count].view(bool)

    def _syntax(self) -> _Syntax:
        dialect, names = self.dialect, self.header.names
        named = Texts.of(names[: max(n for n, name in enumerate(names) if name) + 1])
        return _Syntax(
            _NOT_IN_UTF8 if dialect.delimiter == NO_DELIMITER else ord(dialect.delimiter),
            _QUOTE if dialect.quoted else _NOT_IN_UTF8,
            _SPACE if dialect.padded else _NOT_IN_UTF8,
            named.data,
            named.offsets,
        )


@helper
def _next_cell(data: Bytes, at: int, size: int, syntax: _Syntax) -> tuple[int, int, int]:
    """Where a cell's text starts and ends, and where the cell does: past `size` if it is open."""
    while get(data, at) == syntax.padding:
        at += 1
    start = at
    if get(data, at) == syntax.quote:
        while True:
            at = find_either(data, at + 1, size, _QUOTE, _QUOTE) + 1
            if at >= size or get(data, at) != _QUOTE:
                return start + 1, at - 1, at
    while at < size:
        stops = equal(data, at, LINE_FEED) | equal(data, at, RETURN)
        plain = first_bit(stops | equal(data, at, syntax.delimiter))
        at += plain
        if plain < BLOCK:
            break
    at = at if at < size else size
    return start, at, at


@flat_kernel
def _find_records(
    data: Bytes, size: int, syntax: _Syntax, characters: Characters, ends: Int64s, is_plain: Bytes
) -> int:
    """A record is not plain if it may be blank, repeat the header, or have an error."""
    width = len(syntax.name_offsets) - 1
    at = count = 0
    while at < size:
        column = filled = like_header = 0
        while True:
            start, end, at = _next_cell(data, at, size, syntax)
            if at > size:
                return count
            while start < end:
                entry, after = character_at(data, start, characters)
                if not entry & IS_SPACE and eight_bytes(data, start) & 0xFFFFFF != _BOM:
                    break
                start = after
            if column < width:
                name = get(syntax.name_offsets, column)
                length = get(syntax.name_offsets, column + 1) - name
                filled += start < end
                like_header += length <= end - start and same_bytes(
                    data, start, syntax.names, name, length
                )
            elif start < end:
                filled = -width - 1
            column += 1
            if at == size or get(data, at) != syntax.delimiter:
                break
            at += 1
        stop = find_either(data, at, size, LINE_FEED, RETURN)
        put(is_plain, count, stop == at and column >= width > like_header and filled > 0)
        at = stop + (stop < size) + (get(data, stop) == RETURN and get(data, stop + 1) == LINE_FEED)
        put(ends, count, at)
        count += 1
    return count


@flat_kernel
def _copy_cells(data: Bytes, starts: Int64s, ends: Int64s, syntax: _Syntax, cells: Cells) -> None:
    """Copy the named cells, with each doubled quote as one."""
    size = 0
    for row in range(len(starts)):
        at, row_end, cell = get(starts, row), get(ends, row), get(cells.firsts, row)
        column, width = 0, len(syntax.name_offsets) - 1
        while True:
            start, end, at = _next_cell(data, at, row_end, syntax)
            if column >= width:
                column += width * (end > start)
            elif get(syntax.name_offsets, column + 1) > get(syntax.name_offsets, column):
                put(cells.starts, cell, size)
                while start < end:
                    copy_block(cells.data, size, data, start)
                    quote = first_bit(equal(data, start, _QUOTE)) if at > end else BLOCK
                    length = quote + 1 if quote < BLOCK else BLOCK
                    size += length if length < end - start else end - start
                    start += length + (quote < BLOCK)
                put(cells.ends, cell, size)
                cell += 1
            column += column < width
            if at >= row_end or get(data, at) != syntax.delimiter:
                break
            at += 1
        is_ended = at == row_end or get(data, at) == LINE_FEED or get(data, at) == RETURN
        if column != width or at > row_end or not is_ended:
            put(cells.shapes, row, NO_SHAPE)
