"""Parquet and Arrow files, a batch at a time."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, BinaryIO

from genx_metric.errors import InputError
from genx_metric.inputs.files import File, check_size, reading, seekable
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import arrow_records, arrow_table, numbered
from genx_metric.inputs.table import Table

if TYPE_CHECKING:
    from genx_metric.inputs.formats.arrow_rows import ReadBatches

_BATCH_ROWS = 1000
_SCANNED_BYTES = 2**20


def read(source: File, limits: Limits) -> Table:
    name, schema = str(source), read_schema(source, limits)

    def records(wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
        with open_reader(source, limits) as (_, reader):
            size = 0
            for batch in _unchecked_batches(reader, list(dict.fromkeys(wanted)), limits):
                size = _checked(source, batch, size, limits)
                for start in range(0, len(batch), _BATCH_ROWS):
                    yield from arrow_records(batch.slice(start, _BATCH_ROWS))

    return arrow_table(name, lambda wanted: numbered(records(wanted), name), schema, is_file=True)


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    _write(source, partial(stored_batches, source, limits), keep, output, limits)


def check_writable(source: File, limits: Limits) -> None:
    """Raise now if `write` would fail on the file's types, by trying it on the first rows."""
    import pyarrow

    first = [(label, batch[:2]) for label, batch in islice(stored_batches(source, limits), 1)]
    try:
        _write(source, lambda _: first, lambda row: row == 0, io.BytesIO(), limits)
    except pyarrow.ArrowException as error:
        raise InputError(
            f"The rows of {source} cannot be written again with their types ({error}). "
            "Leave out that column, or give it a plainer type."
        ) from error


def may_hold_unused_text(source: File, limits: Limits) -> bool:
    """Whether a file that loses no row has to be written anew, for text that no row of it has."""
    from genx_metric.inputs.formats import arrow_rows

    with open_reader(source, limits) as (kind, reader):
        schema = _schema(reader)
    read = partial(stored_batches, source, limits)
    return arrow_rows.may_hold_unused_text(schema, read, stores_views=kind != "parquet")


def read_schema(source: File, limits: Limits) -> Any:
    with open_reader(source, limits) as (_, reader):
        return _schema(reader)


def stored_schema(source: File, limits: Limits) -> Any:
    """The schema of `stored_batches`."""
    with _opened(source, limits) as (kind, reader, file):
        return _schema(_as_stored(kind, reader, file))


def stored_batches(
    source: File, limits: Limits, columns: Sequence[str] | None = None
) -> Iterator[tuple[Any, Any]]:
    """Batches for writing again, each with its row group's number or with its own metadata."""
    with _opened(source, limits) as (kind, reader, file):
        reader, size = _as_stored(kind, reader, file), 0
        if len(set(names := _schema(reader).names)) < len(names):
            columns = None
        if kind == "parquet":
            read = partial(reader.iter_batches, _scanned_rows(reader), use_threads=False)
            groups = range(reader.num_row_groups)
            pairs = ((batch, n) for n in groups for batch in read([n], columns))
        elif kind == "file":
            pairs = (
                reader.get_batch_with_custom_metadata(n) for n in range(reader.num_record_batches)
            )
        else:
            pairs = reader.iter_batches_with_custom_metadata()
        for batch, label in pairs:
            size = _checked(source, batch, size, limits)
            yield label, batch if columns is None else batch.select(columns)


def parquet_footer_of(source: File, limits: Limits) -> bytes | None:
    """None for an Arrow file."""
    from genx_metric.inputs.formats.parquet_footer import read_footer

    with _opened(source, limits) as (kind, _, file):
        return read_footer(file) if kind == "parquet" else None


def scan_batches(
    source: File, wanted: Sequence[str] | None, limits: Limits, groups: range | None = None
) -> Iterator[Any]:
    """Some or all columns, in batches that are sized for speed; of Parquet, only these groups."""
    columns, size = None if wanted is None else list(dict.fromkeys(wanted)), 0
    with open_reader(source, limits) as (kind, reader):
        if kind == "parquet":
            batches = _parquet_batches(reader, _scanned_rows(reader), columns, groups)
        else:
            batches = _unchecked_batches(reader, columns, limits)
        for batch in batches:
            size = _checked(source, batch, size, limits)
            yield batch


def fits_json(kind: Any) -> bool:
    """Whether JSON can hold the values of an Arrow type."""
    import pyarrow

    types = pyarrow.types
    if hasattr(kind, "storage_type"):
        return fits_json(kind.storage_type)
    if types.is_dictionary(kind):
        return fits_json(kind.value_type)
    if types.is_nested(kind):
        return all(fits_json(kind.field(n).type) for n in range(kind.num_fields))
    is_scalar = (types.is_null, types.is_boolean, types.is_integer, types.is_floating)
    return "string" in str(kind) or any(test(kind) for test in is_scalar)


