"""A Parquet file's footer, edited so that a copy has its source's own Parquet schema.

Arrow has no type for some of Parquet's. It reads an INT96 timestamp as 64 bits of nanoseconds,
which wrap outside the years 1677 to 2262, and writes an INTERVAL or an ENUM back as plain bytes.
So INT96 is read as the 12 bytes that it is, and the copy's footer gets the source's types back.
The field numbers are those of the format's `parquet.thrift`.
"""

import io
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import pyarrow.parquet
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

_MAGIC, _TAIL_BYTES = b"PAR1", 8
_VERSION, _SCHEMA, _ROW_GROUPS = 1, 2, 4  # Of the file.
_CHUNKS, _CHUNK_METADATA = 1, 3  # Of a row group, and of its column chunk.
_TYPE, _TYPE_LENGTH, _PATH = 1, 2, 3  # The first two of a schema's element, the last of a chunk.
_INT96, _FIXED_BYTES = 3, 7
_SCALARS = {
    **{TType.BOOL: "Bool", TType.BYTE: "Byte", TType.I16: "I16", TType.I32: "I32"},
    **{TType.I64: "I64", TType.DOUBLE: "Double", TType.STRING: "Binary"},
}


class _Value(NamedTuple):
    """A struct is a dict of these by field number, and a list has its items' type beside them."""

    kind: int
    value: Any


_Struct = dict[int, _Value]


def read_footer(file: IO[bytes]) -> bytes:
    """The end of a Parquet file: its metadata, their length and the magic bytes."""
    file.seek(-_TAIL_BYTES, io.SEEK_END)
    file.seek(-_TAIL_BYTES - int.from_bytes(file.read(4), "little"), io.SEEK_END)
    return file.read()


def parsed(footer: bytes) -> Any:
    """Arrow's `FileMetaData` of a footer."""
    return pyarrow.parquet.read_metadata(io.BytesIO(_MAGIC + footer))


def with_int96_as_bytes(footer: bytes) -> bytes:
    """The footer under which Arrow reads each INT96 timestamp as its stored bytes."""
    file = _decoded(footer)
    for number, leaf in enumerate(_leaves(file)):
        if leaf[_TYPE].value == _INT96:
            leaf |= {_TYPE: _Value(TType.I32, _FIXED_BYTES), _TYPE_LENGTH: _Value(TType.I32, 12)}
            for chunk in _chunks(file, number):
                chunk[_TYPE] = leaf[_TYPE]
    return _encoded(file)


def with_schema_of(source: bytes, footer: bytes) -> bytes:
    """A copy's footer, with the version, names, annotations and INT96 types of its source's."""
    theirs, ours = parsed(source), parsed(footer)
    if _described(theirs) == _described(ours):
        return footer
    original, file = _decoded(source), _decoded(footer)
    # Older layouts of lists and maps name their parts otherwise, and store the same levels.
    fits = _levels(theirs) == _levels(ours)
    for number, (their, our) in enumerate(zip(_leaves(original), _leaves(file), strict=True)):
        if their[_TYPE].value == _INT96:
            our[_TYPE] = their[_TYPE]
            del our[_TYPE_LENGTH]
        # A decimal may be stored in another width.
        their.pop(_TYPE_LENGTH, None)
        their |= {key: our[key] for key in (_TYPE, _TYPE_LENGTH) if key in our}
        path = next((chunk[_PATH] for chunk in _chunks(original, number) if fits), None)
        for chunk in _chunks(file, number):
            chunk |= {_TYPE: our[_TYPE], _PATH: path or chunk[_PATH]}
    if fits:
        file |= {key: original[key] for key in (_VERSION, _SCHEMA)}
    return _encoded(file)


def _described(metadata: Any) -> tuple[str, str]:
    return metadata.format_version, str(metadata.schema).partition("\n")[2]


def _levels(metadata: Any) -> list[tuple[int, int]]:
    columns = map(metadata.schema.column, range(metadata.num_columns))
    return [(column.max_definition_level, column.max_repetition_level) for column in columns]


def _leaves(file: _Struct) -> list[_Struct]:
    return [element for element in file[_SCHEMA].value[1][1:] if _TYPE in element]


def _chunks(file: _Struct, column: int) -> Iterator[_Struct]:
    for group in file[_ROW_GROUPS].value[1]:
        yield group[_CHUNKS].value[1][column][_CHUNK_METADATA].value


def _decoded(footer: bytes) -> _Struct:
    return _read(TCompactProtocol(TMemoryBuffer(footer)), TType.STRUCT)


def _encoded(file: _Struct) -> bytes:
    _write(TCompactProtocol(buffer := TMemoryBuffer()), TType.STRUCT, file)
    return (data := buffer.getvalue()) + len(data).to_bytes(4, "little") + _MAGIC


def _read(protocol: Any, kind: int) -> Any:
    if kind == TType.LIST:
        item, count = protocol.readListBegin()
        items = [_read(protocol, item) for _ in range(count)]
        protocol.readListEnd()
        return item, items
    if kind != TType.STRUCT:
        return getattr(protocol, f"read{_SCALARS[kind]}")()
    fields: _Struct = {}
    protocol.readStructBegin()
    while (field := protocol.readFieldBegin())[1] != TType.STOP:
        fields[field[2]] = _Value(field[1], _read(protocol, field[1]))
        protocol.readFieldEnd()
    protocol.readStructEnd()
    return fields


def _write(protocol: Any, kind: int, value: Any) -> None:
    if kind == TType.LIST:
        protocol.writeListBegin(value[0], len(value[1]))
        for item in value[1]:
            _write(protocol, value[0], item)
        protocol.writeListEnd()
    elif kind != TType.STRUCT:
        getattr(protocol, f"write{_SCALARS[kind]}")(value)
    else:
        protocol.writeStructBegin("")
        for number, field in sorted(value.items()):
            protocol.writeFieldBegin("", field.kind, number)
            _write(protocol, *field)
            protocol.writeFieldEnd()
        protocol.writeFieldStop()
        protocol.writeStructEnd()
