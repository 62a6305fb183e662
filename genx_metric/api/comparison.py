"""Several models or checkpoints in one table, with intervals and significance tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

from genx_metric.api.index import Index
from genx_metric.api.pipeline import Given, Pipeline
from genx_metric.api.types import BaselineOptions, Location, Texts
from genx_metric.errors import InputError, warn
from genx_metric.render import make_widget, write_html
from genx_metric.results.decision import DEFAULT_CONFIDENCE
from genx_metric.results.report import Report, differing_settings
from genx_metric.results.scores import DOCUMENT_MEANS, document_intervals
from genx_metric.results.statistics import permutation_p_value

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

    def to_pandas(self) -> "pd.DataFrame":
        """A table with a row for each score of each model."""
        import pandas as pd

        return pd.DataFrame([asdict(estimate) for estimate in self.estimates])

    def to_html(
        self,
        path: Location,
        *,
        redact: bool = False,
        max_rate: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> None:
        """Write the explorer, with all the models in one plot. `Report.to_html` has the options."""
        write_html(
            self.reports,
            path,
            redact=redact,
            max_rate=max_rate,
            confidence=confidence,
            estimates=self.estimates,
        )

    def widget(self) -> "AnyWidget":
        """The explorer, with all the models in one plot, for a notebook."""
        return make_widget(self.reports, estimates=self.estimates)


def compare(
    models: Mapping[str, Texts | Report],
    corpus: Texts | Index | None = None,
    references: Texts | None = None,
    *,
    prompts: Texts | None = None,
    inputs: Texts | None = None,
    paired: bool | None = None,
    **options: Unpack[BaselineOptions],
) -> Comparison:
    """Score several sets of predictions in the same way, and test each against the first.

    Args:
        models: By name, predictions as `analyze` takes them, or a `Report`.
        corpus, references, prompts, inputs, **options: As for `analyze`, shared by all the models.
        paired: Whether row i of every model answers the same input. By default, models are paired
            where their prompts are the same, in any order, or else their references are.

    Returns:
        Each model's report, and each of its scores with an interval and a test against the first.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError(
            "`compare` needs two or more models by name. Write "
            'compare({"early": early_texts, "late": late_texts}, corpus=train_texts).'
        )
    pipeline = Pipeline({**options, "corpus": corpus}, once=True)
    beside = {"references": references, "prompts": prompts, "inputs": inputs}
    if all(isinstance(given, Report) for given in models.values()):
        warn_unused({"corpus": corpus, **beside, **options})
    shared = [list(v) if isinstance(v, Iterator) else v for v in beside.values()]
    sets = [Given(given, *shared) for given in models.values() if not isinstance(given, Report)]
    scored = iter(pipeline.run_together(sets))
    reports = {
        str(name): given if isinstance(given, Report) else next(scored)
        for name, given in models.items()
    }
    if differing := differing_settings(reports.values()):
        warn(
            "These reports differ in their corpus, encoder or settings, so their scores may not "
            f"be comparable: {', '.join(differing)}"
        )
    first = next(iter(reports.values()))
    estimates = [
        estimate
        for name, report in reports.items()
        for estimate in _estimates(name, report, first, paired, name == next(iter(reports)))
    ]
    return Comparison(tuple(estimates), reports)


def warn_unused(given: Mapping[str, object]) -> None:
    """Say which inputs and options have no effect because every model is a report."""
    harmless = ("progress", "cache", "device")
    if names := [name for name in given if given[name] is not None and name not in harmless]:
        warn(
            f"Reports are compared as they were scored, so these do not apply: {', '.join(names)}. "
            "To score again, give the predictions in place of the reports."
        )


def _estimates(
    name: str, report: Report, first: Report, paired: bool | None, is_first: bool
) -> list[Estimate]:
    columns = {score: report.values(score) for score in DOCUMENT_MEANS if score in report.scores}
    intervals = document_intervals(columns)
    pairs = None if is_first else _pairs(first, report, paired)
    estimates = []
    for score, value in report.scores.items():
        tested = score in columns and score in first.scores and not is_first
        p_value = _test(first.values(score), columns[score], pairs) if tested else None
        low, high = intervals.get(score, (None, None))
        is_paired = p_value is not None and pairs is not None
        estimates.append(Estimate(name, score, value, low, high, p_value, is_paired))
    return estimates


def _pairs(first: Report, other: Report, paired: bool | None) -> list[tuple[int, int]] | None:
    counts = len(first.documents), len(other.documents)
    if paired and counts[0] != counts[1]:
        raise InputError(
            f"Paired models need equally many predictions, and these have {counts[0]} and "
            f"{counts[1]}. Give each a prediction for every input, or leave `paired` out."
        )
    if paired is not None:
        return [(row, row) for row in range(counts[0])] if paired else None
    for field_name in ("prompt", "references"):
        left, right = (_inputs(report, field_name) for report in (first, other))
        if left and right:
            same = [key for key, _ in left] == [key for key, _ in right]
            return [(a[1], b[1]) for a, b in zip(left, right, strict=True)] if same else None
    return None


def _inputs(report: Report, field_name: str) -> list[tuple[Any, int]]:
    keys = [getattr(document, field_name) for document in report.documents]
    return sorted((key, row) for row, key in enumerate(keys)) if any(keys) else []


def _test(
    left: Sequence[float | None], right: Sequence[float | None], pairs: list[tuple[int, int]] | None
) -> float | None:
    if pairs is not None:
        both = [(left[i], right[j]) for i, j in pairs if None not in (left[i], right[j])]
        left, right = [a for a, _ in both], [b for _, b in both]
    first, second = ([value for value in side if value is not None] for side in (left, right))
    if min(len(first), len(second)) < 2:
        return None
    return permutation_p_value(first, second, paired=pairs is not None)
