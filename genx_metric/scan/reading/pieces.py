"""Dividing a shard into pieces of 1 to 16 MB, each of which a worker can read by itself.

| input | parsed by | divided |
| --- | --- | --- |
| JSON Lines, text | a kernel | by ranges of bytes |
| CSV, TSV | a kernel | by the main process, which follows the quotes |
| those, compressed, zipped, piped or remote | a kernel | by the main process, which unpacks them |
| Parquet | Arrow | by row groups, and within a very large one |
| Arrow files and tables, data sets | nothing | by slices |
| all else, and text that is wrapped or not UTF-8 | the ordinary reader | as it reads |
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from genx_metric.errors import InputError
from genx_metric.inputs.documents import Document, DocumentReader
from genx_metric.inputs.files import (
    CHUNK_BYTES,
    File,
    ReadProgress,
    check_size,
    checked_chunks,
    compression_of,
    grouped,
    head_of,
    holding_head,
    reading,
)
from genx_metric.inputs.formats import arrow, delimited, file_format, json_file
from genx_metric.inputs.formats.text import BOM, TextFile
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import arrow_records
from genx_metric.inputs.table import Row
from genx_metric.kernels.native import PADDING, Bytes, Int64s
from genx_metric.kernels.texts import Texts
from genx_metric.scan.reading.batches import BATCH_BYTES, Batch, BatchMaker, PieceRow, PieceSummary
from genx_metric.scan.reading.delimited import Delimited
from genx_metric.scan.reading.json_lines import JsonLines
from genx_metric.scan.reading.lines import TextFormat, text_of

_DOCUMENT_BYTES = 400
"""What Python's objects add to a text."""
_FED_WORKERS = 4
_MAX_GROUP_PIECES = 16
"""A row group that is larger than so many pieces is loaded here, and handed out in parts."""


class Piece(Protocol):
    def batches(self, maker: BatchMaker) -> Iterator[Batch]: ...


@dataclass(frozen=True, slots=True)
class PieceOptions:
    piece_bytes: int
    by_path: bool
    """The workers can open the files."""
    busy_workers: int
    """How many would have work, if each took whole files."""

    def takes_whole(self, compression: str | None) -> bool:
        """Whether workers unpack files of their own, because one process could not feed them."""
        return self.busy_workers > (1 if compression in ("bz2", "xz") else _FED_WORKERS)


def text_format(source: File, limits: Limits) -> TextFormat | None:
    """How kernels read a file, if it has rows of text in UTF-8."""
    source = holding_head(source)
    kind, name = file_format(source), str(source)
    if kind not in ("text", "json", "jsonl", "csv", "tsv"):
        return None
    file = TextFile.inspect(source, limits)
    head = file.head(CHUNK_BYTES)
    if file.encoding != "utf-8" or ("\r" in head and "\n" not in head):
        return None
    mark = BOM * file.has_bom
    if kind == "text":
        return None if file.wrapping() else TextFormat(name, limits, len(file.encode(mark)))
    if kind in ("json", "jsonl"):
        is_lines = json_file.is_line_by_line(file)
        return JsonLines(name, limits, len(file.encode(mark))) if is_lines else None
    dialect, top, header = delimited.find_layout(file)
    if header is None or len(set(header.columns)) < len(header.columns):
        return None
    lines = top[header.position].lines[-1]
    above = "".join(islice(file.lines(), lines))
    if len(above) >= len(head) or '"' in "".join(header.names):
        return None
    size = len(file.encode(mark + above))
    return Delimited(name, limits, size, lines, dialect=dialect, header=header)


