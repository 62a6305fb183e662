"""Which rows overlap other text, and with what."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING

from genx_metric.inputs import DocumentId
from genx_metric.inputs.hub import HubOrigin
from genx_metric.results.decontamination import (
    GRADES,
    LEAK,
    fields_remark,
    looked_for,
    origin_sentence,
    unjudged_tile,
    variant_tile,
)
from genx_metric.results.documents import CopyKind, Drop, Grade
from genx_metric.results.export import encodable
from genx_metric.results.overrides import (
    JudgeCounts,
    OverrideCounts,
    override_data,
    override_sentences,
)
from genx_metric.results.overview import Column, Overview, Table, Tile
from genx_metric.results.report import Report, report_counts, with_overview
from genx_metric.results.wording import counted, qualified, unread_notes

if TYPE_CHECKING:
    import pandas as pd

_LISTED_SHORT_ROWS = 10


@dataclass(frozen=True, slots=True)
class Overlap:
    """A document, and the corpus document that it takes most from. Rows count from 0."""

    row: int
    id: DocumentId
    source_row: int
    source_id: DocumentId
    reason: str
    kind: CopyKind = "edited"
    source_field: str | None = None
    """The column or turn of the source that it lies in, if the source is a record."""
    grade: Grade | None = None
    """For a test item, whether the source has the same item or a variant. None for a duplicate."""
    confidence: float | None = None
    """The fitted chance that it deserves at least that grade, or 1 if that is overridden."""
    item_hash: str | None = None
    row_hash: str | None = None
    """For a test item, those of its text and of its source's, which an override names."""
    in_against: bool = False
    """For a duplicate, whether its source is a row of the existing set, and is counted there."""


@dataclass(frozen=True)
class Screening:
    """The result of `find_contamination` or `find_duplicates`."""

    row_count: int
    empty_count: int
    overlaps: tuple[Overlap, ...] = field(repr=False)
    signature: str = field(repr=False)
    report: Report | None = field(default=None, repr=False)
    """For contamination, the evidence behind each verdict."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What was left unread or unjudged, and whatever else bears on trusting the result."""
    too_short_rows: tuple[int, ...] = field(default=(), repr=False)
    """The test items that are too short and too ordinary to judge."""
    drop: Drop = field(default="all", repr=False)
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False, hash=False)
    """A test set's fields that were taken as "question", "passage", "options" and "answer"."""
    overrides: OverrideCounts | None = field(default=None, repr=False)
    """How many overrides were given and applied, if any were given."""
    judge: JudgeCounts | None = field(default=None, repr=False)
    """How many pairs the judge was asked about and answered, if there was one."""
    origin: HubOrigin | None = field(default=None, repr=False)
    """What was read of the test set, and at which revision, if it came from the Hub."""
    translated: bool = field(default=False, repr=False)
    """Whether translations were looked for."""

    @property
    def same_items(self) -> int:
        """How many test items have leaked."""
        return len(self.overlaps) - self.variant_items

    @property
    def variant_items(self) -> int:
        """How many others the corpus has a variant of."""
        return sum(overlap.grade == "variant" for overlap in self.overlaps)

    @property
    def same_rate(self) -> float:
        """The share of the judged items that have leaked. NaN if there are none."""
        return self.same_items / self.judged_count if self.judged_count else math.nan

    @property
    def too_short_count(self) -> int:
        """How many test items could not be judged."""
        return len(self.too_short_rows)

    @property
    def judged_count(self) -> int:
        """How many documents are neither empty nor too short."""
        return self.row_count - self.empty_count - self.too_short_count

    @property
    def rate(self) -> float:
        """The share of the judged documents that overlap, with either grade. NaN without any."""
        return len(self.overlaps) / self.judged_count if self.judged_count else math.nan

    @property
    def clean_rows(self) -> list[int]:
        """The rows with no overlap, judged or not, for `Dataset.select` or `DataFrame.iloc`.

        With `drop="same"`, those with only a variant are among them.
        """
        overlapping = {o.row for o in self.overlaps if self.drop in ("all", o.grade)}
        return [row for row in range(self.row_count) if row not in overlapping]

    def to_pandas(self) -> "pd.DataFrame":
        """Make a table with a row for each overlap."""
        import pandas as pd

        rows = [encodable(asdict(overlap)) for overlap in self.overlaps]
        return pd.DataFrame(rows, columns=[column.name for column in fields(Overlap)])

    def describe(self) -> Overview:
        """Give the overview that every view of this result is made from."""
        own = _contamination_overview(self) if self.report else _duplicate_overview(self)
        return replace(own, notes=self.notes, signature=self.signature, data=self._data)

    def _data(self) -> dict[str, object]:
        data: dict[str, object] = {
            "scores": self.report.scores if self.report else {"duplicate_rate": self.rate},
            "overlaps": [asdict(overlap) for overlap in self.overlaps],
            "too_short_count": self.too_short_count,
            "too_short_rows": self.too_short_rows,
        }
        if self.report is None:
            return data
        return data | {
            "counts": report_counts(self.report),
            "intervals": self.report.intervals,
            "decision": None,
            "same_items": self.same_items,
            "variant_items": self.variant_items,
            "same_rate": self.same_rate if self.judged_count else None,
            "translated": self.translated,
            "fields": self.fields,
            "origin": self.origin and asdict(self.origin),
            **override_data(self.overrides, self.judge),
        }


