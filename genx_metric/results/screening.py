"""Which rows overlap other text, and with what."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING

from genx_metric.inputs import DocumentId
from genx_metric.results.documents import CopyKind, Drop, Grade
from genx_metric.results.report import Report
from genx_metric.results.tables import encodable

if TYPE_CHECKING:
    import pandas as pd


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
    """The fitted chance that it deserves at least that grade."""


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
        """A table with a row for each overlap."""
        import pandas as pd

        rows = [encodable(asdict(overlap)) for overlap in self.overlaps]
        return pd.DataFrame(rows, columns=[column.name for column in fields(Overlap)])
