"""An overview in a terminal or a pipe. Users' text stays text: no markup, no escape codes."""

from collections.abc import Iterable, Mapping, Sequence

import rich.table
from rich.console import Console
from rich.text import Text

from genx_metric.cli.streams import printable
from genx_metric.results.overview import Overview, Table

_PIPE_WIDTH = 100
_MAX_WIDTH = 120


def open_console() -> Console:
    """Open standard output."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else _PIPE_WIDTH
    return console


def show_overview(console: Console, overview: Overview, row_count: int | None = None) -> None:
    """Print any result: its finding, its totals, and the first rows of its findings, or all."""
    if overview.headline:
        console.print(printable(overview.headline), style="bold", soft_wrap=True)
    totals = overview.totals()
    for position, own in enumerate(totals):
        if position:
            heading(console, own.title)
        elif overview.headline:
            console.print()
        _show_table(console, own)
    if totals and overview.remarks:
        console.print()
    for remark in overview.remarks:
        console.print(printable(remark), soft_wrap=True)
    show_parts(console, overview.parts)
    findings = [own.head(row_count) for own in overview.tables if own.kind == "findings"]
    for own in (own for own in findings if own.rows):
        if totals or len(findings) > 1:
            heading(console, own.title)
        else:  # The headline says what the only table lists.
            console.print()
        _show_table(console, own)


def show_parts(console: Console, parts: Mapping[str, Overview]) -> None:
    """Print the finding of each named result."""
    for name, part in parts.items():
        if part.headline:
            console.print()
            console.print(printable(f"{name}: {part.headline}"))


def show_signature(console: Console, signature: str) -> None:
    """Print what to quote beside the figures."""
    console.print()
    console.print(Text(printable(signature), "dim"), soft_wrap=True)


def _show_table(console: Console, given: Table) -> None:
    own = given.as_text()
    numeric = [position for position, column in enumerate(own.columns) if column.is_numeric]
    console.print(table([c.label.lower() for c in own.columns], own.rows, numeric=numeric))
    if own.omitted_count:
        console.print(f"... and {own.omitted_count:,} more.")


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Sequence[int] = ()
) -> rich.table.Table:
    """Make a plain table. The columns at the positions in `numeric` are right-aligned."""
    result = rich.table.Table(box=None, pad_edge=False, header_style="dim")
    for position, label in enumerate(headings):
        result.add_column(
            Text(printable(label)),
            justify="right" if position in numeric else "left",
            overflow="fold",
        )
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result


def heading(console: Console, title: str) -> None:
    """Print a section's title."""
    console.print()
    console.print(Text(printable(title), style="bold"))
