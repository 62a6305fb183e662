"""Writing batches as Parquet, stored in the way that their source is."""

import base64
import io
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from genx_metric.inputs.formats import parquet_footer
from genx_metric.inputs.formats.arrow_rows import without_views

_NEW_GROUP_BYTES = 32 * 2**20
_LARGEST_GROUP_BYTES = 2**29
"""Arrow needs a whole row group in memory to write it, so a larger one is divided."""
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "UNKNOWN": "lz4"}
"""Arrow has no name for Hadoop's older framing of LZ4, which it reads and does not write."""
_ENCODINGS = {
    *("BYTE_STREAM_SPLIT", "DELTA_BINARY_PACKED"),
    *("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"),
}


def write_parquet(
    schema: Any, batches: Iterable[tuple[Hashable, Any]], output: IO[bytes], like: bytes | None
) -> None:
    """Write batches, each with the label of its row group, or None if it came from none.

    `like` is the footer of the Parquet file whose types, metadata and settings the output gets.
    """
    # Arrow cannot write nested views to Parquet, where they are stored as plain strings anyway.
    plain = pa.schema(without_views(pa.struct(schema)))
    if plain != schema:
        batches = ((label, batch.cast(plain)) for label, batch in batches)
    if like is None:
        stored = {b"ARROW:schema": base64.b64encode(schema.serialize())}
        metadata, settings = (schema.metadata or {}) | stored, {}
    else:
        source = parquet_footer.parsed(like)
        metadata, settings = source.metadata, _settings(source, plain)
    sink = _Sink(output)
    # Every reader knows the first version of data pages.
    with pq.ParquetWriter(
        sink, plain, store_schema=False, data_page_version="1.0", **settings
    ) as writer:
        for group in _row_groups(batches):
            writer.write_table(group, len(group))
        if metadata:
            writer.add_key_value_metadata(metadata)
        sink.output = end = io.BytesIO()
    footer = parquet_footer.read_footer(end)
    output.write(end.getvalue()[: -len(footer)])
    output.write(footer if like is None else parquet_footer.with_schema_of(like, footer))


class _Sink(io.RawIOBase):
    """Passes bytes on to an output that can be swapped, to catch the footer."""

    def __init__(self, output: IO[bytes]) -> None:
        self.output = output

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.output.write(data)
        return len(data)


def _row_groups(batches: Iterable[tuple[Hashable, Any]]) -> Iterator[Any]:
    for label, own in groupby(batches, itemgetter(0)):
        most = _NEW_GROUP_BYTES if label is None else _LARGEST_GROUP_BYTES
        group, size = list[Any](), 0
        for _, batch in own:
            group.append(batch)
            size += batch.get_total_buffer_size()
            if size >= most:  # The batches may share a dictionary, which counts once.
                size = pa.Table.from_batches(group).get_total_buffer_size()
            if size >= most:
                yield pa.Table.from_batches(group)
                group, size = [], 0
        if group:
            yield pa.Table.from_batches(group)


def _settings(source: Any, schema: Any) -> dict[str, Any]:
    """The writer's options for storing each column as the source's first rows are stored."""
    groups = [*map(source.row_group, range(source.num_row_groups))]
    leaves = [*map(source.schema.column, range(source.num_columns))]
    decimals = [leaf.physical_type for leaf in leaves if leaf.logical_type.type == "DECIMAL"]
    settings: dict[str, Any] = {
        "store_decimal_as_integer": not {"INT32", "INT64"}.isdisjoint(decimals)
    }
    if (first := next((group for group in groups if group.num_rows), None)) is None:
        return settings
    pq.ParquetWriter(empty := io.BytesIO(), schema, **settings).close()
    written = [*map(pq.read_metadata(empty).schema.column, range(source.num_columns))]
    chunks = {leaf.path: first.column(n) for n, leaf in enumerate(written)}
    coded = [path for path, own in chunks.items() if any("DICT" in e for e in own.encodings)]
    counted = [
        leaf.path for n, leaf in enumerate(written) if any(g.column(n).is_stats_set for g in groups)
    ]
    encodings = {
        leaf.path: name
        for leaf, own in zip(written, leaves, strict=True)
        if leaf.path not in coded and leaf.physical_type == own.physical_type
        for name in _ENCODINGS.intersection(chunks[leaf.path].encodings)
    }
    rows = max(group.num_rows for group in groups)
    # Releases of Arrow that cannot write Bloom filters do not tell of them either.
    if filtered := [p for p, own in chunks.items() if getattr(own, "bloom_filter_offset", None)]:
        settings["bloom_filter_options"] = {path: {"ndv": rows} for path in filtered}
    is_sorted = all(group.sorting_columns == first.sorting_columns for group in groups)
    return settings | {
        "compression": {p: _CODECS.get(c.compression, c.compression) for p, c in chunks.items()},
        "use_dictionary": coded,
        "column_encoding": encodings or None,
        "write_statistics": counted,
        "write_page_index": any(own.has_offset_index for own in chunks.values()),
        "sorting_columns": first.sorting_columns if is_sorted else None,
    }
