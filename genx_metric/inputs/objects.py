"""Lists, arrays, frames and data sets as tables, without importing their libraries."""

import io
import json
import sys
from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Set,
    ValuesView,
)
from functools import partial
from typing import Any

from genx_metric.errors import InputError
from genx_metric.inputs.column_names import TOKENIZER_OUTPUTS, Role
from genx_metric.inputs.columns import listed
from genx_metric.inputs.table import Row, Table

_BATCH_ROWS = 1000
_BY_ID = 'For a dict of texts by id, pass {"id": list(texts), "text": list(texts.values())}.'
_Decoder = Callable[[Any], Any]


def is_a(value: object, module: str, *classes: str) -> bool:
    """`isinstance`, for a library that nobody may have imported."""
    types = (getattr(sys.modules.get(module), name, None) for name in classes)
    return any(kind is not None and isinstance(value, kind) for kind in types)


def is_repeatable(source: object) -> bool:
    """Whether an object gives its rows again. An iterable such as tqdm may wrap a generator."""
    is_stream = isinstance(source, Iterable) and not isinstance(source, Set | ValuesView)
    return not is_stream or hasattr(source, "__getitem__")


def object_table(source: Any, role: Role, name: str | None = None) -> Table:
    name = name or f"The {role.name}"
    if is_a(source, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise InputError(
            f"{name}: this data set has the splits {listed(list(source))}. "
            f"Pass one of them, as in dataset[{str(next(iter(source), 'train'))!r}]."
        )
    if is_a(source, "datasets", "Dataset", "IterableDataset"):
        return _dataset_table(source, name)
    if is_a(source, "pandas", "DataFrame"):
        return _frame_table(source, name)
    if is_a(source, "polars", "DataFrame"):
        return columns_table(source.to_dict(), name)
    if is_a(source, "pyarrow", "Table", "RecordBatch"):
        return _loaded_table(source, name)
    if isinstance(source, Mapping):
        return columns_table(source, name)
    _check_iterable(source, role, name)
    return Table(name, lambda _: numbered(source, name), is_file=False)


def arrow_batches(source: Any, wanted: Sequence[str]) -> Iterator[Any] | None:
    """Some columns as Arrow record batches, if that is how the source holds its rows."""
    columns = list(dict.fromkeys(wanted))
    if is_a(source, "datasets", "Dataset") and source.format["type"] != "custom":
        tables = _dataset_tables(source, columns)
        return (batch for table in tables for batch in table.combine_chunks().to_batches())
    if is_a(source, "pyarrow", "Table"):
        return iter(source.select(columns).to_batches())
    return iter([source.select(columns)]) if is_a(source, "pyarrow", "RecordBatch") else None


def arrow_records(batch: Any) -> list[dict[str, Any]]:
    """The rows of an Arrow table or record batch, as JSON Lines would have given them."""
    records = batch.to_pylist()
    decode = _struct_decoder(batch.schema)
    return records if decode is None else [decode(record) for record in records]


def arrow_table(
    name: str, read: Callable[[Sequence[str]], Iterable[Row]], schema: Any, *, is_file: bool
) -> Table:
    """A table whose columns are those of an Arrow schema."""
    others = frozenset(field.name for field in schema if not _may_hold_text(field.type))
    return Table(name, read, schema.names or None, is_file=is_file, without_text=others)


def _may_hold_text(kind: Any) -> bool:
    """The `path` beside the bytes of an image or a sound is none."""
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        return "string" in str(kind)
    fields = (kind.field(number) for number in range(kind.num_fields))
    return any(field.name != "path" and _may_hold_text(field.type) for field in fields)


def _numeric_columns(first_rows: Iterable[Mapping[str, Any]]) -> frozenset[str]:
    """Those that start with an array of numbers."""
    cells = next(iter(first_rows), {}).items()
    return frozenset(
        key for key, cell in cells if is_a(cell, "numpy", "ndarray") and cell.dtype.kind in "biuf"
    )


def as_text(value: bytes | None) -> str | bytes | None:
    """The text of bytes that are valid UTF-8; any other value as it is."""
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value


def numbered(values: Iterable[Any], name: str) -> Iterator[Row]:
    for number, value in enumerate(values):
        # A named tuple is a row with columns, not a document's sentences.
        yield Row(value._asdict() if hasattr(value, "_asdict") else value, f"{name}, row {number}")


def columns_table(columns: Mapping[str, Any], name: str) -> Table:
    """A table from a mapping of names to equally long lists."""
    if "input_ids" in columns and set(columns) <= TOKENIZER_OUTPUTS:
        columns = {"input_ids": columns["input_ids"]}  # So that the error is about token ids.
    for key, values in columns.items():
        if isinstance(values, str | bytes | Mapping | Set) or not _has_length(values):
            raise InputError(
                f"{name}: a dict must map column names to lists, but {listed([key])} is of type "
                f"{type(values).__name__}. Put a single row in a list. {_BY_ID}"
            )
    if len({len(values) for values in columns.values()}) > 1:
        lengths = ", ".join(f"{key!r} has {len(values):,}" for key, values in columns.items())
        raise InputError(f"{name}: the columns differ in length ({lengths}). Make them equal.")

    def read(wanted: Sequence[str]) -> Iterator[Row]:
        present = [key for key in wanted if key in columns] or list(columns)
        return numbered(_zipped_records({key: columns[key] for key in present}), name)

    numeric = _numeric_columns(_zipped_records(columns))
    return Table(name, read, list(columns) or None, is_file=False, without_text=numeric)


def _zipped_records(columns: Mapping[str, Iterable[Any]]) -> Iterator[dict[str, Any]]:
    for cells in zip(*columns.values(), strict=True):
        yield dict(zip(columns, cells, strict=True))


def _frame_table(frame: Any, name: str) -> Table:
    named_levels = [level for level in frame.index.names if level not in (None, *frame.columns)]
    if named_levels:
        frame = frame.reset_index(level=named_levels)

    def read(wanted: Sequence[str]) -> Iterator[Row]:
        names = list(frame.columns)
        return numbered(
            _zipped_records({key: frame.iloc[:, names.index(key)] for key in wanted}), name
        )

    numeric = _numeric_columns(_zipped_records(dict(frame.items())))
    return Table(name, read, list(frame.columns) or None, is_file=False, without_text=numeric)


def _loaded_table(table: Any, name: str) -> Table:
    def read(wanted: Sequence[str]) -> Iterator[Row]:
        selected = table.select(list(dict.fromkeys(wanted)))
        batches = (selected.slice(at, _BATCH_ROWS) for at in range(0, len(selected), _BATCH_ROWS))
        return numbered((record for batch in batches for record in arrow_records(batch)), name)

    return arrow_table(name, read, table.schema, is_file=False)


def _dataset_table(dataset: Any, name: str) -> Table:
    if is_a(dataset, "datasets", "IterableDataset"):
        # Its columns are often unknown, or out of date after a map, until a row arrives.
        return Table(name, lambda _: numbered(dataset.with_format(None), name), is_file=False)
    if dataset.format["type"] == "custom":
        return Table(name, lambda _: numbered(dataset, name), is_file=False)

    def read(wanted: Sequence[str]) -> Iterator[Row]:
        batches = _dataset_tables(dataset, list(dict.fromkeys(wanted)))
        return numbered((record for batch in batches for record in arrow_records(batch)), name)

    return arrow_table(name, read, dataset.data.schema, is_file=False)


def _dataset_tables(dataset: Any, columns: list[str]) -> Iterator[Any]:
    # As Arrow, no image or audio is decoded.
    return dataset.with_format("arrow").select_columns(columns).iter(batch_size=_BATCH_ROWS)


def _has_length(values: Any) -> bool:
    return hasattr(values, "__len__") and getattr(values, "ndim", 1) > 0


def _check_iterable(source: Any, role: Role, name: str) -> None:
    expected = "Pass a list of texts, a data set, a DataFrame, or the path of a file or folder."
    if isinstance(source, io.IOBase):
        raise InputError(f"{name}: got an open file. Pass its path instead.")
    if isinstance(source, ItemsView):
        raise InputError(f"{name}: got a dict's items. {_BY_ID}")
    if isinstance(source, Set) and role.name not in ("corpus", "baseline"):
        raise InputError(f"{name}: got a set, which has no order and no repeats. Pass a list.")
    is_iterable = isinstance(source, Iterable) or (
        _has_length(source) and hasattr(source, "__getitem__")
    )
    if not is_iterable or isinstance(source, bytes | bytearray) or getattr(source, "ndim", 1) == 0:
        found = "None" if source is None else f"an object of type {type(source).__name__}"
        raise InputError(f"{name}: got {found}. {expected}")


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