def _write(
    source: File, read: "ReadBatches[Any]", keep: Keep, output: BinaryIO, limits: Limits
) -> None:
    """Write the kept rows of a file's batches, stored as that file is."""
    from genx_metric.inputs.formats.arrow_rows import kept_batches
    from genx_metric.inputs.formats.arrow_writing import ArrowLayout, write_arrow
    from genx_metric.inputs.formats.parquet_footer import read_footer
    from genx_metric.inputs.formats.parquet_writing import write_parquet

    with _opened(source, limits) as (kind, reader, file):
        schema = _schema(_as_stored(kind, reader, file))
        if kind == "parquet":
            write = partial(write_parquet, like=read_footer(file))
        else:
            write = partial(write_arrow, like=ArrowLayout.of(file, reader))
    write(schema, kept_batches(schema, read, keep), output)


@contextmanager
def open_reader(source: File, limits: Limits) -> Iterator[tuple[str, Any]]:
    with _opened(source, limits) as (kind, reader, _):
        yield kind, reader


@contextmanager
def _opened(source: File, limits: Limits) -> Iterator[tuple[str, Any, IO[bytes]]]:
    import pyarrow

    errors = (pyarrow.ArrowException, ValueError, OverflowError, KeyError)
    with reading(source, "Parquet or Arrow", *errors), seekable(source, limits) as file:
        start = file.read(6)
        file.seek(0)
        if start == b"ARROW1":
            yield "file", pyarrow.ipc.open_file(file), file
        elif start.startswith(b"\xff\xff\xff\xff"):
            yield "stream", pyarrow.ipc.open_stream(file), file
        else:
            reader = _parquet_reader(file)
            check_size(source, sum(group_sizes(reader)), limits.unpacked_bytes, limits)
            yield "parquet", reader, file


def _parquet_reader(file: IO[bytes], metadata: Any = None) -> Any:
    import pyarrow.parquet

    # Unbuffered, it would load a whole row group, and often that is the whole file.
    buffered = {"buffer_size": 2**20, "pre_buffer": False}
    # As nanoseconds, INT96 timestamps would wrap outside the years 1677 to 2262.
    return pyarrow.parquet.ParquetFile(
        file, metadata=metadata, coerce_int96_timestamp_unit="us", **buffered
    )


def _as_stored(kind: str, reader: Any, file: IO[bytes]) -> Any:
    """A reader that gives INT96 timestamps as their bytes, since no Arrow type holds them all."""
    if kind != "parquet" or all(leaf.physical_type != "INT96" for leaf in reader.schema):
        return reader
    from genx_metric.inputs.formats.parquet_footer import parsed, read_footer, with_int96_as_bytes

    return _parquet_reader(file, parsed(with_int96_as_bytes(read_footer(file))))


def group_sizes(reader: Any) -> list[int]:
    return [reader.metadata.row_group(n).total_byte_size for n in range(reader.num_row_groups)]


def _schema(reader: Any) -> Any:
    return reader.schema_arrow if hasattr(reader, "schema_arrow") else reader.schema


def _checked(source: File, batch: Any, size: int, limits: Limits) -> int:
    """Check a batch, and add it to the size of those before it."""
    # Arrow trusts a file's offsets, and damaged ones crash the process.
    batch.validate(full=True)
    # Parquet stores a repeated text once, so its own sizes can be far too small.
    size += batch.get_total_buffer_size()  # `nbytes` crashes on some nested types.
    check_size(source, size, limits.unpacked_bytes, limits, packed=False)
    return size


def _scanned_rows(reader: Any) -> int:
    mean = sum(group_sizes(reader)) // max(1, reader.metadata.num_rows)
    return min(max(_SCANNED_BYTES // max(1, mean), 1), _BATCH_ROWS)


def _parquet_batches(
    reader: Any, rows: int, columns: list[str] | None, groups: range | None = None
) -> Iterator[Any]:
    from genx_metric.inputs.formats.arrow_rows import nests_dictionary

    numbers = list(groups or range(reader.num_row_groups))
    # Arrow cannot join the nested dictionaries of two row groups into one batch.
    for some in [[n] for n in numbers] if nests_dictionary(reader.schema_arrow) else [numbers]:
        yield from reader.iter_batches(rows, some, columns, use_threads=False)


def _unchecked_batches(reader: Any, columns: list[str] | None, limits: Limits) -> Iterator[Any]:
    if hasattr(reader, "iter_batches"):
        # One stored value can fill its row group and stand for every row of a batch.
        largest = max([1, *group_sizes(reader)])
        rows = min(max(limits.loaded_bytes // largest, 1), _BATCH_ROWS)
        return _parquet_batches(reader, rows, columns)
    if hasattr(reader, "get_batch"):
        reader = map(reader.get_batch, range(reader.num_record_batches))
    return (batch if columns is None else batch.select(columns) for batch in reader)
