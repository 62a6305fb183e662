"""Printing to a terminal or a pipe. Users' text stays text: no markup, no escape codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_WIDTH = 100
_MAX_WIDTH = 120


def printable(value: object) -> str:
    """A value as one line, with control characters and direction overrides spelt out."""
    line = re.sub(r"[\t\n\r\u2028\u2029]+", " ", str(value))
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def open_console() -> Console:
    """Standard output."""
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else _PIPE_WIDTH
    return console


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: Iterable[int] = ()
) -> Table:
    """A plain table. The columns at the positions in `numeric` are right-aligned."""
    result = Table(box=None, pad_edge=False, header_style="dim")
    for position, heading in enumerate(headings):
        right = position in set(numeric)
        result.add_column(
            Text(printable(heading)), justify="right" if right else "left", overflow="fold"
        )
    for row in rows:
        result.add_row(*(c if isinstance(c, Text) else Text(printable(c)) for c in row))
    return result


def heading(console: Console, title: str) -> None:
    """A section's title."""
    console.print()
    console.print(Text(printable(title), style="bold"))


def number(value: float | None) -> str:
    """A score to three places, or a dash where it is undefined."""
    return "-" if value is None or value != value else f"{value:.3f}"


def score_text(name: str, value: float | None) -> str:
    """A score as `number` gives it, except that a rate above 0 never looks like 0."""
    return "<0.001" if name.endswith("_rate") and 0 < (value or 0) < 0.0005 else number(value)


def counted(count: int, noun: str) -> str:
    """A number with its noun."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(items: Sequence[str], *, shown: int = 3, total: int | None = None) -> str:
    """The first few items, and how many more there are."""
    more = (total or len(items)) - len(items[:shown])
    return ", ".join(items[:shown]) + (f" and {more:,} more" if more > 0 else "")


def print_json(value: Any) -> None:
    """One strict JSON value, with null for NaN."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None)))


def tell(message: str) -> None:
    """A remark on standard error, where it does not disturb a pipe."""
    print(printable(message), file=sys.stderr)
