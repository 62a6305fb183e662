"""Which training rows leak which benchmark items."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from genx_metric._utils.atomic import atomic_write
from genx_metric.inputs import DocumentId
from genx_metric.results.documents import CopyKind, Drop, Grade
from genx_metric.results.overview import Cell, Column, Overview, Table, Tile
from genx_metric.results.report import Report
from genx_metric.results.summary import unread_notes
from genx_metric.results.tables import encodable
from genx_metric.text.cleaning import replace_surrogates
from genx_metric.text.secrets import mask_secrets

if TYPE_CHECKING:
    import pandas as pd

GRADES = (
    "A leak poses an item's own question, in any wording, or has its solution. A variant has other "
    "numbers or one changed detail, or the item's passage without its question."
)
_LISTED_LEAKS = 5000
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True, slots=True)
class Leak:
    """A training row, and a benchmark item that it has, or has a variant of. Rows count from 0."""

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
    grade: Grade = "same"
    """The item itself, or a variant with other numbers or one changed detail."""
    confidence: float = 1.0
    """The fitted chance that the pair deserves at least its grade."""
    row_id: DocumentId = ""
    """The row's own id, or else `corpus_row`."""
    item_hash: str = ""
    row_hash: str = ""
    """Of the texts that were read, so they stay the same when rows are moved or renamed."""


@dataclass(frozen=True, slots=True)
class BenchmarkLeaks:
    """What was found of one benchmark."""

    name: str
    item_count: int
    leaking_row_count: int
    """The training rows that have one of its items, or a variant of one."""
    leaked_rows: tuple[int, ...] = field(repr=False)
    """The items that those have."""
    too_short_rows: tuple[int, ...] = field(repr=False)
    """The items that are too short and too ordinary to judge."""
    empty_count: int = 0
    same_rows: tuple[int, ...] = field(default=(), repr=False)
    """Those of `leaked_rows` that some training row has as the same item."""
    same_row_count: int = 0
    """How many training rows have one of those."""
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False, hash=False)
    """The fields that were taken as its "question", "passage", "options" and "answer"."""

    @property
    def same_items(self) -> int:
        """How many items have leaked."""
        return len(self.same_rows)

    @property
    def variant_items(self) -> int:
        """How many other items the corpus has a variant of."""
        return len(self.leaked_rows) - len(self.same_rows)

    @property
    def same_rate(self) -> float | None:
        """The share of the judged items that have leaked, if any could be judged."""
        return self.same_items / self.judged_count if self.judged_count else None

    @property
    def judged_count(self) -> int:
        """How many items are neither empty nor too short."""
        return self.item_count - self.empty_count - len(self.too_short_rows)

    @property
    def rate(self) -> float | None:
        """The share of the judged items with either grade, if any could be judged."""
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
            "same_items": self.same_items,
            "variant_items": self.variant_items,
            "same_rate": self.same_rate,
            "same_row_count": self.same_row_count,
            "variant_row_count": self.leaking_row_count - self.same_row_count,
        }


Review = Callable[[], tuple[Report, dict[tuple[str, int], int]]]
"""Makes the report on the leaked items, and gives each one's position by benchmark and row."""