def text_pieces(file: File, form: TextFormat, options: PieceOptions) -> Iterator[Piece]:
    path, size = _shared_path(file, options), file.stored_size()
    if path and form.cuts_at_any_line and compression_of(file) is None:
        check_size(file, size, form.limits.unpacked_bytes, form.limits)
        for start in range(form.header_bytes, size, options.piece_bytes):
            yield _ByteRange(form, path, start, min(size, start + options.piece_bytes))
    elif path and options.takes_whole(compression_of(file)):
        yield _WholeFile(form, path)
    else:
        progress = ReadProgress(file)
        blocks = form.blocks(_after_header(form, checked_chunks(progress.file, form.limits)))
        for number, some in enumerate(grouped(blocks, len, options.piece_bytes)):
            yield _Blocks(form, some, number == 0, progress.advance())


def arrow_pieces(
    file: File, columns: Sequence[str], limits: Limits, options: PieceOptions
) -> Iterator[Piece]:
    path = _shared_path(file, options)
    if path and compression_of(file) is None:
        with arrow.open_reader(file, limits) as (kind, reader):
            sizes = arrow.group_sizes(reader) if kind == "parquet" else []
        most = _MAX_GROUP_PIECES * options.piece_bytes
        if sizes and (options.takes_whole(None) or (len(sizes) > 1 and max(sizes) <= most)):
            for some in grouped(range(len(sizes)), sizes.__getitem__, options.piece_bytes):
                share = sum(sizes[n] for n in some) * file.stored_size() // max(1, sum(sizes))
                yield _RowGroups(str(file), path, range(some[0], some[-1] + 1), columns, share)
            return
    progress = ReadProgress(file)
    batches = arrow.scan_batches(progress.file, columns, limits)
    yield from table_pieces(str(file), batches, options, progress.advance)


