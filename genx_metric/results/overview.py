"""What a result says, in one form from which the terminal, JSON, Markdown and the page are made.

Each result has a method `describe` that gives its `Overview`, and a new result needs no more.

| part              | terminal             | Markdown             | page    | JSON |
| ----------------- | -------------------- | -------------------- | ------- | ---- |
| headline          | yes                  | yes, with `method`   | yes     |      |
| tiles             | if it has no totals  | if it has no totals  | yes     |      |
| "totals" tables   | yes                  | yes                  | yes     |      |
| "findings" tables | their first rows     |                      | yes     |      |
| "page" tables     |                      |                      | yes     |      |
| remarks           | yes                  |                      |         |      |
| notes, signature  | yes                  | without the advice   | yes     | yes  |
| unchecked         |                      | yes                  |         |      |
| data              |                      |                      |         | yes  |

The JSON also has all that the Markdown shows, under `card`, from which `genx card` writes it.

The renderers are `show_overview` in cli/terminal.py, `as_markdown` and `as_json` in
results/export.py, and `findings` in render/findings.py. Each masks the secrets in notes and in
columns of kind "text". A redacted page drops those columns, so only they may quote the corpus, a
prediction or a reason.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from genx_metric.results.masking import masked_id
from genx_metric.results.wording import decimal
from genx_metric.text.secrets import mask_secrets

NumberKind = Literal["count", "share", "number", "z"]
ValueKind = Literal[NumberKind, "id", "name", "text"]
"""How a value is shown. A "share" runs from 0 to 1. A "name" is a path, a label or a row.

An "id" is a document's, which a redacted page hides if it may be a phrase of that document.
"""
Cell = str | int | float | None
"""In a column of numbers, a string is shown as it is, such as "12 (0.91%)"."""


@dataclass(frozen=True, slots=True)
class Tile:
    """One figure, which the page shows large."""

    label: str
    value: float | None
    kind: NumberKind = "count"
    detail: str = ""
    """A few words beside the figure, such as "of 1,319 items"."""
    meaning: str = ""
    """A sentence that explains the figure."""
    score: str = ""
    """Its name in `Report.scores`, if it is a score."""
    interval: tuple[float, float] | None = None
    """The 95% interval, for the page."""
    baseline: tuple[str, float] | None = None
    """A word for the baseline, and its value of the same figure."""


@dataclass(frozen=True, slots=True)
class Column:
    """A table's column."""

    label: str
    kind: ValueKind = "text"
    page_only: bool = False
    """Whether the terminal and Markdown leave it out."""

    @property
    def is_numeric(self) -> bool:
        """Whether its cells are figures, which are right-aligned."""
        return self.kind not in ("id", "name", "text")


@dataclass(frozen=True, slots=True)
class Table:
    """Rows under a title. The page shows a long table a part at a time."""

    title: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    positions: tuple[int | None, ...] = ()
    """For each row, if given, the position in `Report.documents` that a click on it opens."""
    caption: str = ""
    kind: Literal["totals", "findings", "page"] = "findings"
    """Totals are fit for a model card. Findings name single documents, and may be many."""
    omitted_count: int = 0
    """How many further rows the result has."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"A row of {self.title!r} does not have one cell for each column.")
        if self.positions and len(self.positions) != len(self.rows):
            raise ValueError(f"{self.title!r} does not have one position for each row.")

    def with_columns(self, keep: Callable[[Column], bool]) -> "Table":
        """Keep only some of the columns."""
        kept = [at for at, column in enumerate(self.columns) if keep(column)]
        rows = tuple(tuple(row[at] for at in kept) for row in self.rows)
        return replace(self, columns=tuple(self.columns[at] for at in kept), rows=rows)

    def with_cells(self, change: Callable[[Cell, Column], Cell]) -> "Table":
        """Pass each cell, with its column, through a function."""
        return replace(self, rows=tuple((*map(change, row, self.columns),) for row in self.rows))

    def head(self, count: int | None) -> "Table":
        """Keep the first rows, or with None all of them."""
        rows, positions = self.rows[:count], self.positions[:count]
        omitted_count = self.omitted_count + len(self.rows) - len(rows)
        return replace(self, rows=rows, positions=positions, omitted_count=omitted_count)

    def as_text(self) -> "Table":
        """Write each cell as the terminal and Markdown show it, with secrets masked."""
        return self.with_columns(lambda column: not column.page_only).with_cells(_cell_text)


@dataclass(frozen=True, slots=True)
class Overview:
    """A result's finding, figures and tables. The module's docstring says where each is shown."""

    title: str
    headline: str
    """The finding, in one sentence, and then whatever would make it mislead if it stood alone."""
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
    remarks: tuple[str, ...] = field(default=(), repr=False)
    """Lines on what was read and counted."""
    method: str = field(default="Measured with GenX", repr=False)
    """What a model card says after the headline. The signature ends its last sentence."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    signature: str = field(default="", repr=False)
    parts: Mapping[str, "Overview"] = field(default_factory=dict, repr=False, hash=False)
    """By name, the results that this one compares. Their headlines and notes are shown too."""
    data: Callable[[], Mapping[str, object]] = field(default=dict, repr=False, compare=False)
    """Gives the JSON's keys other than `signature`, `notes` and `card`, only when it is wanted."""
    unchecked: tuple[str, ...] = field(default=(), repr=False)
    """What the method does not look for, in sentences. A model card lists it."""

    def totals(self) -> list[Table]:
        """The figures for the terminal and Markdown: the tables of totals, or else the tiles."""
        tables = [table for table in self.tables if table.kind == "totals"]
        return tables or ([_tile_table(self.tiles)] if self.tiles else [])

    def for_page(self) -> "Overview":
        """Keep only what a report holds and saves for its page, with secrets masked."""
        return Overview(
            self.title,
            self.headline,
            self.tiles,
            tuple(table.with_cells(_masked) for table in self.tables),
            self.outcome,
            self.noun,
            self.verdict,
            self.has_rate,
        )


def value_text(value: float | None, kind: ValueKind) -> str:
    """Write a figure for the terminal or Markdown."""
    if kind == "count" and value is not None:
        return f"{value:,}"
    return decimal(value, is_share=kind == "share")


def _cell_text(value: Cell, column: Column) -> str:
    if column.is_numeric:
        return value if isinstance(value, str) else value_text(value, column.kind)
    if value is None:
        return ""
    return masked_id(value) if column.kind == "id" else str(_masked(value, column))


def _masked(value: Cell, column: Column) -> Cell:
    return mask_secrets(value) if isinstance(value, str) and column.kind == "text" else value


def _tile_table(tiles: Sequence[Tile]) -> Table:
    """A row for each tile, in those columns that any of them fills."""
    baseline = next((tile.baseline[0] for tile in tiles if tile.baseline), "")
    cells = {
        Column("Score" if tiles[0].score else "Figure", "name"): [
            tile.score or tile.label for tile in tiles
        ],
        Column("Value", "number"): [value_text(tile.value, tile.kind) for tile in tiles],
        Column("", "name"): [tile.detail for tile in tiles],
        Column(baseline, "number"): [
            value_text(tile.baseline[1], tile.kind) if tile.baseline else "" for tile in tiles
        ],
        Column("Meaning", "name"): [tile.meaning for tile in tiles],
    }
    filled = {column: texts for column, texts in cells.items() if any(texts)}
    return Table("Figures", (*filled,), (*zip(*filled.values(), strict=True),), kind="totals")
