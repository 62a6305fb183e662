"""Which training rows leak which benchmark items."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from genx_metric._utils.atomic import atomic_write
from genx_metric.inputs import DocumentId
from genx_metric.results.documents import CopyKind
from genx_metric.results.overview import Cell, Column, Overview, Table, Tile
from genx_metric.results.report import Report
from genx_metric.results.summary import unread_notes
from genx_metric.results.tables import encodable
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secrets import mask_secrets

if TYPE_CHECKING:
    import pandas as pd

_LISTED_LEAKS = 5000
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True, slots=True)
class Leak:
    """A training row, and a benchmark item that it leaks. Rows count from 0."""

    benchmark: str
    item_row: int
    file: str | None
    """None if the corpus is no file."""
    row: int
    """Within that file."""
    kind: CopyKind
    reason: str
    evidence: str = ""
    """The row's words that leak the item, or the first 400 bytes of them."""
    item_id: DocumentId = ""
    corpus_row: int = 0
    """Counted through the whole corpus."""


@dataclass(frozen=True, slots=True)
class BenchmarkLeaks:
    """What was found of one benchmark."""

    name: str
    item_count: int
    leaking_row_count: int
    leaked_rows: tuple[int, ...] = field(repr=False)
    """The items that have leaked."""
    too_short_rows: tuple[int, ...] = field(repr=False)
    """The items that are too short and too ordinary to judge."""
    empty_count: int = 0

    @property
    def judged_count(self) -> int:
        """How many items are neither empty nor too short."""
        return self.item_count - self.empty_count - len(self.too_short_rows)

    @property
    def rate(self) -> float | None:
        """The share of the judged items that have leaked, if any could be judged."""
        return len(self.leaked_rows) / self.judged_count if self.judged_count else None

    def counts(self) -> dict[str, Cell]:
        """Its row of `Decontamination.to_pandas`."""
        return {
            "benchmark": self.name,
            "items": self.item_count,
            "leaked_items": len(self.leaked_rows),
            "leaking_rows": self.leaking_row_count,
            "too_short_items": len(self.too_short_rows),
            "empty_items": self.empty_count,
            "leaked_rate": self.rate,
        }


Review = Callable[[], tuple[Report, dict[tuple[str, int], int]]]
"""Makes the report on the leaked items, and gives each one's position by benchmark and row."""


