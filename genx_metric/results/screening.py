"""Which rows overlap other text, and with what."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING

from genx_metric.inputs import DocumentId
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


@dataclass(frozen=True)
class Screening:
    """The result of `find_contamination` or `find_duplicates`."""

    row_count: int
    empty_count: int
    overlaps: tuple[Overlap, ...] = field(repr=False)
    signature: str = field(repr=False)
    report: Report | None = field(default=None, repr=False)
    """For contamination, the evidence behind each verdict."""

    @property
    def rate(self) -> float:
        """The share of the documents with words that overlap. NaN if there are none."""
        scored = self.row_count - self.empty_count
        return len(self.overlaps) / scored if scored else math.nan

    @property
    def clean_rows(self) -> list[int]:
        """The rows that do not overlap, as `Dataset.select` and `DataFrame.iloc` take them."""
        overlapping = {overlap.row for overlap in self.overlaps}
        return [row for row in range(self.row_count) if row not in overlapping]

    def to_pandas(self) -> "pd.DataFrame":
        """A table with a row for each overlap."""
        import pandas as pd

        rows = [encodable(asdict(overlap)) for overlap in self.overlaps]
        return pd.DataFrame(rows, columns=[column.name for column in fields(Overlap)])
