"""Which training rows leak which benchmark items."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Literal

import msgspec

from genx_metric._utils.atomic import atomic_write
from genx_metric._utils.locations import Place
from genx_metric.inputs import DocumentId
from genx_metric.inputs.hub import HubOrigin
from genx_metric.results.documents import CopyKind, Drop, Grade
from genx_metric.results.export import as_markdown, encodable
from genx_metric.results.overrides import (
    JudgeCounts,
    OverrideCounts,
    override_data,
    override_sentences,
)
from genx_metric.results.overview import Cell, Column, Overview, Table, Tile
from genx_metric.results.report import Report, with_overview
from genx_metric.results.wording import counted, qualified, unread_notes

if TYPE_CHECKING:
    import pandas as pd

LEAK = "A leak poses an item's own question, in any wording, or has its solution."
_VARIANT = (
    "A variant has other numbers or one changed detail, or the item's passage without its question."
)
GRADES = f"{LEAK} {_VARIANT}"
_TRANSLATIONS = "Translations of the items were not looked for."
_REPHRASINGS = "Rephrasings of the items were not looked for."

IN_DOUBT = 0.1
"""A pair is in doubt if the fitted chance that its grade is wrong is above this.

The grade may be none, so a near miss is in doubt too. A judge is asked about such pairs only.
"""
GradedBy = Literal["genx", "override", "judge"]

_LISTED_LEAKS = 5000
_LEAKS_IN_JSON = 10_000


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
    """The fitted chance that the pair deserves at least its grade, or 1 if that is overridden."""
    row_id: DocumentId = ""
    """The row's own id, or else `corpus_row`."""
    item_hash: str = ""
    row_hash: str = ""
    """Of the texts that were read, so they stay the same when rows are moved or renamed."""
    doubt: float = 0.0
    """The fitted chance that its grade is too high or too low, or 0 if that is overridden."""
    graded_by: GradedBy = "genx"

    @property
    def in_doubt(self) -> bool:
        """Whether `doubt` is above 10%, so that a judge would be asked."""
        return self.doubt > IN_DOUBT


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
    empty_rows: tuple[int, ...] = field(default=(), repr=False)
    override_count: int = 0
    """How many overrides of its items were applied."""
    origin: HubOrigin | None = field(default=None, repr=False)
    """The data set, configurations, split and revision that were read, if it came from the Hub."""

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
        """Give its row of `Decontamination.to_pandas`."""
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
            "override_count": self.override_count,
        }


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
    output: Place | None = field(repr=False)
    signature: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    """What was left unread or unjudged, and whatever else bears on trusting the result."""
    _review: Callable[[], Report] = field(repr=False, compare=False)
    same_row_count: int = 0
    """How many training rows leak an item."""
    variant_row_count: int = 0
    """How many others have a variant of one."""
    drop: Drop = field(default="all", repr=False)
    overrides: OverrideCounts | None = field(default=None, repr=False)
    """How many overrides were given and applied, if any were given."""
    judge: JudgeCounts | None = field(default=None, repr=False)
    """How many pairs the judge was asked about and answered, if there was one."""
    translated: bool = field(default=False, repr=False)
    """Whether translations were looked for."""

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
        return qualified(self._findings(), self.notes)

    def to_pandas(self) -> "pd.DataFrame":
        """Make a table with a row for each benchmark: its items and training rows, by grade."""
        import pandas as pd

        frame = pd.DataFrame([encodable(benchmark.counts()) for benchmark in self.benchmarks])
        return frame.astype({"leaked_rate": float, "same_rate": float})

    def to_markdown(self) -> str:
        """Write a table for a model card, with the method and the notes under it."""
        return as_markdown(self.describe())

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
        return with_overview(self._review(), self.describe())

    def to_html(self, path: str | os.PathLike[str], *, redact: bool = False) -> None:
        """Write a page for reviewing the leaks. With `redact`, it quotes no item and no row."""
        self.report.to_html(path, redact=redact)

    def describe(self) -> Overview:
        """Give the overview that every view of this result is made from."""
        same, variants, judged = self._item_counts
        of_rows = f"of {counted(self.row_count, 'training row')}"
        tiles = (
            Tile("Rows removed", self.dropped_count, detail=of_rows)
            if self.output
            else Tile("Leaking rows", self.same_row_count, detail=of_rows),
            Tile("Leaked items", same, detail=f"of {judged:,} judged", meaning=LEAK),
            variant_tile(variants, judged),
            unjudged_tile(self._unjudged_count, judged),
        )
        totals = _benchmark_table(self.benchmarks, has_overrides=self.overrides is not None)
        removed = f"{counted(self.dropped_count, 'row')} removed. " * bool(self.output)
        origins = "".join(origin_sentence(own.name, own.origin) for own in self.benchmarks)
        method, unchecked = looked_for(rephrased=self.rephrased, translated=self.translated)
        return Overview(
            "Decontamination",
            removed + self.summary,
            tiles,
            (totals, _leak_table(self.leaks)) if self.leaks else (totals,),
            self._outcome(),
            noun="flagged items",
            verdict="leaked",
            remarks=tuple(
                fields_remark(own.name, own.fields, own.origin) for own in self.benchmarks
            ),
            method=f"{origins}{GRADES} {method}",
            unchecked=unchecked,
            notes=self.notes,
            signature=self.signature,
            data=self._data,
        )

    def _outcome(self) -> Literal["pass", "fail", "inconclusive"] | None:
        """Leaks that were removed are no failure."""
        same, variants, _ = self._item_counts
        if same and not self.output:
            return "fail"
        if self._unjudged_count or unread_notes(self.notes):
            return "inconclusive"
        return None if same or variants else "pass"

    def _findings(self) -> Iterator[str]:
        same, _, judged = self._item_counts
        rows, items = counted(self.row_count, "training row"), counted(judged, "item")
        if count := self.same_row_count:
            yield f"{count:,} of {rows} leak{'s' * (count == 1)} {same:,} of {items}."
        else:
            yield f"No leak of {items} was found in {rows}."
        if count := self.variant_row_count:
            more = f"{count:,} {'other ' * bool(same)}{'row has' if count == 1 else 'rows have'}"
            fate = ", and stayed" if self.drop == "same" else ", and went"
            yield f"{more} only a variant of an item{fate if self.output else ''}."
        if self._unjudged_count:
            yield f"{counted(self._unjudged_count, 'more item')} could not be judged."
        if not self.rephrased:
            yield "Rephrasings were not looked for."
        yield from override_sentences(self.overrides, self.judge)

    def _data(self) -> dict[str, object]:
        return {
            "summary": self.summary,
            "row_count": self.row_count,
            "dropped_count": self.dropped_count,
            "same_row_count": self.same_row_count,
            "variant_row_count": self.variant_row_count,
            "drop": self.drop,
            "too_short_count": self.too_short_count,
            "benchmarks": [
                {
                    **own.counts(),
                    "too_short_rows": own.too_short_rows,
                    "fields": own.fields,
                    "origin": own.origin and asdict(own.origin),
                }
                for own in self.benchmarks
            ],
            "leak_count": len(self.leaks),
            "leaks": [
                {name: value for name, value in asdict(leak).items() if name != "evidence"}
                for leak in self.leaks[:_LEAKS_IN_JSON]
            ],
            "output": self.output and str(self.output),
            "rephrased": self.rephrased,
            "translated": self.translated,
            **override_data(self.overrides, self.judge),
        }