def with_evidence(found: Screening, report: Report) -> Screening:
    """Give a test set's screening the report on its items, under the screening's overview."""
    return replace(found, report=with_overview(report, replace(found, report=report).describe()))


def _contamination_overview(found: Screening) -> Overview:
    leaked, judged = found.same_items, found.judged_count
    unjudged, of_judged = found.row_count - judged, f"{leaked:,} of {judged:,} judged"
    tiles = (
        Tile("Leaked items", found.same_rate if judged else None, "share", of_judged, meaning=LEAK),
        variant_tile(found.variant_items, judged),
        unjudged_tile(unjudged, judged),
    )
    method, unchecked = looked_for(rephrased=True, translated=found.translated)
    return Overview(
        "Contamination",
        qualified(_leak_findings(found), found.notes),
        tiles,
        _overlap_tables(found, "Leaks and variants", "Corpus"),
        "fail" if leaked else "inconclusive" if unjudged or unread_notes(found.notes) else None,
        noun="test items",
        verdict="leaked",
        has_rate=True,
        remarks=(
            f"{_overlapping(found)} overlap the corpus, with either grade.",
            fields_remark("the test set", found.fields, found.origin),
            *_uncounted(found),
        ),
        method=origin_sentence("the test set", found.origin) + f"{GRADES} {method}",
        unchecked=unchecked,
    )


def _duplicate_overview(found: Screening) -> Overview:
    count = sum(overlap.in_against for overlap in found.overlaps)
    of_existing = f", {count:,} of them a row of the existing set" * bool(count)
    return Overview(
        "Duplicates",
        qualified([f"{_overlapping(found)} repeat earlier ones{of_existing}."], found.notes),
        tables=_overlap_tables(found, "Repeats", "Kept"),
        noun="documents",
        verdict="repeated",
        remarks=tuple(_uncounted(found)),
    )


def _leak_findings(found: Screening) -> Iterator[str]:
    leaked, judged = found.same_items, found.judged_count
    if not judged:
        yield "No test item could be judged, so nothing is known about leaks."
        return
    verb = "has" if 1 in (leaked, judged) else "have"
    yield f"{leaked:,} of {counted(judged, 'test item')} {verb} leaked into the corpus."
    if count := found.variant_items:
        yield f"It has a variant of {count:,}{' more' * bool(leaked)}."
    if judged < found.row_count:
        yield f"{found.row_count - judged:,} more could not be judged."
    yield from override_sentences(found.overrides, found.judge)


def _overlapping(found: Screening) -> str:
    share = f" ({found.rate:.1%})" if found.judged_count else ""
    return f"{len(found.overlaps):,} of {counted(found.judged_count, 'document')}{share}"


def _uncounted(found: Screening) -> Iterator[str]:
    if found.empty_count:
        yield f"Not counted: {counted(found.empty_count, 'empty row')}."
    if rows := found.too_short_rows:
        first = [*map(str, rows[:_LISTED_SHORT_ROWS]), *["..."] * (len(rows) > _LISTED_SHORT_ROWS)]
        yield f"Not counted: {counted(len(rows), 'row')} too short to judge ({', '.join(first)})."


def _overlap_tables(found: Screening, title: str, source: str) -> tuple[Table, ...]:
    """The overlaps, if any. `source` is the word for the documents that they take from."""
    if not (overlaps := found.overlaps):
        return ()
    field_column, grade_column = Column("In"), Column("Grade", "name")
    set_column = Column("Of", "name")
    columns = (
        *(Column("Row", "name"), Column("Id", "id")),
        *(Column(f"{source} row", "name"), Column(f"{source} id", "id"), set_column),
        *(field_column, grade_column, Column("Kind", "name"), Column("Reason")),
    )
    rows = tuple(
        (
            *(o.row, str(o.id), o.source_row, str(o.source_id)),
            "existing" if o.in_against else "corpus",
            *(o.source_field or "", o.grade, o.kind, o.reason),
        )
        for o in overlaps
    )
    table = Table(title, columns, rows)
    # Only a record has fields, and only a test item a grade.
    is_filled = {
        field_column: any(overlap.source_field for overlap in overlaps),
        set_column: any(overlap.in_against for overlap in overlaps),
        grade_column: any(overlap.grade for overlap in overlaps),
    }
    return (table.with_columns(lambda column: is_filled.get(column, True)),)
