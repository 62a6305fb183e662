"""Parquet and Arrow files, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import numbered
from genx_metric.inputs.streams import check_size, reading, seekable
from genx_metric.inputs.table import Table

_BATCH_ROWS = 1000


def read(path: Path, limits: Limits) -> Table:
    with _open(path, limits) as (_, reader):
        names = _schema(reader).names

    def records(wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
        with _open(path, limits) as (_, reader):
            size = 0
            for batch in _batches(reader, list(dict.fromkeys(wanted)), limits):
                # Parquet stores a repeated text once, so its own sizes can be far too small.
                size += batch.nbytes
                check_size(path, size, limits.unpacked_bytes, limits, packed=False)
                for start in range(0, len(batch), _BATCH_ROWS):
                    yield from batch.slice(start, _BATCH_ROWS).to_pylist()

    return Table(str(path), lambda wanted: numbered(records(wanted), str(path)), names or None)


def write(path: Path, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    import pyarrow

    def batches() -> Iterator[Any]:
        with _open(path, limits) as (_, reader):
            yield from _batches(reader, None, limits)

    with _open(path, limits) as (kind, reader):
        schema = _schema(reader)
        codec = _codec(reader) if kind == "parquet" else ""
    if kind == "parquet":
        write_parquet(schema, batches(), keep, output, codec)
        return
    new = pyarrow.ipc.new_file if kind == "file" else pyarrow.ipc.new_stream
    with new(output, schema) as writer:
        _write_kept(writer, batches(), keep)


def write_parquet(
    schema: Any, batches: Iterable[Any], keep: Keep, output: BinaryIO, codec: str = "snappy"
) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(output, schema, compression=codec) as writer:
        _write_kept(writer, batches, keep)


def _write_kept(writer: Any, batches: Iterable[Any], keep: Keep) -> None:
    start = 0
    for batch in batches:
        mask = [keep(start + offset) for offset in range(len(batch))]
        start += len(batch)
        if any(mask):
            writer.write(batch.filter(mask))


@contextmanager
def _open(path: Path, limits: Limits) -> Iterator[tuple[str, Any]]:
    import pyarrow.parquet

    errors = (pyarrow.ArrowException, ValueError, OverflowError, KeyError)
    with reading(path, "Parquet or Arrow", *errors), seekable(path, limits) as file:
        start = file.read(6)
        file.seek(0)
        if start == b"ARROW1":
            yield "file", pyarrow.ipc.open_file(file)
        elif start.startswith(b"\xff\xff\xff\xff"):
            yield "stream", pyarrow.ipc.open_stream(file)
        else:
            # Unbuffered, it would load a whole row group, and often that is the whole file.
            reader = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            check_size(path, sum(_group_sizes(reader)), limits.unpacked_bytes, limits)
            yield "parquet", reader


def _group_sizes(reader: Any) -> list[int]:
    return [reader.metadata.row_group(n).total_byte_size for n in range(reader.num_row_groups)]


def _schema(reader: Any) -> Any:
    return reader.schema_arrow if hasattr(reader, "schema_arrow") else reader.schema


def _batches(reader: Any, columns: list[str] | None, limits: Limits) -> Iterator[Any]:
    for batch in _unchecked_batches(reader, columns, limits):
        # Arrow trusts a file's offsets, and damaged ones crash the process.
        batch.validate(full=True)
        yield batch


def _unchecked_batches(reader: Any, columns: list[str] | None, limits: Limits) -> Iterator[Any]:
    if hasattr(reader, "iter_batches"):
        # One stored value can fill its row group and stand for every row of a batch.
        largest = max([1, *_group_sizes(reader)])
        rows = min(max(limits.loaded_bytes // largest, 1), _BATCH_ROWS)
        return reader.iter_batches(rows, columns=columns, use_threads=False)
    if hasattr(reader, "get_batch"):
        reader = map(reader.get_batch, range(reader.num_record_batches))
    return (batch if columns is None else batch.select(columns) for batch in reader)


def _codec(reader: Any) -> str:
    if not (reader.num_row_groups and reader.metadata.num_columns):
        return "snappy"
    name = reader.metadata.row_group(0).column(0).compression
    return {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}.get(name, name)