def looked_for(*, rephrased: bool, translated: bool) -> tuple[str, tuple[str, ...]]:
    """Give the end of a search's method, and the sentences on which leaks it passes over."""
    *kinds, last = ["verbatim", "edited", *["rephrased"] * rephrased, *["translated"] * translated]
    unchecked = (_REPHRASINGS,) * (not rephrased) + (_TRANSLATIONS,) * (not translated)
    return f"GenX looked for {', '.join(kinds)} and {last} copies", unchecked


def origin_sentence(name: str, origin: HubOrigin | None) -> str:
    """Start a method with what was read of the Hub. A local folder's path is not published."""
    return f"The items of {name} are {origin}. " if origin and origin.revision else ""


def variant_tile(count: int, judged_count: int) -> Tile:
    """Show how many items the corpus has only a variant of."""
    return Tile(
        "Items with a variant", count, detail=f"of {judged_count:,} judged", meaning=_VARIANT
    )


def unjudged_tile(count: int, judged_count: int) -> Tile:
    """Show how many items could not be judged."""
    meaning = "Items that are empty, or too short and too ordinary to judge."
    return Tile("Not judged", count, detail=f"of {count + judged_count:,}", meaning=meaning)


def fields_remark(
    name: str, fields: Mapping[str, Sequence[str]], origin: HubOrigin | None = None
) -> str:
    """Say what was read of a benchmark, and which fields were its question, options and answer."""
    taken = (f"{role} from {', '.join(names)}" for role, names in fields.items() if names)
    place = f"{name}, which is {origin}" if origin else name
    return f"In {place}: {'; '.join(taken) or 'no text'}."


def _benchmark_table(benchmarks: Sequence[BenchmarkLeaks], *, has_overrides: bool) -> Table:
    overrides = Column("Overrides", "count")
    columns = (
        Column("Benchmark", "name"),
        Column("Items", "count"),
        Column("Empty", "count", page_only=True),
        Column("Too short to judge", "count"),
        Column("Leaked items", "count"),
        Column("Rows that leak", "count"),
        Column("Items with only a variant", "count"),
        Column("Rows with only a variant", "count"),
        overrides,
    )
    rows = tuple(
        (
            own.name,
            own.item_count,
            own.empty_count,
            len(own.too_short_rows),
            _leaked_cell(own),
            own.same_row_count,
            own.variant_items,
            own.leaking_row_count - own.same_row_count,
            own.override_count,
        )
        for own in benchmarks
    )
    table = Table("Benchmarks", columns, rows, kind="totals")
    return table.with_columns(lambda column: has_overrides or column != overrides)


def _leaked_cell(benchmark: BenchmarkLeaks) -> str | None:
    """The count with its share, which looks like 0 only if it is."""
    if (rate := benchmark.same_rate) is None:
        return None
    return f"{benchmark.same_items:,} ({'<0.01%' if 0 < rate < 0.00005 else f'{rate:.2%}'})"


def _leak_table(leaks: Sequence[Leak]) -> Table:
    columns = (
        Column("Benchmark", "name"),
        Column("Item", "name"),
        *(Column(label, "name") for label in ("File", "Row", "Grade", "Kind")),
        Column("Reason"),
    )
    listed = leaks[:_LISTED_LEAKS]
    rows = tuple(
        (k.benchmark, k.item_row, k.file or "", k.row, k.grade, k.kind, k.reason) for k in listed
    )
    return Table(
        "Leaks and variants",
        columns,
        rows,
        caption="Items count from 0, and so do the rows of each file.",
        omitted_count=len(leaks) - len(listed),
    )
