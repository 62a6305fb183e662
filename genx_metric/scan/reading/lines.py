"""Text files as blocks of whole rows, and the kernels for lines and for UTF-8."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from genx_metric.inputs.limits import Limits
from genx_metric.inputs.table import Row
from genx_metric.kernels.native import (
    BLOCK,
    PADDING,
    Bytes,
    Int64s,
    between,
    find_either,
    first_bit,
    flat_kernel,
    get,
    padded,
    put,
)
from genx_metric.scan.reading.batches import KernelFallbackError
from genx_metric.scan.reading.cells import TOP, Cells

LINE_FEED, RETURN = b"\n\r"


class Spans(NamedTuple):
    """The rows of a block."""

    starts: Int64s
    ends: Int64s
    """After the line end."""
    lines: Int64s
    """Where each starts, counted from the block's first line as 1."""
    line_count: int


@dataclass(frozen=True, slots=True)
class TextFormat:
    """Plain text, a document a line. Other formats of UTF-8 override its steps."""

    name: str
    limits: Limits
    header_bytes: int = 0
    header_lines: int = 0
    cuts_at_any_line: ClassVar[bool] = True

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[Bytes]:
        """Whole rows, with padding."""
        held: list[bytes] = []
        for chunk in chunks:
            if cut := chunk.rfind(b"\n") + 1:
                yield padded(*held, memoryview(chunk)[:cut])
                held = []
            held.append(chunk[cut:])
            self.check_length(sum(map(len, held)))
        if any(held):
            yield padded(*held)

    def check_length(self, size: int) -> None:
        if size > self.limits.line_chars:
            raise KernelFallbackError

    def spans(self, block: Bytes) -> Spans:
        ends = self.line_ends(block)
        if (block[ends - 1] == RETURN).any():
            raise KernelFallbackError
        return Spans(np.append(0, ends[:-1]), ends, np.arange(1, len(ends) + 1), len(ends))

    def line_ends(self, block: Bytes) -> Int64s:
        size = len(block) - PADDING
        ends = np.empty(size, np.int64)
        ends = ends[: _find_lines(block, size, ends)]
        if not _is_utf8(block, size):
            raise KernelFallbackError
        if size > self.limits.line_chars:
            self.check_length(np.diff(ends, prepend=0).max())
        return ends

    def cells(self, block: Bytes, spans: Spans) -> Cells:
        starts, ends, count = spans.starts, spans.ends, len(spans.starts)
        ends = ends - (block[ends - 1] == LINE_FEED)
        ends -= (block[ends - 1] == RETURN) & (ends > starts)
        kinds, ones = np.full(count, TOP, np.uint8), np.ones(count, np.int64)
        return Cells(block, starts, ends, kinds, ones, np.arange(count + 1), ones.copy())

    def row(self, text: str, line: int) -> Row:
        return Row(text.rstrip("\r\n"), f"{self.name}, line {line}")


def text_of(block: Bytes, start: int, end: int) -> str:
    return str(block.data[start:end], "utf-8", "surrogatepass")


@flat_kernel
def _find_lines(data: Bytes, size: int, ends: Int64s) -> int:
    """Lines end at LF, CR LF and CR."""
    at = count = 0
    while at < size:
        at = find_either(data, at, size, LINE_FEED, RETURN)
        at += (at < size) + (get(data, at) == RETURN and get(data, at + 1) == LINE_FEED)
        put(ends, count, at)
        count += 1
    return count


@flat_kernel
def _is_utf8(data: Bytes, size: int) -> bool:
    """Surrogates pass, as they do in the ordinary reader."""
    at = 0
    while at < size:
        plain = first_bit(between(data, at, 0x80, 0xFF))
        at += plain
        while plain < BLOCK and get(data, at) >= 0x80:
            first, second = get(data, at), get(data, at + 1)
            least = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
            if not (0xC2 <= first <= 0xF4 and least <= second < (0x90 if first == 0xF4 else 0xC0)):
                return False
            if first >= 0xE0 and get(data, at + 2) & 0xC0 != 0x80:
                return False
            if first >= 0xF0 and get(data, at + 3) & 0xC0 != 0x80:
                return False
            at += 2 + (first >= 0xE0) + (first >= 0xF0)
    return True
