"""Several models' scores side by side, with intervals and significance tests."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from genx_metric.results.decision import DEFAULT_CONFIDENCE
from genx_metric.results.overview import Cell, Column, Overview, Table, value_text
from genx_metric.results.report import Report, page_widget, report_counts, write_page
from genx_metric.results.scores import is_telling, score_of
from genx_metric.results.wording import counted, decimal

if TYPE_CHECKING:
    import pandas as pd
    from anywidget import AnyWidget


@dataclass(frozen=True, slots=True)
class Estimate:
    """One score of one model. Only a mean over documents has an interval and a test."""

    model: str
    score: str
    value: float
    low: float | None
    high: float | None
    p_value: float | None
    """Of the difference from the first model: two-sided, and not corrected for many tests."""
    paired: bool
    """Whether the test compared generations prompt by prompt."""


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`."""

    estimates: tuple[Estimate, ...]
    reports: Mapping[str, Report] = field(repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What bears on comparing the reports. Each of those has its own notes too."""

    def to_pandas(self) -> "pd.DataFrame":
        """Make a table with a row for each score of each model."""
        import pandas as pd

        return pd.DataFrame([asdict(estimate) for estimate in self.estimates])

    def to_html(
        self,
        path: str | os.PathLike[str],
        *,
        redact: bool = False,
        max_rate: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> None:
        """Write the explorer, with all the models in one plot. `Report.to_html` has the options."""
        write_page(
            self.reports,
            path,
            redact=redact,
            max_rate=max_rate,
            confidence=confidence,
            estimates=self.estimates,
        )

    def widget(self) -> "AnyWidget":
        """Make the explorer, with all the models in one plot, for a notebook."""
        return page_widget(self.reports, estimates=self.estimates)

    def describe(self) -> Overview:
        """Give the overview that every view of this comparison is made from."""
        columns = (
            Column("Score", "name"),
            Column("Model", "name"),
            Column("Value", "number"),
            Column("95% interval", "number"),
            Column("p against the first", "name"),
        )
        return Overview(
            "Comparison",
            f"Scores of {counted(len(self.reports), 'model')}, each tested against the first.",
            tables=(Table("Scores", columns, tuple(self._rows()), kind="totals"),),
            notes=self.notes,
            signature=next(iter(self.reports.values())).signature,
            parts={name: report.describe() for name, report in self.reports.items()},
            data=self._data,
        )

    def _rows(self) -> Iterator[tuple[Cell, ...]]:
        """A block of rows for each score, with a row a model."""
        for score in dict.fromkeys(estimate.score for estimate in self.estimates):
            having = (r.scores for r in self.reports.values() if score in r.scores)
            if not any(is_telling(score, scores) for scores in having):
                continue
            for position, own in enumerate(e for e in self.estimates if e.score == score):
                value = value_text(own.value, score_of(score).kind)
                interval = "" if own.low is None else f"{decimal(own.low)} to {decimal(own.high)}"
                yield "" if position else score, own.model, value, interval, _significance(own)

    def _data(self) -> dict[str, object]:
        return {
            "scores": {name: report.scores for name, report in self.reports.items()},
            "estimates": [asdict(estimate) for estimate in self.estimates],
            "counts": {name: report_counts(report) for name, report in self.reports.items()},
        }


def _significance(estimate: Estimate) -> str:
    if estimate.p_value is None:
        return ""
    value = "<0.001" if estimate.p_value < 0.001 else decimal(estimate.p_value)
    return f"{value}, paired" if estimate.paired else value
