"""What every source is turned into before its text column is chosen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Row(NamedTuple):
    value: Any
    """A mapping from column names to cells, or the document itself."""
    place: str
    """Where it stands, for errors: "train.csv, line 7"."""
    lines: range = range(0)
    """The lines of a text file that hold it, counted from 1."""


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    read: Callable[[Sequence[str]], Iterable[Row]]
    """Gives the rows with at least these columns, so that columnar sources can skip the others."""
    columns: Sequence[str] | None = None
    """None where each row speaks for itself, as in JSON Lines."""
    header_is_assumed: bool = False
    """The first row was taken for a header, and might be a document."""
    is_file: bool = True
    open_parts: Sequence[Callable[[], "Table"]] = ()
    is_folder: bool = False
    without_text: frozenset[str] = frozenset()
    """The columns whose type shows that they hold no text, as that of a vector or a sound does."""

    def parts(self) -> Iterable["Table"]:
        """A table for each path of a list or glob, since each has columns of its own."""
        return (open_part() for open_part in self.open_parts) if self.open_parts else [self]

    def all_rows(self) -> Iterable[Row]:
        return self.read(self.columns or ())


@dataclass(frozen=True, slots=True)
class BrokenCell:
    """A cell with no usable value, which is an error only if its column is wanted."""

    problem: str
