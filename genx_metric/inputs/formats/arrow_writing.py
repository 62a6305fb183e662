"""Writing batches as an Arrow file or stream, stored in the way that their source is.

Arrow's reader does not tell how a file is compressed, so that is looked up in the header of the
first batch. The field numbers are those of the format's `File.fbs` and `Message.fbs`.
"""

import io
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

import pyarrow as pa
from flatbuffers.number_types import Int8Flags, Int64Flags, UOffsetTFlags
from flatbuffers.table import Table

_BATCH_BLOCKS, _HEADER, _COMPRESSION, _CODEC = 3, 2, 3, 0
_CODECS = ("lz4", "zstd")
_TAIL_BYTES = 10


class ArrowLayout(NamedTuple):
    is_stream: bool
    options: Any
    metadata: Any
    """That of a file's footer, which is not the schema's."""

    @classmethod
    def of(cls, file: IO[bytes], reader: Any) -> "ArrowLayout":
        is_stream = not hasattr(reader, "get_batch")
        options = pa.ipc.IpcWriteOptions(use_threads=False)
        if (message := _first_batch(file, is_stream)) is not None:
            options.metadata_version = message.metadata_version
            header = _child(_root(message.metadata.to_pybytes()), _HEADER)
            if (compression := header and _child(header, _COMPRESSION)) is not None:
                options.compression = _CODECS[compression.GetSlot(_slot(_CODEC), 0, Int8Flags)]
        return cls(is_stream, options, getattr(reader, "metadata", None))


def write_arrow(
    schema: Any, batches: Iterable[tuple[Any, Any]], output: IO[bytes], like: ArrowLayout
) -> None:
    """Write batches, each with its own metadata."""
    new = pa.ipc.new_stream if like.is_stream else pa.ipc.new_file
    about = {"metadata": like.metadata} if like.metadata else {}
    with new(output, schema, options=like.options, **about) as writer:
        for metadata, batch in batches:
            writer.write_batch(batch, metadata)


def _first_batch(file: IO[bytes], is_stream: bool) -> Any:
    if is_stream:
        file.seek(0)
    else:
        file.seek(-_TAIL_BYTES, io.SEEK_END)
        file.seek(-_TAIL_BYTES - int.from_bytes(file.read(4), "little"), io.SEEK_END)
        footer = _root(file.read())
        if not ((blocks := footer.Offset(_slot(_BATCH_BLOCKS))) and footer.VectorLen(blocks)):
            return None
        file.seek(footer.Get(Int64Flags, footer.Vector(blocks)))
    messages = pa.ipc.MessageReader.open_stream(file)
    return next((message for message in messages if message.type == "record batch"), None)


def _slot(field: int) -> int:
    return 4 + 2 * field


def _root(data: bytes) -> Any:
    return Table(data, Table(data, 0).Get(UOffsetTFlags, 0))


def _child(table: Any, field: int) -> Any:
    offset = table.Offset(_slot(field))
    return Table(table.Bytes, table.Indirect(table.Pos + offset)) if offset else None
