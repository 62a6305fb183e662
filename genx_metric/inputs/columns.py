"""Choosing the columns that hold the text and the ids."""

import os
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from genx_metric.errors import InputError, warn
from genx_metric.inputs.column_names import Role, is_text_name, normal_name
from genx_metric.inputs.paths import ColumnNames, ColumnPath, find_path, find_paths
from genx_metric.inputs.table import Row, Table

_SHOWN_COLUMNS = 30
_SHORT = reprlib.Repr()
_SHORT.maxstring = 60
_POSITION = re.compile(r", (?:line|row) \d+(?: \(line \d+\))?$")
Layout = TypeVar("Layout")
_CACHED_LAYOUTS = 1024


def laid_out_rows(
    rows: Iterable[Row], lay_out: Callable[[Sequence[str], Row], Layout]
) -> Iterator[tuple[Row, Layout | None]]:
    """Each row with the layout for its keys, or with None if it is a bare document."""
    layout_of = cached_layouts(lay_out)
    return ((row, layout_of(row)) for row in rows)


def cached_layouts(
    lay_out: Callable[[Sequence[str], Row], Layout],
) -> Callable[[Row], Layout | None]:
    """`lay_out`, called once for each distinct set of keys."""
    layouts: dict[tuple[str, ...], Layout] = {}

    def layout_of(row: Row) -> Layout | None:
        if not isinstance(row.value, dict | Mapping):
            return None
        keys = tuple(row.value)
        if (layout := layouts.get(keys)) is None:
            if len(layouts) == _CACHED_LAYOUTS:
                layouts.clear()
            layout = layouts[keys] = lay_out(keys, row)
        return layout

    return layout_of


class Agreement:
    """Checks that rows with different keys agree on a column that was chosen for them.

    Files that were named apart may each have their own, unless another passed that one over.
    A folder's files are the shards of one table, unless they may agree `by_file`.
    """

    def __init__(
        self, table: Table, holds: str, option: str | None, *, by_file: bool = False
    ) -> None:
        is_folder = os.path.isdir(table.name)  # noqa: PTH112 (Path raises at long names.)
        self._spans_files = is_folder and not by_file
        self._holds = holds
        self._remedy = "Give every row the same columns" + (
            f", or choose one with {option}." if option else "."
        )
        self._chosen: dict[str, str] = {}
        self._passed_over: dict[str, str] = {}
        self._last: tuple[str | None, Row] | None = None

    def check_choice(self, chosen: str, row: Row) -> None:
        """Fail if one row's text is in a column that another row has and does not read."""
        name = normal_name(chosen)
        self._chosen.setdefault(name, row.place)
        for other in map(normal_name, row.value):
            if other != name and (other in self._chosen or is_text_name(other)):
                self._passed_over.setdefault(other, row.place)
        for clash in self._chosen.keys() & self._passed_over.keys():
            if clash != name:
                raise self._differ(row, chosen, self._chosen[clash], repr(clash))
            raise self._differ(row, chosen, self._passed_over[clash], "a likelier column")

    def check_next(self, chosen: str | None, row: Row) -> None:
        """Fail if the choice changes inside one file or folder."""
        last, self._last = self._last, (chosen, row)
        if last is None or last[0] == chosen:
            return
        if not self._spans_files and _origin(last[1]) != _origin(row):
            return
        earlier, earlier_row = last
        if earlier is not None and not _matches(list(row.value), [normal_name(earlier)]):
            raise InputError(
                f"{row.place}: there is no column {earlier!r}, as in earlier rows, but "
                f"{listed(list(row.value))}. Give every row the same columns."
            )
        if chosen is not None and normal_name(earlier) != normal_name(chosen):
            there = "no column" if earlier is None else repr(earlier)
            raise self._differ(row, chosen, earlier_row.place, there)

    def _differ(self, row: Row, chosen: str, place: str, there: str) -> InputError:
        return InputError(
            f"{row.place}: {self._holds} would come from {chosen!r} here, but from {there} in "
            f"{place}. {self._remedy}"
        )


def _origin(row: Row) -> str:
    return _POSITION.sub("", row.place)


def at_row(table: Table, row: Row | None) -> Table:
    """The table under the name of a row, for errors about keys that are that row's own."""
    return table if row is None or table.columns is not None else replace(table, name=row.place)


def text_column(table: Table, columns: Sequence[str], role: Role) -> str:
    """The one column that a usual name, or the lack of any other, shows to be the text."""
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


def id_path(
    table: Table, columns: Sequence[str], wanted: str | None, role: Role
) -> ColumnPath | None:
    if wanted is None and not _matches(columns, ["id"]):
        return None
    return named_path(table, columns, "id" if wanted is None else wanted, role.id_option)


def if_present(columns: Sequence[str], names: ColumnNames | None) -> ColumnNames | None:
    """`names`, if a column answers to each of them."""
    return names if names and all(find_paths(columns, names).values()) else None


def refuse_column_option(
    table: Table, row: Row, wanted: ColumnNames | None, option: str | None
) -> None:
    """Fail if a column was named for rows that have none."""
    if wanted is not None:
        ending = " If the file is a table, end its name in .csv or .jsonl." * table.is_file
        raise InputError(
            f"{row.place}: this is a plain text, so it has no column {wanted!r}. "
            f"Leave {option or 'the column'} out.{ending}"
        )


def named_path(table: Table, columns: Sequence[str], wanted: str, option: str | None) -> ColumnPath:
    """The one column, or path into a column, of that name."""
    found = find_path(columns, wanted)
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
