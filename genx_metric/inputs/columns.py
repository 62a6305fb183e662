"""Finding a table's columns: those that the caller names, or else by their usual names.

A column option is a name, or several in a list or with commas between them. A dot leads into a
cell: "doc.text" is a dict's key, "messages.content" that key of every item, and
"messages.-1.content" that of the last. A column that has a comma or a dot in its name wins.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from genx_metric._utils.notes import Note, note
from genx_metric.errors import InputError
from genx_metric.inputs.column_names import Role, is_text_name, normal_name
from genx_metric.inputs.nested import from_printed, plain
from genx_metric.inputs.table import Row, Table
from genx_metric.text.excerpts import shortened

ColumnNames = str | Sequence[str]
ABSENT = object()
"""What a path gives that leads nowhere."""
_INDEX = re.compile(r"-?[0-9]{1,9}")
_SHOWN_COLUMNS = 30
_POSITION = re.compile(r", (?:line|row) \d+(?: \(line \d+\))?$")
_Layout = TypeVar("_Layout")
_CACHED_LAYOUTS = 1024


class ItemValues(list[Any]):
    """What a path found in each item of a list, which unlike a list of sentences is joined."""


class ColumnPath(NamedTuple):
    column: str
    steps: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ".".join((str(self.column), *self.steps))

    def get(self, row: Row) -> Any:
        cell = row.value[self.column]
        return _follow(cell, self.steps) if self.steps else cell

    def require(self, row: Row) -> Any:
        if (value := self.get(row)) is ABSENT:
            cell = from_printed(plain(row.value[self.column]))
            first = cell[0] if isinstance(cell, list) and cell else cell
            keys = ", ".join(map(repr, list(first)[:30])) if isinstance(first, Mapping) else "none"
            raise InputError(
                f"{row.place}: there is nothing at {self.name!r}. The keys in {self.column!r} are "
                f"{keys}. Check the path."
            )
        return value


def checked_names(names: ColumnNames | None, option: str | None) -> ColumnNames | None:
    """A column option as one name or a tuple. A DataFrame's names need not be strings."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return names
    if not (names := tuple(names)):
        raise InputError(f"The list of columns is empty. Name one, or leave {option or 'it'} out.")
    return names


def find_paths(columns: Sequence[str], names: ColumnNames) -> dict[str, list[ColumnPath]]:
    """Each name that was asked for, with what answers to it. A comma in a real name stays."""
    found = {}
    for name in names if isinstance(names, list | tuple) else [names]:
        pieces = str(name).split(",")
        while pieces:
            lengths = range(len(pieces), 1, -1)
            length = next((n for n in lengths if _is_whole(columns, pieces[:n])), 1)
            wanted, pieces = ",".join(pieces[:length]), pieces[length:]
            found[wanted] = _find_path(columns, wanted)
    return found


def _find_path(columns: Sequence[str], name: str) -> list[ColumnPath]:
    """The columns of that name, else those with the longest name that it starts with."""
    steps = str(name).split(".")
    for length in range(len(steps), 0, -1):
        if found := _keys(columns, ".".join(steps[:length])):
            return [ColumnPath(key, tuple(map(str.strip, steps[length:]))) for key in found]
    return []


def named_path(table: Table, columns: Sequence[str], wanted: str, option: str | None) -> ColumnPath:
    """The one column, or path into a column, of that name."""
    found = _find_path(columns, wanted)
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} columns are" if found else "no column is"
    remedy = "Give them different names" if found else "Name one of them"
    if option and not found:
        remedy += f" with {option}"
    raise InputError(
        f"{table.name}: {problem} named {wanted!r}. The columns are {listed(columns)}. {remedy}."
    )


def if_present(columns: Sequence[str], names: ColumnNames | None) -> ColumnNames | None:
    """`names`, if a column answers to each of them."""
    return names if names and all(find_paths(columns, names).values()) else None


def id_path(
    table: Table, columns: Sequence[str], wanted: str | None, role: Role, likely: str | None = None
) -> ColumnPath | None:
    """The id's column: the `wanted` one, else the `likely` one if it is there, else any `id`."""
    if wanted is None and if_present(columns, likely):
        wanted = likely
    if wanted is None and not _matches(columns, ["id"]):
        return None
    return named_path(table, columns, "id" if wanted is None else wanted, role.id_option)


def usual_columns(columns: Sequence[str], role: Role) -> list[str]:
    """The columns with the likeliest of a role's usual names."""
    return next(filter(None, (_matches(columns, group) for group in role.usual_names)), [])


