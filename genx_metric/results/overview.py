"""The top of the page for a result that is more than a report, such as a cleaned training set.

A redacted page keeps everything here but the columns of kind "text". So only those may quote the
corpus, a prediction or a reason.
"""

from dataclasses import dataclass
from typing import Literal

ValueKind = Literal["count", "share", "number", "id", "name", "text"]
"""How a value is shown. A "share" runs from 0 to 1. A "name" is a path or a label.

An "id" is a document's, which a redacted page hides if it may be a phrase of that document.
"""
Cell = str | int | float | None


@dataclass(frozen=True, slots=True)
class Tile:
    """One figure, shown large."""

    label: str
    value: float | None
    kind: Literal["count", "share", "number"] = "count"
    detail: str = ""
    """A few words under the figure, such as "12 of 1,319 items"."""
    meaning: str = ""
    """A sentence that explains the figure."""


@dataclass(frozen=True, slots=True)
class Column:
    """A table's column."""

    label: str
    kind: ValueKind = "text"


@dataclass(frozen=True, slots=True)
class Table:
    """Rows under a title. The page shows a long table a part at a time."""

    title: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    positions: tuple[int | None, ...] = ()
    """For each row, if given, the position in `Report.documents` that a click on it opens."""
    caption: str = ""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of {self.title!r} does not have one cell for each column.")
        if self.positions and len(self.positions) != len(self.rows):
            raise ValueError(f"{self.title!r} does not have one position for each row.")


@dataclass(frozen=True, slots=True)
class Overview:
    """What a page shows in place of a report's own decision, summary and scores."""

    title: str
    headline: str
    """The finding, in one sentence. Any further ones are shown smaller."""
    tiles: tuple[Tile, ...] = ()
    tables: tuple[Table, ...] = ()
    outcome: Literal["pass", "fail", "inconclusive"] | None = None
    """Colours the headline."""
    noun: str = "predictions"
    """What the report's documents are, in the plural."""
    verdict: str = "memorized"
    """What the page calls a document that is a copy, such as "leaked"."""
    has_rate: bool = False
    """Whether the documents are the whole set, so that a limit on their rate sets the outcome."""
