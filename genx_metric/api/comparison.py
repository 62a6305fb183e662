"""Scoring several models or checkpoints in the same way, and testing each against the first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Unpack

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric.api.index import Index
from genx_metric.api.pairing import order_by_id
from genx_metric.api.pipeline import Given, Pipeline
from genx_metric.api.types import BaselineOptions, Texts
from genx_metric.errors import InputError
from genx_metric.results.comparison import Comparison, Estimate
from genx_metric.results.report import Report, differing_settings
from genx_metric.results.scores import DOCUMENT_MEANS, document_intervals
from genx_metric.results.statistics import permutation_p_value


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
        paired: Whether every model answers the same inputs: those with the same id, or else in the
            same row. By default, models are paired where their prompts are the same, in any order,
            or else their references are.

    Returns:
        Each model's report, and each of its scores with an interval and a test against the first.

    >>> train = ["The tide turned at noon and the boats came in.", "Nobody saw the comet."]
    >>> models = {"early": ["It snowed all day."], "late": train[:1]}
    >>> both = compare(models, train, encoder="tfidf", cache=False)
    >>> [(e.model, e.value) for e in both.estimates if e.score == "memorized_rate"]
    [('early', 0.0), ('late', 1.0)]
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError(
            "`compare` needs two or more models by name. Write "
            'compare({"early": early_texts, "late": late_texts}, corpus=train_texts).'
        )
    pipeline = Pipeline({**options, "corpus": corpus}, once=True)
    beside = {"references": references, "prompts": prompts, "inputs": inputs}
    if all(isinstance(given, Report) for given in models.values()):
        note_unused({"corpus": corpus, **beside, **options})
    shared = [list(v) if isinstance(v, Iterator) else v for v in beside.values()]
    sets = [Given(given, *shared) for given in models.values() if not isinstance(given, Report)]
    scored = iter(pipeline.run_together(sets))
    reports = {
        str(name): given if isinstance(given, Report) else next(scored)
        for name, given in models.items()
    }
    with collecting_notes(inherit=False) as notes:
        if differing := differing_settings(reports.values()):
            finding = (
                "These reports differ in their corpus, encoder or settings, so their scores may "
                f"not be comparable: {', '.join(differing)}"
            )
            note(Note(finding, kind="caveat"))
    first = next(iter(reports.values()))
    estimates = [
        estimate
        for name, report in reports.items()
        for estimate in _estimates(name, report, first, paired, name == next(iter(reports)))
    ]
    return Comparison(tuple(estimates), reports, tuple(notes))


def note_unused(given: Mapping[str, object]) -> None:
    """Say which inputs and options have no effect because every model is a report."""
    harmless = ("progress", "cache", "device")
    if names := [name for name in given if given[name] is not None and name not in harmless]:
        unused = ", ".join(names)
        finding = f"Reports are compared as they were scored, so these do not apply: {unused}."
        advice = "To score again, give the predictions in place of the reports."
        note(Note(finding, kind="run", advice=advice))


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
        ids = [[document.id for document in report.documents] for report in (first, other)]
        rows = list(range(counts[0]))  # A report cannot tell such ids from row numbers.
        order = None if rows in ids else order_by_id(*ids)
        return list(enumerate(order or rows)) if paired else None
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
