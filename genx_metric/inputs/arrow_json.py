"""Arrow rows as Python values, with the cells of Arrow's JSON type decoded.

`datasets` uses that type wherever rows or turns differ in their keys or types.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any

_Decoder = Callable[[Any], Any]


def arrow_records(batch: Any) -> list[dict[str, Any]]:
    """The rows of an Arrow table or record batch, as JSON Lines would have given them."""
    records = batch.to_pylist()
    decode = _struct_decoder(batch.schema)
    return records if decode is None else [decode(record) for record in records]


def _decoder(field: Any) -> _Decoder | None:
    """None if there is no JSON at any depth."""
    import pyarrow

    kind = field.type
    # A pyarrow that does not know the type leaves its name in the metadata.
    unknown = (field.metadata or {}).get(b"ARROW:extension:name") == b"arrow.json"
    if unknown or getattr(kind, "extension_name", None) == "arrow.json":
        return _load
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


def _load(text: str | None) -> Any:
    try:
        return text and json.loads(text)
    except (ValueError, RecursionError):
        return text