@dataclass(frozen=True)
class Decontamination:
    """The result of `decontaminate`."""

    row_count: int
    """How many training rows were read."""
    dropped_count: int
    """How many of them have a grade that is dropped. The output lacks these."""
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
    same_row_count: int = 0
    """How many training rows leak an item."""
    variant_row_count: int = 0
    """How many others have a variant of one."""
    drop: Drop = field(default="all", repr=False)

    @property
    def too_short_count(self) -> int:
        """How many items of all the benchmarks could not be judged for their length."""
        return sum(len(benchmark.too_short_rows) for benchmark in self.benchmarks)

    @property
    def _unjudged_count(self) -> int:
        return sum(b.item_count - b.judged_count for b in self.benchmarks)

    @property
    def _item_counts(self) -> tuple[int, ...]:
        """Of the leaked items, of the others with a variant, and of all that were judged."""
        counts = ((b.same_items, b.variant_items, b.judged_count) for b in self.benchmarks)
        return tuple(map(sum, zip(*counts, strict=True)))

    @property
    def summary(self) -> str:
        """The finding, and whatever would make it mislead if it stood alone."""
        same, _, judged = self._item_counts
        rows, items = _counted(self.row_count, "training row"), _counted(judged, "item")
        parts = [f"No leak of {items} was found in {rows}."]
        if count := self.same_row_count:
            parts = [f"{count:,} of {rows} leak{'s' * (count == 1)} {same:,} of {items}."]
        if count := self.variant_row_count:
            more = f"{count:,} {'other ' * bool(same)}{'row has' if count == 1 else 'rows have'}"
            fate = (
                "" if not self.output else ", and stayed" if self.drop == "same" else ", and went"
            )
            parts.append(f"{more} only a variant of an item{fate}.")
        if self._unjudged_count:
            parts.append(f"{_counted(self._unjudged_count, 'more item')} could not be judged.")
        if not self.rephrased:
            parts.append("Rephrasings were not looked for.")
        if unread_notes(self.notes):
            parts.append("Part of the input was not checked: see the notes.")
        return " ".join(parts)

    def to_pandas(self) -> "pd.DataFrame":
        """A table with a row for each benchmark: its items and training rows, by grade."""
        import pandas as pd

        frame = pd.DataFrame([encodable(benchmark.counts()) for benchmark in self.benchmarks])
        return frame.astype({"leaked_rate": float, "same_rate": float})

    def to_markdown(self) -> str:
        """A table for a model card, with the method and the notes under it."""
        lines = [
            "| Benchmark | Items | Too short to judge | Leaked items | Rows that leak "
            "| Items with only a variant | Rows with only a variant |",
            "| --- | ---: | ---: | ---: | ---: | ---: | ---: |",
        ]
        for b in self.benchmarks:
            leaked = "-" if b.same_rate is None else f"{b.same_items:,} ({_percent(b.same_rate)})"
            lines.append(
                f"| {_plain(b.name)} | {b.item_count:,} | {len(b.too_short_rows):,} | {leaked} "
                f"| {b.same_row_count:,} | {b.variant_items:,} "
                f"| {b.leaking_row_count - b.same_row_count:,} |"
            )
        removed = f" GenX removed {_counted(self.dropped_count, 'row')}." * bool(self.output)
        kinds = "verbatim, edited and rephrased" if self.rephrased else "verbatim and edited"
        method = f"GenX looked for {kinds} copies (`{self.signature}`)."
        lines += ["", f"{self.summary}{removed} {GRADES} {method}"]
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
        same, variants, judged = self._item_counts
        of_rows = f"of {_counted(self.row_count, 'training row')}"
        removed = "Rows removed", self.dropped_count
        tiles = (
            Tile(
                *removed if self.output else ("Leaking rows", self.same_row_count), detail=of_rows
            ),
            Tile("Leaked items", same, detail=f"of {judged:,} judged"),
            Tile("Items with a variant", variants, detail=f"of {judged:,} judged", meaning=GRADES),
            Tile(
                "Not judged",
                self._unjudged_count,
                meaning="Items that are empty, or too short and too ordinary to judge.",
            ),
        )
        columns = {
            "benchmark": Column("Benchmark", "name"),
            "items": Column("Items", "count"),
            "same_items": Column("Leaked items", "count"),
            "same_rate": Column("Leaked share", "share"),
            "same_row_count": Column("Leaking rows", "count"),
            "variant_items": Column("Items with a variant", "count"),
            "variant_row_count": Column("Rows with a variant", "count"),
            "too_short_items": Column("Too short", "count"),
            "empty_items": Column("Empty", "count"),
        }
        counts = tuple(tuple(map(b.counts().get, columns)) for b in self.benchmarks)
        benchmarks = Table("Benchmarks", (*columns.values(),), counts)
        tables = (benchmarks, self._leak_table(positions)) if self.leaks else (benchmarks,)
        is_whole = not (self._unjudged_count or unread_notes(self.notes))
        return Overview(
            "Decontamination",
            self.summary,
            tiles,
            tables,
            "fail" if same else "inconclusive" if not is_whole else None if variants else "pass",
            "flagged items",
            verdict="leaked",
        )

    def _leak_table(self, positions: dict[tuple[str, int], int]) -> Table:
        leaks = self.leaks[:_LISTED_LEAKS]
        item = Column("Benchmark", "name"), Column("Item", "id")
        names = (*item, *(Column(label, "name") for label in ("File", "Row", "Grade", "Kind")))
        rows = tuple(
            (
                *(leak.benchmark, str(leak.item_id), leak.file or "", str(leak.row)),
                *(leak.grade, leak.kind, leak.reason, mask_secrets(leak.evidence)),
            )
            for leak in leaks
        )
        cut = f"The first {len(leaks):,} of {len(self.leaks):,}. " * (len(leaks) < len(self.leaks))
        return Table(
            "Leaks and variants",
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
