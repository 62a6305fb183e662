"""Choosing the columns that hold the text and the ids."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from genx_metric.errors import InputError, warn
from genx_metric.inputs.roles import Role, normal_name
from genx_metric.inputs.table import Row, Table

_SHOWN_COLUMNS = 30
_SHORT = reprlib.Repr()
_SHORT.maxstring = 60


def chosen_rows(
    table: Table, choose: Callable[[Sequence[str]], list[str]]
) -> Iterator[tuple[Row, dict[str, Any] | None]]:
    """Each row with its cells in the chosen columns, or with None if it is a bare document."""
    chosen = None if table.columns is None else choose(table.columns)
    for row in table.read(chosen or ()):
        if not isinstance(row.value, Mapping):
            yield row, None
            continue
        if chosen is None:
            chosen = choose(list(row.value))
        yield row, {name: _cell(row, name) for name in chosen}


def _cell(row: Row, name: str) -> Any:
    if name in row.value:
        return row.value[name]
    spellings = _matches(list(row.value), [normal_name(name)])
    if len(spellings) == 1:
        return row.value[spellings[0]]
    raise InputError(
        f"{row.place}: there is no column {name!r}, as in earlier rows, but "
        f"{listed(list(row.value))}. Give every row the same columns."
    )


def text_column(table: Table, columns: Sequence[str], wanted: str | None, role: Role) -> str:
    if wanted is not None:
        return _named(table, columns, wanted, role.column_option)
    for group in role.usual_names:
        if found := _matches(columns, group):
            if len(found) == 1:
                return found[0]
            raise _undecided(table, columns, role, f"the text could be in any of {listed(found)}")
    others = [name for name in columns if normal_name(name) != "id"]
    if len(others) == 1 and (len(columns) > 1 or not table.header_is_assumed):
        if table.header_is_assumed:  # Here every cell is text, so scores or labels would pass.
            warn(
                f"{table.name}: no column has a usual name for the {role.name}, so "
                f"{listed(others)} was read as the text. If that is right, name it 'text'"
                + (f", or choose it with {role.column_option}" if role.column_option else ".")
            )
        return others[0]
    raise _undecided(table, columns, role, f"no column has a usual name for the {role.name}")


def id_column_of(
    table: Table, columns: Sequence[str], wanted: str | None, role: Role
) -> str | None:
    if wanted is None and not _matches(columns, ["id"]):
        return None
    return _named(table, columns, "id" if wanted is None else wanted, role.id_option)


def if_present(columns: Sequence[str], name: str | None) -> str | None:
    """`name`, if one of the columns answers to it."""
    return name if name is not None and _matches(columns, [normal_name(name)]) else None


def refuse_column_option(table: Table, row: Row, wanted: str | None, option: str | None) -> None:
    """Fail if a column was named for rows that have none."""
    if wanted is not None:
        ending = " If the file is a table, end its name in .csv or .jsonl." * table.is_file
        raise InputError(
            f"{row.place}: this is a plain text, so it has no column {wanted!r}. "
            f"Leave {option or 'the column'} out.{ending}"
        )


def _named(table: Table, columns: Sequence[str], wanted: str, option: str | None) -> str:
    found = [name for name in columns if name == wanted] or _matches(columns, [normal_name(wanted)])
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} columns are" if found else "no column is"
    remedy = "Give them different names" if found else "Name one of them"
    if option and not found:
        remedy += f" with {option}"
    raise InputError(
        f"{table.name}: {problem} named {wanted!r}. The columns are {listed(columns)}. {remedy}."
    )


def _undecided(table: Table, columns: Sequence[str], role: Role, problem: str) -> InputError:
    remedy = f"Choose one with {role.column_option}"
    if role.column_option is None:
        remedy = f"Give only the column that you mean, or name only it {role.usual_names[0][0]!r}"
    if table.header_is_assumed:
        remedy += " (the file needs a header row)"
    return InputError(f"{table.name}: {problem}. The columns are {listed(columns)}. {remedy}.")


def _matches(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    return [column for column in columns if normal_name(column) in names]


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(_SHORT.repr(name) for name in names[:_SHOWN_COLUMNS]) or "none"
    hidden = len(names) - _SHOWN_COLUMNS
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown
