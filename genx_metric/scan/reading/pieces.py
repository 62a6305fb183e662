"""The pieces that a corpus is divided into. Each can be pickled, and read by itself."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from genx_metric.errors import InputError
from genx_metric.inputs.arrow_json import arrow_records
from genx_metric.inputs.documents import Document
from genx_metric.inputs.files import File
from genx_metric.inputs.formats import arrow
from genx_metric.inputs.streams import checked_chunks, reading
from genx_metric.inputs.table import Row
from genx_metric.kernels.native import Bytes
from genx_metric.kernels.texts import Texts
from genx_metric.scan.batches import BATCH_BYTES, Batch
from genx_metric.scan.reading.batching import BatchMaker, Tally
from genx_metric.scan.reading.lines import TextFormat, text_of


class Piece(Protocol):
    def batches(self, maker: BatchMaker) -> Iterator[Batch]: ...


@dataclass(frozen=True, slots=True)
class Documents:
    """Rows that the ordinary reader has read."""

    documents: Sequence[Document]
    tally: Tally

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.tally = self.tally
        start = size = 0
        for end, document in enumerate(self.documents, 1):
            size += len(document.text)
            if size >= BATCH_BYTES or end == len(self.documents):
                own = self.documents[start:end]
                texts = Texts.of(document.text for document in own)
                yield Batch(texts.data, texts.offsets, start, own.__getitem__)
                start, size = end, 0


@dataclass(frozen=True, slots=True)
class Blocks:
    """Rows of a text file that the main process has unpacked."""

    form: TextFormat
    blocks: Sequence[Bytes]
    is_first: bool
    stored_bytes: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.tally.stored_bytes = self.stored_bytes
        return _text_batches(self.form, self.blocks, self.is_first, maker)


@dataclass(frozen=True, slots=True)
class ByteRange:
    """The lines that start in a range of a file."""

    form: TextFormat
    path: Path
    start: int
    end: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.tally.stored_bytes = self.end - self.start
        is_first = self.start == self.form.header_bytes
        return _text_batches(self.form, self.form.blocks(self._chunks(is_first)), is_first, maker)

    def _chunks(self, is_first: bool) -> Iterator[bytes]:
        with reading(self.form.name, "text"), self.path.open("rb") as file:
            file.seek(self.start - (not is_first))
            if not is_first:
                file.readline(self.end - file.tell())
            is_ended = True
            while (left := self.end - file.tell()) > 0 or not is_ended:
                chunk = file.read(min(left, BATCH_BYTES)) if left > 0 else b""
                if left > 0 and not chunk:
                    raise EOFError("it became shorter while it was read")
                if len(chunk) >= left and not chunk.endswith(b"\n"):
                    chunk += file.readline(BATCH_BYTES)
                is_ended = not chunk or chunk.endswith(b"\n")
                yield chunk


@dataclass(frozen=True, slots=True)
class WholeFile:
    """A text file that can be read only from its start, such as a compressed one."""

    form: TextFormat
    path: Path

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        file = File.at(self.path, self.form.name)

        def advance(count: int) -> None:
            maker.tally.stored_bytes += count

        chunks = after_header(self.form, checked_chunks(file, maker.limits, advance))
        return _text_batches(self.form, self.form.blocks(chunks), True, maker)


def after_header(form: TextFormat, chunks: Iterator[bytes]) -> Iterator[bytes]:
    return chain([next(chunks, b"")[form.header_bytes :]], chunks)


def _text_batches(
    form: TextFormat, blocks: Iterable[Bytes], is_first: bool, maker: BatchMaker
) -> Iterator[Batch]:
    maker.tally.place = f"{form.name}, line"
    maker.tally.positions += form.header_lines * is_first
    for block in blocks:
        spans = form.spans(block)
        lines = spans.lines + maker.tally.positions
        maker.tally.positions += spans.line_count

        def row_at(n: int, block: Bytes = block, spans: Any = spans, lines: Any = lines) -> Row:
            text = text_of(block, spans.starts.item(n), spans.ends.item(n))
            return form.row(text, lines.item(n))

        if len(lines):
            yield maker.batch(form.cells(block, spans), row_at, lines)


@dataclass(frozen=True, slots=True)
class Tables:
    """Arrow rows that the main process has loaded."""

    name: str
    tables: Sequence[Any]
    stored_bytes: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.tally.stored_bytes = self.stored_bytes
        return _arrow_batches(self.name, self.tables, maker)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled as they are, slices would take along all that they were cut from."""
        import pyarrow

        sink = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_stream(sink, self.tables[0].schema) as writer:
            for table in self.tables:
                writer.write(table)
        return _unpacked_tables, (self.name, sink.getvalue().to_pybytes(), self.stored_bytes)


def _unpacked_tables(name: str, stream: bytes, stored_bytes: int) -> Tables:
    import pyarrow

    return Tables(name, list(pyarrow.ipc.open_stream(stream)), stored_bytes)


@dataclass(frozen=True, slots=True)
class RowGroups:
    """Some row groups of a Parquet file."""

    name: str
    path: Path
    groups: range
    columns: Sequence[str]
    stored_bytes: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.tally.stored_bytes = self.stored_bytes
        file = File.at(self.path, self.name)
        tables = arrow.scan_batches(file, self.columns, maker.limits, self.groups)
        return _arrow_batches(self.name, tables, maker)


def _arrow_batches(name: str, parts: Iterable[Any], maker: BatchMaker) -> Iterator[Batch]:
    from genx_metric.scan.reading.arrow import arrow_cells

    maker.tally.place = f"{name}, row"
    for table in _evened(parts):
        first = maker.tally.positions
        maker.tally.positions += len(table)

        def row_at(n: int, table: Any = table, first: int = first) -> Row:
            place = f"{name}, row {first + n}"
            try:
                return Row(arrow_records(table.slice(n, 1))[0], place)
            except (ValueError, OverflowError) as error:
                raise InputError(f"{place}: a cell cannot be read ({error}). Mend it.") from error

        yield maker.batch(arrow_cells(table), row_at, np.arange(first, first + len(table)))


def _evened(parts: Iterable[Any]) -> Iterator[Any]:
    """Record batches of any sizes as tables of about a batch's size."""
    import pyarrow

    held, size = [], 0
    for part in parts:
        rows = max(1, len(part) * BATCH_BYTES // max(1, part.nbytes))
        for start in range(0, len(part), rows):
            held.append(part.slice(start, rows))
            size += part.nbytes * len(held[-1]) // len(part)
            if size > BATCH_BYTES // 2:
                yield pyarrow.Table.from_batches(held)
                held, size = [], 0
    if held:
        yield pyarrow.Table.from_batches(held)