def text_column(table: Table, columns: Sequence[str], role: Role) -> str:
    """The one column that a usual name, or the lack of any other, shows to be the text."""
    if found := usual_columns(columns, role):
        if len(found) == 1:
            return found[0]
        raise undecided(table, columns, role, f"the text could be in any of {listed(found)}")
    others = [name for name in columns if normal_name(name) != "id"]
    if len(others) == 1 and (len(columns) > 1 or not table.header_is_assumed):
        if table.header_is_assumed:  # Here every cell is text, so scores or labels would pass.
            finding = (
                f"{table.name}: no column has a usual name for the {role.name}, so "
                f"{listed(others)} was read as the text."
            )
            ending = f", or choose it with {role.column_option}" if role.column_option else "."
            note(Note(finding, "caveat", f"If that is right, name it 'text'{ending}"))
        return others[0]
    raise undecided(table, columns, role, f"no column has a usual name for the {role.name}")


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


class ColumnAgreement:
    """Checks that rows with different keys agree on a column that was chosen for them.

    Files that were named apart may each have their own, unless another passed that one over.
    A folder's files are the shards of one table, unless they may agree `by_file`.
    """

    def __init__(
        self, table: Table, holds: str, option: str | None, *, by_file: bool = False
    ) -> None:
        self._spans_files = table.is_folder and not by_file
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


def laid_out_rows(
    rows: Iterable[Row], lay_out: Callable[[Sequence[str], Row], _Layout]
) -> Iterator[tuple[Row, _Layout | None]]:
    """Each row with the layout for its keys, or with None if it is a bare document."""
    layout_of = cached_layouts(lay_out)
    return ((row, layout_of(row)) for row in rows)


def cached_layouts(
    lay_out: Callable[[Sequence[str], Row], _Layout],
) -> Callable[[Row], _Layout | None]:
    """`lay_out`, called once for each distinct set of keys."""
    layouts: dict[tuple[str, ...], _Layout] = {}

    def layout_of(row: Row) -> _Layout | None:
        if not isinstance(row.value, dict | Mapping):
            return None
        keys = tuple(row.value)
        if (layout := layouts.get(keys)) is None:
            if len(layouts) == _CACHED_LAYOUTS:
                layouts.clear()
            layout = layouts[keys] = lay_out(keys, row)
        return layout

    return layout_of


def at_row(table: Table, row: Row | None) -> Table:
    """The table under the name of a row, for errors about keys that are that row's own."""
    return table if row is None or table.columns is not None else replace(table, name=row.place)


def listed(names: Sequence[object]) -> str:
    shown = ", ".join(shortened(repr(name), 60) for name in names[:_SHOWN_COLUMNS]) or "none"
    hidden = len(names) - _SHOWN_COLUMNS
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def _is_whole(columns: Sequence[str], pieces: Sequence[str]) -> bool:
    """Whether every comma between these pieces lies in a column's own name."""
    found = _find_path(columns, ",".join(pieces))
    return bool(found) and "," not in "".join(found[0].steps)


def _keys(keys: Iterable[str], name: str) -> list[str]:
    exact = [key for key in keys if key == name]
    return exact or [key for key in keys if normal_name(key) == normal_name(name)]


def _follow(value: Any, steps: tuple[str, ...]) -> Any:
    if not steps:
        return value
    value = from_printed(plain(value))
    if value is None:
        return ABSENT
    if isinstance(value, Mapping):
        if len(steps) == 1 and steps[0] in value:
            return value[steps[0]]
        found = _find_path(list(value), ".".join(steps))
        return _follow(value[found[0].column], found[0].steps) if len(found) == 1 else ABSENT
    if not isinstance(value, list | tuple):
        return ABSENT
    if _INDEX.fullmatch(steps[0]):
        index = int(steps[0])
        return _follow(value[index], steps[1:]) if -len(value) <= index < len(value) else ABSENT
    items = ItemValues(
        item for item in (_follow(each, steps) for each in value) if item is not ABSENT
    )
    return items if items or not value else ABSENT


def _origin(row: Row) -> str:
    return _POSITION.sub("", row.place)


def undecided(table: Table, columns: Sequence[str], role: Role, problem: str) -> InputError:
    remedy = f"Choose one with {role.column_option}"
    if role.column_option is None:
        remedy = f"Give only the column that you mean, or name only it {role.usual_names[0][0]!r}"
    if table.header_is_assumed:
        remedy += " (the file needs a header row)"
    return InputError(f"{table.name}: {problem}. The columns are {listed(columns)}. {remedy}.")


def _matches(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    return [column for column in columns if normal_name(column) in names]
