"""Arrow rows as Python values, with the cells of Arrow's JSON, map and binary types decoded.

`datasets` uses the JSON type wherever rows or turns differ in their keys or types, and some writers
of Parquet store text as bytes.
"""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

_Decoder = Callable[[Any], Any]


def arrow_records(batch: Any) -> list[dict[str, Any]]:
    """The rows of an Arrow table or record batch, as JSON Lines would have given them."""
    records = batch.to_pylist()
    decode = _struct_decoder(batch.schema)
    return records if decode is None else [decode(record) for record in records]


def as_text(value: bytes | None) -> str | bytes | None:
    """The text of bytes that are valid UTF-8; any other value as it is."""
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value


def _decoder(field: Any) -> _Decoder | None:
    """None if there is nothing to decode at any depth."""
    import pyarrow

    kind = field.type
    # A pyarrow that does not know the type leaves its name in the metadata.
    unknown = (field.metadata or {}).get(b"ARROW:extension:name") == b"arrow.json"
    if unknown or getattr(kind, "extension_name", None) == "arrow.json":
        return _load
    if pyarrow.types.is_dictionary(kind):
        return _decoder(field.with_type(kind.value_type))
    if str(kind) in ("binary", "large_binary", "binary_view"):
        return as_text
    if pyarrow.types.is_map(kind):
        return partial(_mapping, _decoder(kind.item_field))
    if pyarrow.types.is_struct(kind):
        return _struct_decoder(kind)
    if hasattr(kind, "value_field") and (decode := _decoder(kind.value_field)):
        return lambda items: items and [decode(item) for item in items]
    return None


def _struct_decoder(fields: Iterable[Any]) -> _Decoder | None:
    decoders = {field.name: decode for field in fields if (decode := _decoder(field))}
    if not decoders:
        return None
    return lambda cells: cells and cells | {key: load(cells[key]) for key, load in decoders.items()}


def _mapping(decode: _Decoder | None, pairs: list[tuple[Any, Any]] | None) -> dict[str, Any] | None:
    """A map as a dict. A key may come twice, and then gets a number."""
    if pairs is None:
        return None
    cells: dict[str, Any] = {}
    for key, value in pairs:
        name = str(as_text(key) if isinstance(key, bytes) else key)
        cells[f"{name} {len(cells)}" if name in cells else name] = (
            decode(value) if decode else value
        )
    return cells


def _load(text: str | None) -> Any:
    try:
        return text and json.loads(text)
    except (ValueError, RecursionError):
        return text