def table_pieces(
    name: str, batches: Iterable[Any], options: PieceOptions, advance: Callable[[], int] = int
) -> Iterator[Piece]:
    """Pieces of Arrow record batches."""
    slices = (
        batch.slice(start, rows)
        for batch in batches
        for rows in [max(1, len(batch) * options.piece_bytes // max(1, batch.nbytes))]
        for start in range(0, len(batch), rows)
    )
    for some in grouped(slices, lambda batch: batch.nbytes, options.piece_bytes):
        yield _Tables(name, some, advance())


def document_pieces(
    rows: Iterable[Row], reader: DocumentReader, options: PieceOptions, advance: Callable[[], int]
) -> Iterator[Piece]:
    """Pieces of what only the ordinary reader can read."""
    documents: list[Document] = []
    summary, size = PieceSummary(), 0

    def piece() -> Piece:
        summary.rows, summary.stored_bytes = len(documents), advance()
        summary.found = set(reader.records.found)
        return _Documents(documents, summary)

    for row in rows:
        documents.append(reader.read(row, PieceRow(len(documents)), summary.unread))
        if isinstance(row.value, dict | Mapping):
            summary.keys.setdefault(tuple(row.value), row.place)
        size += len(documents[-1].text) + _DOCUMENT_BYTES
        if size >= options.piece_bytes:
            yield piece()
            documents, summary, size = [], PieceSummary(), 0
    if documents:
        yield piece()


@dataclass(frozen=True, slots=True)
class _Documents:
    """Rows that the ordinary reader has read."""

    documents: Sequence[Document]
    summary: PieceSummary

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.summary = self.summary
        start = 0
        for some in grouped(self.documents, lambda document: len(document.text), BATCH_BYTES):
            texts = Texts.of(document.text for document in some)
            yield Batch(texts.data, texts.offsets, start, some.__getitem__)
            start += len(some)


@dataclass(frozen=True, slots=True)
class _Blocks:
    """Rows of a text file that the main process has unpacked."""

    form: TextFormat
    blocks: Sequence[Bytes]
    is_first: bool
    stored_bytes: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.summary.stored_bytes = self.stored_bytes
        return _text_batches(self.form, self.blocks, self.is_first, maker)


@dataclass(frozen=True, slots=True)
class _ByteRange:
    """The lines that start in a range of a file."""

    form: TextFormat
    path: Path
    start: int
    end: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.summary.stored_bytes = self.end - self.start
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
class _WholeFile:
    """A text file that can be read only from its start, such as a compressed one."""

    form: TextFormat
    path: Path

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        file = File.at(self.path, self.form.name)

        def advance(count: int) -> None:
            maker.summary.stored_bytes += count

        chunks = _after_header(self.form, checked_chunks(file, maker.limits, advance))
        return _text_batches(self.form, self.form.blocks(chunks), True, maker)


@dataclass(frozen=True, slots=True)
class _Tables:
    """Arrow rows that the main process has loaded."""

    name: str
    tables: Sequence[Any]
    stored_bytes: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.summary.stored_bytes = self.stored_bytes
        return _arrow_batches(self.name, self.tables, maker)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickled as they are, slices would take along all that they were cut from."""
        import pyarrow

        sink = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_stream(sink, self.tables[0].schema) as writer:
            for table in self.tables:
                writer.write(table)
        return _unpacked_tables, (self.name, sink.getvalue().to_pybytes(), self.stored_bytes)


@dataclass(frozen=True, slots=True)
class _RowGroups:
    """Some row groups of a Parquet file."""

    name: str
    path: Path
    groups: range
    columns: Sequence[str]
    stored_bytes: int

    def batches(self, maker: BatchMaker) -> Iterator[Batch]:
        maker.summary.stored_bytes = self.stored_bytes
        file = File.at(self.path, self.name)
        tables = arrow.scan_batches(file, self.columns, maker.limits, self.groups)
        return _arrow_batches(self.name, tables, maker)


def _after_header(form: TextFormat, chunks: Iterator[bytes]) -> Iterator[bytes]:
    return chain([next(chunks, b"")[form.header_bytes :]], chunks)


def _text_batches(
    form: TextFormat, blocks: Iterable[Bytes], is_first: bool, maker: BatchMaker
) -> Iterator[Batch]:
    maker.summary.place = f"{form.name}, line"
    maker.summary.positions += form.header_lines * is_first
    for block in blocks:
        spans = form.spans(block)
        lines = spans.lines + maker.summary.positions
        maker.summary.positions += spans.line_count

        def row_at(n: int, block: Bytes = block, spans: Any = spans, lines: Any = lines) -> Row:
            text = text_of(block, spans.starts.item(n), spans.ends.item(n))
            return form.row(text, lines.item(n))

        if len(lines):
            yield maker.batch(form.cells(block, spans), row_at, lines)


def _unpacked_tables(name: str, stream: bytes, stored_bytes: int) -> _Tables:
    import pyarrow

    return _Tables(name, list(pyarrow.ipc.open_stream(stream)), stored_bytes)


def _arrow_batches(name: str, parts: Iterable[Any], maker: BatchMaker) -> Iterator[Batch]:
    from genx_metric.scan.reading.arrow import arrow_cells

    maker.summary.place = f"{name}, row"
    for table in _evened(parts):
        first = maker.summary.positions
        maker.summary.positions += len(table)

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


def _shared_path(file: File, options: PieceOptions) -> Path | None:
    return file.path.absolute() if file.path and options.by_path else None


def kept_bytes(
    file: File, form: TextFormat, dropped: Int64s, row_count: int
) -> Iterator[memoryview]:
    """The file's unpacked bytes, but for those of the dropped rows."""
    yield memoryview(head_of(file)[: form.header_bytes])
    first = 0
    for block in form.blocks(_after_header(form, checked_chunks(file, form.limits))):
        spans = form.spans(block)
        low, high = dropped.searchsorted([first, first + len(spans.starts)])
        own, first = dropped[low:high] - first, first + len(spans.starts)
        starts = np.append(0, spans.ends[own])
        ends = np.append(spans.starts[own], len(block) - PADDING)
        is_filled = starts < ends
        for start, end in zip(starts[is_filled].tolist(), ends[is_filled].tolist(), strict=True):
            yield block.data[start:end]
    if first != row_count:
        raise InputError(
            f"{file} has {first:,} rows, and had {row_count:,} when it was read. "
            "Run again when nothing else is writing to the input."
        )