@dataclass(frozen=True)
class Decontamination:
    """The result of `decontaminate`."""

    row_count: int
    """How many training rows were read."""
    dropped_count: int
    """How many of them leak an item. The output lacks these."""
    benchmarks: tuple[BenchmarkLeaks, ...]
    leaks: Sequence[Leak] = field(repr=False)
    """In the corpus's order. Above 100,000, they are read from a temporary file when asked for."""
    rephrased: bool = field(repr=False)
    """Whether rephrasings were looked for."""
    output: Path | None = field(repr=False)
    signature: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    """What was left unread or unjudged, and whatever else bears on trusting the result."""
    _review: Review = field(repr=False, compare=False)

    @property
    def too_short_count(self) -> int:
        """How many items of all the benchmarks could not be judged for their length."""
        return sum(len(benchmark.too_short_rows) for benchmark in self.benchmarks)

    @property
    def _unjudged_count(self) -> int:
        return sum(b.item_count - b.judged_count for b in self.benchmarks)

    @property
    def summary(self) -> str:
        """The finding, and whatever would make it mislead if it stood alone."""
        leaked = sum(len(benchmark.leaked_rows) for benchmark in self.benchmarks)
        judged = sum(benchmark.judged_count for benchmark in self.benchmarks)
        rows, items = _counted(self.row_count, "training row"), _counted(judged, "item")
        parts = [f"No leak of {items} was found in {rows}."]
        if self.dropped_count:
            verb = "leaks" if self.dropped_count == 1 else "leak"
            parts = [f"{self.dropped_count:,} of {rows} {verb} {leaked:,} of {items}."]
        if self._unjudged_count:
            parts.append(f"{_counted(self._unjudged_count, 'more item')} could not be judged.")
        if not self.rephrased:
            parts.append("Rephrasings were not looked for.")
        if unread_notes(self.notes):
            parts.append("Part of the input was not checked: see the notes.")
        return " ".join(parts)

    def to_pandas(self) -> "pd.DataFrame":
        """A table with a row for each benchmark: its items, leaked items and leaking rows."""
        import pandas as pd

        frame = pd.DataFrame([encodable(benchmark.counts()) for benchmark in self.benchmarks])
        return frame.astype({"leaked_rate": float})

    def to_markdown(self) -> str:
        """A table for a model card, with the method and the notes under it."""
        rows = "removed" if self.output else "that leak"
        lines = [
            f"| Benchmark | Items | Too short to judge | Leaked items | Training rows {rows} |",
            "| --- | ---: | ---: | ---: | ---: |",
        ]
        for b in self.benchmarks:
            leaked = f"{len(b.leaked_rows):,} ({_percent(b.rate)})" if b.rate is not None else "-"
            lines.append(
                f"| {_plain(b.name)} | {b.item_count:,} | {len(b.too_short_rows):,} | {leaked} "
                f"| {b.leaking_row_count:,} |"
            )
        kinds = "verbatim, edited and rephrased" if self.rephrased else "verbatim and edited"
        lines += ["", f"{self.summary} GenX looked for {kinds} copies (`{self.signature}`)."]
        if self.notes:
            lines += ["", *(f"- {_plain(mask_secrets(note))}" for note in self.notes)]
        return replace_surrogates("\n".join([*lines, ""]))

    def write_leaks(self, path: str | os.PathLike[str]) -> None:
        """Write the leaks as JSON Lines. The file quotes the benchmarks, so never train on it."""
        encoder = msgspec.json.Encoder()
        with atomic_write(path) as file:
            leaks = iter(self.leaks)
            while some := list(islice(leaks, 4096)):
                file.write(encoder.encode_lines(some))

    @cached_property
    def report(self) -> Report:
        """The leaked items beside a few of their training rows, under an overview."""
        report, positions = self._review()
        return replace(
            report, signature=self.signature, notes=self.notes, overview=self._overview(positions)
        )

    def to_html(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write a page for reviewing the leaks. With `redact`, it quotes no item and no row."""
        self.report.to_html(path, redact=redact)

    def _overview(self, positions: dict[tuple[str, int], int]) -> Overview:
        leaked = sum(len(benchmark.leaked_rows) for benchmark in self.benchmarks)
        judged = sum(benchmark.judged_count for benchmark in self.benchmarks)
        rows = "Rows removed" if self.output else "Leaking rows"
        tiles = (
            Tile(rows, self.dropped_count, detail=f"of {_counted(self.row_count, 'training row')}"),
            Tile("Leaked items", leaked, detail=f"of {judged:,} judged"),
            Tile(
                "Not judged",
                self._unjudged_count,
                meaning="Items that are empty, or too short and too ordinary to judge.",
            ),
        )
        labels = "Items", "Leaked items", rows, "Too short", "Empty"
        counts = (Column(label, "count") for label in labels)
        benchmarks = Table(
            "Benchmarks",
            (Column("Benchmark", "name"), *counts, Column("Leaked share", "share")),
            tuple(tuple(b.counts().values()) for b in self.benchmarks),
        )
        tables = (benchmarks, self._leak_table(positions)) if self.leaks else (benchmarks,)
        is_whole = not (self._unjudged_count or unread_notes(self.notes))
        return Overview(
            "Decontamination",
            self.summary,
            tiles,
            tables,
            "fail" if self.leaks else "pass" if is_whole else "inconclusive",
            "leaked items",
            verdict="leaked",
        )

    def _leak_table(self, positions: dict[tuple[str, int], int]) -> Table:
        leaks = self.leaks[:_LISTED_LEAKS]
        item = Column("Benchmark", "name"), Column("Item", "id")
        names = (*item, *(Column(label, "name") for label in ("File", "Row", "Kind")))
        rows = tuple(
            (
                *(leak.benchmark, str(leak.item_id), leak.file or "", str(leak.row), leak.kind),
                *(leak.reason, mask_secrets(leak.evidence)),
            )
            for leak in leaks
        )
        cut = f"The first {len(leaks):,} of {len(self.leaks):,}. " * (len(leaks) < len(self.leaks))
        return Table(
            "Leaks",
            (*names, Column("Reason"), Column("In the row")),
            rows,
            tuple(positions.get((leak.benchmark, leak.item_row)) for leak in leaks),
            f"{cut}Rows count from 0 in each file.",
        )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _percent(rate: float) -> str:
    """A share that looks like 0 only if it is."""
    return "<0.01%" if 0 < rate < 0.00005 else f"{rate:.2%}"


def _plain(text: str) -> str:
    """A text as one line in which Markdown finds no marks."""
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))
