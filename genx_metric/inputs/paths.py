"""Column options: names, lists of names, and dotted paths into a column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from genx_metric.errors import InputError
from genx_metric.inputs.column_names import normal_name
from genx_metric.inputs.nested import from_printed, plain
from genx_metric.inputs.table import Row

ColumnNames = str | Sequence[str]
ABSENT = object()
"""What a path gives that leads nowhere."""
_INDEX = re.compile(r"-?[0-9]{1,9}")


class Spread(list[Any]):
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
            found[wanted] = find_path(columns, wanted)
    return found


def find_path(columns: Sequence[str], name: str) -> list[ColumnPath]:
    """The columns of that name, else those with the longest name that it starts with."""
    steps = str(name).split(".")
    for length in range(len(steps), 0, -1):
        if found := _keys(columns, ".".join(steps[:length])):
            return [ColumnPath(key, tuple(map(str.strip, steps[length:]))) for key in found]
    return []


def _is_whole(columns: Sequence[str], pieces: Sequence[str]) -> bool:
    """Whether every comma between these pieces lies in a column's own name."""
    found = find_path(columns, ",".join(pieces))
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
        found = find_path(list(value), ".".join(steps))
        return _follow(value[found[0].column], found[0].steps) if len(found) == 1 else ABSENT
    if not isinstance(value, list | tuple):
        return ABSENT
    if _INDEX.fullmatch(steps[0]):
        index = int(steps[0])
        return _follow(value[index], steps[1:]) if -len(value) <= index < len(value) else ABSENT
    items = Spread(item for item in (_follow(each, steps) for each in value) if item is not ABSENT)
    return items if items or not value else ABSENT
