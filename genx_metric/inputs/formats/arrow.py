"""Parquet and Arrow files, a batch at a time."""

import base64
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO

from genx_metric.errors import InputError
from genx_metric.inputs.files import File, check_size, reading, seekable
from genx_metric.inputs.formats.text import Keep
from genx_metric.inputs.limits import Limits
from genx_metric.inputs.objects import arrow_records, numbered
from genx_metric.inputs.table import Table

_BATCH_ROWS = 1000
_SCANNED_BYTES = 2**20
_GROUP_BYTES = 32 * 2**20


def read(source: File, limits: Limits) -> Table:
    names = read_schema(source, limits).names

    def records(wanted: Sequence[str]) -> Iterator[dict[str, Any]]:
        with open_reader(source, limits) as (_, reader):
            size = 0
            for batch in _batches(reader, list(dict.fromkeys(wanted)), limits):
                # Parquet stores a repeated text once, so its own sizes can be far too small.
                size += batch.nbytes
                check_size(source, size, limits.unpacked_bytes, limits, packed=False)
                for start in range(0, len(batch), _BATCH_ROWS):
                    yield from arrow_records(batch.slice(start, _BATCH_ROWS))

    return Table(str(source), lambda wanted: numbered(records(wanted), str(source)), names or None)


def write(source: File, keep: Keep, output: BinaryIO, limits: Limits) -> None:
    write_batches(source, read_batches(source, limits), keep, output, limits)


def check_writable(source: File, limits: Limits) -> None:
    """Raise now if `write` would fail on the file's types, by trying it on the first rows."""
    import pyarrow

    first = [batch.slice(0, 2) for batch in islice(read_batches(source, limits), 1)]
    try:
        write_batches(source, first, lambda row: row == 0, io.BytesIO(), limits)
    except pyarrow.ArrowException as error:
        raise InputError(
            f"The rows of {source} cannot be written again with their types ({error}). "
            "Leave out that column, or give it a plainer type."
        ) from error


def read_schema(source: File, limits: Limits) -> Any:
    with open_reader(source, limits) as (_, reader):
        return _schema(reader)


def read_batches(source: File, limits: Limits) -> Iterator[Any]:
    with open_reader(source, limits) as (_, reader):
        yield from _batches(reader, None, limits)


def scan_batches(
    source: File, wanted: Sequence[str] | None, limits: Limits, groups: range | None = None
) -> Iterator[Any]:
    """Some or all columns, in batches that are sized for speed; of Parquet, only these groups."""
    columns, size = None if wanted is None else list(dict.fromkeys(wanted)), 0
    with open_reader(source, limits) as (kind, reader):
        if kind == "parquet":
            mean = sum(group_sizes(reader)) // max(1, reader.metadata.num_rows)
            rows = min(max(_SCANNED_BYTES // max(1, mean), 1), _BATCH_ROWS)
            batches = reader.iter_batches(rows, groups and list(groups), columns, use_threads=False)
        else:
            batches = _unchecked_batches(reader, columns, limits)
        for batch in batches:
            batch.validate(full=True)
            size += batch.nbytes
            check_size(source, size, limits.unpacked_bytes, limits, packed=False)
            yield batch


def write_parquet(
    schema: Any, batches: Iterable[Any], keep: Keep, output: BinaryIO, codec: str = "snappy"
) -> None:
    import pyarrow.parquet

    # Arrow cannot write nested views to Parquet, where they are stored as plain strings anyway.
    plain = pyarrow.schema(_without_views(pyarrow.struct(schema)), schema.metadata)
    is_plain = plain == schema
    with pyarrow.parquet.ParquetWriter(
        output, plain, compression=codec, store_schema=is_plain
    ) as writer:
        group, size = list[Any](), 0
        for batch in _kept(batches if is_plain else (b.cast(plain) for b in batches), keep):
            group += batch.to_batches() if isinstance(batch, pyarrow.Table) else [batch]
            if (size := size + batch.nbytes) >= _GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pyarrow.Table.from_batches(group))
        if not is_plain:
            stored = {b"ARROW:schema": base64.b64encode(schema.serialize())}
            writer.add_key_value_metadata((schema.metadata or {}) | stored)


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


def write_batches(
    source: File, batches: Iterable[Any], keep: Keep, output: BinaryIO, limits: Limits
) -> None:
    """Write the kept rows of a file's batches, in that file's format."""
    import pyarrow

    with open_reader(source, limits) as (kind, reader):
        schema = _schema(reader)
        codec = _codec(reader) if kind == "parquet" else ""
    if kind == "parquet":
        write_parquet(schema, batches, keep, output, codec)
        return
    new = pyarrow.ipc.new_file if kind == "file" else pyarrow.ipc.new_stream
    with new(output, schema) as writer:
        for batch in _kept(batches, keep):
            writer.write(batch)


def _kept(batches: Iterable[Any], keep: Keep) -> Iterator[Any]:
    import pyarrow

    start = 0
    for batch in batches:
        mask = list(map(keep, range(start, start + len(batch))))
        start += len(batch)
        if any(mask):
            columns = [_filter(column, pyarrow.array(mask)) for column in batch.columns]
            yield type(batch).from_arrays(columns, schema=batch.schema)


def _filter(column: Any, mask: Any) -> Any:
    """Arrow cannot filter `string_view`, and slices of it would carry the dropped rows' bytes."""
    plain = _without_views(column.type)
    if plain == column.type:
        return column.filter(mask)
    return column.cast(plain).filter(mask).cast(column.type)


def _without_views(kind: Any) -> Any:
    import pyarrow as pa

    fields = [kind.field(n) for n in range(kind.num_fields)]
    fields = [field.with_type(_without_views(field.type)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(fields)
    if pa.types.is_map(kind):
        return pa.map_(*fields[0].type, keys_sorted=kind.keys_sorted)
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(fields[0], getattr(kind, "list_size", -1))
    if pa.types.is_large_list(kind):
        return pa.large_list(fields[0])
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


@contextmanager
def open_reader(source: File, limits: Limits) -> Iterator[tuple[str, Any]]:
    import pyarrow.parquet

    errors = (pyarrow.ArrowException, ValueError, OverflowError, KeyError)
    with reading(source, "Parquet or Arrow", *errors), seekable(source, limits) as file:
        start = file.read(6)
        file.seek(0)
        if start == b"ARROW1":
            yield "file", pyarrow.ipc.open_file(file)
        elif start.startswith(b"\xff\xff\xff\xff"):
            yield "stream", pyarrow.ipc.open_stream(file)
        else:
            # Unbuffered, it would load a whole row group, and often that is the whole file.
            reader = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            check_size(source, sum(group_sizes(reader)), limits.unpacked_bytes, limits)
            yield "parquet", reader


def group_sizes(reader: Any) -> list[int]:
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
        largest = max([1, *group_sizes(reader)])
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
