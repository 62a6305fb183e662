"""Dividing one shard into pieces, in the fastest way that its format allows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

from genx_metric.inputs.decoding import BOM, TextFile
from genx_metric.inputs.documents import Document, DocumentReader
from genx_metric.inputs.files import File
from genx_metric.inputs.formats import arrow, delimited, file_format, json_file
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.streams import CHUNK_BYTES, check_size, checked_chunks, compression_of
from genx_metric.inputs.table import Row
from genx_metric.scan.batches import PieceRow
from genx_metric.scan.reading.batching import Tally
from genx_metric.scan.reading.delimited import Delimited
from genx_metric.scan.reading.json_lines import JsonLines
from genx_metric.scan.reading.lines import TextFormat
from genx_metric.scan.reading.pieces import (
    Blocks,
    ByteRange,
    Documents,
    Piece,
    RowGroups,
    Tables,
    WholeFile,
    after_header,
)

Item = TypeVar("Item")

_DOCUMENT_BYTES = 400
"""What Python's objects add to a text."""
_FED_WORKERS = 4
_MAX_GROUP_PIECES = 16
"""A row group that is larger than so many pieces is loaded here, and handed out in parts."""


@dataclass(frozen=True, slots=True)
class Division:
    piece_bytes: int
    by_path: bool
    """The workers can open the files."""
    busy_workers: int
    """How many would have work, if each took whole files."""

    def takes_whole(self, compression: str | None) -> bool:
        """Whether workers unpack files of their own, because one process could not feed them."""
        return self.busy_workers > (1 if compression in ("bz2", "xz") else _FED_WORKERS)


class Meter:
    """Follows how far a file has been read, in stored bytes."""

    def __init__(self, file: File) -> None:
        self._stream: IO[bytes] | None = None
        self._size, self._counted = file.stored_size(), 0

        def open_file() -> IO[bytes]:
            self._stream = file.open()
            return self._stream

        self.file = replace(file, open=open_file)

    def advance(self) -> int:
        """The bytes since the last call."""
        stream, before = self._stream, self._counted
        position = self._size if stream is None or stream.closed else stream.tell()
        self._counted = max(before, min(position, self._size))
        return self._counted - before


def text_format(source: File, limits: Limits) -> TextFormat | None:
    """How kernels read a file, if it has rows of text in UTF-8."""
    kind, name = file_format(source), str(source)
    if kind not in ("text", "json", "jsonl", "csv", "tsv"):
        return None
    file = TextFile.inspect(source, limits)
    head = file.head(CHUNK_BYTES)
    if file.encoding != "utf-8" or ("\r" in head and "\n" not in head):
        return None
    mark = BOM * file.has_bom
    if kind == "text":
        return TextFormat(name, limits, len(file.encode(mark)))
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


def text_pieces(file: File, form: TextFormat, division: Division) -> Iterator[Piece]:
    path, size = _shared_path(file, division), file.stored_size()
    if path and form.cuts_at_any_line and compression_of(file) is None:
        check_size(file, size, form.limits.unpacked_bytes, form.limits)
        for start in range(form.header_bytes, size, division.piece_bytes):
            yield ByteRange(form, path, start, min(size, start + division.piece_bytes))
    elif path and division.takes_whole(compression_of(file)):
        yield WholeFile(form, path)
    else:
        meter = Meter(file)
        blocks = form.blocks(after_header(form, checked_chunks(meter.file, form.limits)))
        for number, some in enumerate(grouped(blocks, len, division.piece_bytes)):
            yield Blocks(form, some, number == 0, meter.advance())


def arrow_pieces(
    file: File, columns: Sequence[str], limits: Limits, division: Division
) -> Iterator[Piece]:
    path = _shared_path(file, division)
    if path and compression_of(file) is None:
        with arrow.open_reader(file, limits) as (kind, reader):
            sizes = arrow.group_sizes(reader) if kind == "parquet" else []
        most = _MAX_GROUP_PIECES * division.piece_bytes
        if sizes and (division.takes_whole(None) or (len(sizes) > 1 and max(sizes) <= most)):
            for some in grouped(range(len(sizes)), sizes.__getitem__, division.piece_bytes):
                share = sum(sizes[n] for n in some) * file.stored_size() // max(1, sum(sizes))
                yield RowGroups(str(file), path, range(some[0], some[-1] + 1), columns, share)
            return
    meter = Meter(file)
    batches = arrow.scan_batches(meter.file, columns, limits)
    yield from table_pieces(str(file), batches, division, meter.advance)


def table_pieces(
    name: str, batches: Iterable[Any], division: Division, advance: Callable[[], int] = int
) -> Iterator[Piece]:
    """Pieces of Arrow record batches."""
    slices = (
        batch.slice(start, rows)
        for batch in batches
        for rows in [max(1, len(batch) * division.piece_bytes // max(1, batch.nbytes))]
        for start in range(0, len(batch), rows)
    )
    for some in grouped(slices, lambda batch: batch.nbytes, division.piece_bytes):
        yield Tables(name, some, advance())


def document_pieces(
    rows: Iterable[Row], reader: DocumentReader, division: Division, advance: Callable[[], int]
) -> Iterator[Piece]:
    """Pieces of what only the ordinary reader can read."""
    documents: list[Document] = []
    tally, size = Tally(), 0

    def piece() -> Piece:
        tally.rows, tally.stored_bytes = len(documents), advance()
        tally.found = set(reader.records.found)
        return Documents(documents, tally)

    for row in rows:
        documents.append(reader.read(row, PieceRow(len(documents)), tally.unread))
        if isinstance(row.value, dict | Mapping):
            tally.keys.setdefault(tuple(row.value), row.place)
        size += len(documents[-1].text) + _DOCUMENT_BYTES
        if size >= division.piece_bytes:
            yield piece()
            documents, tally, size = [], Tally(), 0
    if documents:
        yield piece()


def _shared_path(file: File, division: Division) -> Path | None:
    return file.path.absolute() if file.path and division.by_path else None


def grouped(
    items: Iterable[Item], size_of: Callable[[Item], int], size: int
) -> Iterator[list[Item]]:
    """Neighbours, until they come to about `size`."""
    held, total = [], 0
    for item in items:
        held.append(item)
        total += size_of(item)
        if total >= size * 0.9:
            yield held
            held, total = [], 0
    if held:
        yield held
