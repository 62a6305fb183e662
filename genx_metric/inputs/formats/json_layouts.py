"""Where the rows are in a file that is one JSON object."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from genx_metric.inputs.chat import is_chat
from genx_metric.inputs.column_names import is_reference_name, is_text_name, normal_name
from genx_metric.inputs.objects import columns_table, numbered
from genx_metric.inputs.table import Table


class Layout(NamedTuple):
    table: Table
    select: Callable[[Sequence[int]], Any]
    """Gives the same value with only these rows."""


def find_layout(value: Any, name: str) -> Layout | None:
    """None if the value is a single row."""
    if not isinstance(value, dict) or _is_one_row(value):
        return None
    return _split_frame(value, name) or _columns(value, name) or _frame(value, name)


def _is_one_row(value: dict[str, Any]) -> bool:
    return any(
        (isinstance(cell, str) and is_text_name(key) and not _has_text_list(value))
        or (isinstance(cell, str | int) and normal_name(key) == "id" and _has_sentences(value))
        or is_chat(cell)
        for key, cell in value.items()
    )


def _has_text_list(value: dict[str, Any]) -> bool:
    return any(
        isinstance(cell, list) and is_text_name(key) and not is_reference_name(key)
        for key, cell in value.items()
        if normal_name(key) != "sentences"
    )


def _has_sentences(value: dict[str, Any]) -> bool:
    return "sentences" in map(normal_name, value)


def _split_frame(value: dict[str, Any], name: str) -> Layout | None:
    """pandas' orient="split": {"columns": [...], "data": [[...], ...]}."""
    names, data = value.get("columns"), value.get("data")
    if not (isinstance(names, list) and isinstance(data, list)):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in data):
        return None
    columns = {str(key): [row[i] for row in data] for i, key in enumerate(names)}
    if len(columns) < len(names):
        return None
    index = value.get("index")
    aligned = ["data", "index"] if isinstance(index, list) and len(index) == len(data) else ["data"]
    return Layout(columns_table(columns, name), _selector(value, aligned))


def _columns(value: dict[str, Any], name: str) -> Layout | None:
    """Lists as columns, or one list of rows, with any other keys as notes about the file."""
    lists = {key: cell for key, cell in value.items() if isinstance(cell, list)}
    of_rows = [k for k, v in lists.items() if v and isinstance(v[0], dict)]
    if len(of_rows) == 1 and not any(is_text_name(key) for key in lists if key not in of_rows):
        rows = lists[of_rows[0]]
        return Layout(Table(name, lambda _: numbered(rows, name)), _selector(value, of_rows))
    return Layout(columns_table(lists, name), _selector(value, list(lists))) if lists else None


def _frame(value: dict[str, Any], name: str) -> Layout | None:
    """pandas' default: {"text": {"0": ..., "1": ...}}."""
    if not value or not all(isinstance(cell, dict) for cell in value.values()):
        return None
    labels = list(dict.fromkeys(label for column in value.values() for label in column))
    if any(map(is_text_name, labels)):
        # The other way round, with a row under each id: {"a": {"text": ...}}.
        rows, keys = [{"id": key, **row} for key, row in value.items()], list(value)
        table = Table(name, lambda _: numbered(rows, name))
        return Layout(table, lambda kept: {key: value[key] for key in _take(keys, kept)})
    columns = {key: [column.get(label) for label in labels] for key, column in value.items()}

    def select(kept: Sequence[int]) -> Any:
        wanted = _take(labels, kept)
        return {key: {k: col[k] for k in wanted if k in col} for key, col in value.items()}

    return Layout(columns_table(columns, name), select)


def _selector(value: dict[str, Any], keys: Sequence[str]) -> Callable[[Sequence[int]], Any]:
    return lambda rows: value | {key: _take(value[key], rows) for key in keys}


def _take(values: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    return [values[row] for row in rows]
