"""The top of the page: each report's decision, its scores with their tests, or its overview."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Protocol

from genx_metric.render.values import safe_number, safe_text
from genx_metric.results.decision import Decision
from genx_metric.results.overview import Cell, Column, Overview, Table
from genx_metric.results.report import Report, had_corpus
from genx_metric.results.scores import COPY_SCORES, REFERENCE_SCORES
from genx_metric.results.summary import unread_notes
from genx_metric.text.secrets import mask_secrets

_LISTED_ROWS = 5000
_COPY_SCORE = {
    "label": "Copy score",
    "meaning": "From 0 to 1, rising with the evidence. A copy has 0.5 or more.",
    "kind": "number",
}


class Estimate(Protocol):
    """One score of one model in a comparison."""

    @property
    def model(self) -> str: ...
    @property
    def score(self) -> str: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...
    @property
    def p_value(self) -> float | None: ...
    @property
    def paired(self) -> bool: ...


def score_table(reports: Iterable[Report]) -> dict[str, dict[str, str]]:
    """How to show each score. Those with a `group` have a tile, in this order."""
    values = [(name, value) for report in reports for name, value in report.scores.items()]
    # Most reports have no empty prediction, and a tile that says so is noise.
    tiled = {name for name, value in values if value or name != "empty_rate"}
    table = {"copy_score": dict(_COPY_SCORE)}
    rates_first = sorted(COPY_SCORES.items(), key=lambda pair: pair[0] != "memorized_rate")
    for name, score in rates_first:
        table[name] = {"label": score.label, "meaning": score.meaning, "kind": score.kind}
    for name, other in REFERENCE_SCORES.items():
        table[name] = {"label": other.label, "meaning": other.meaning, "kind": "number"}
    for name, _ in values:  # A later version's report may have more.
        table.setdefault(name, {"label": safe_text(name), "meaning": "", "kind": "number"})
        if name in tiled:
            table[name]["group"] = "copying" if name in COPY_SCORES else "reference"
    return table


def decision(report: Report, max_rate: float | None, confidence: float) -> dict[str, object] | None:
    """The outcome and its sentence. Without a limit, that gives a bound of the rate."""
    if report.overview:
        sentence = _headline(report.overview)[0]
        if max_rate is None or not report.overview.has_rate:
            return {"outcome": report.overview.outcome, "sentence": sentence}
        found = report.decide(max_rate, confidence)
        return {
            "outcome": found.outcome,
            "sentence": sentence + _against_limit(found, report.notes),
        }
    if max_rate is None and not (had_corpus(report) and "memorized_rate" in report.scores):
        return None
    found = report.decide(1 if max_rate is None else max_rate, confidence)
    if max_rate is None:
        return {"outcome": "open", "sentence": _without_limit(found, report.notes)}
    return {"outcome": found.outcome, "sentence": _remark(found.reason)}


def summary(report: Report) -> str:
    """What follows the decision's sentence."""
    return _headline(report.overview)[1] if report.overview else report.summary


def _headline(found: Overview) -> tuple[str, str]:
    first, gap, rest = _remark(found.headline).partition(". ")
    return first + gap.strip(), rest


def _without_limit(found: Decision, notes: Sequence[str]) -> str:
    count, judged = found.memorized_count, found.judged_count
    if not judged:
        return "No prediction could be judged, so nothing is known about copying."
    noun = "prediction" if judged == 1 else "predictions"
    finding = f"{count:,} of {judged:,} {noun} {'is' if 1 in (count, judged) else 'are'} memorized"
    return f"{finding}, so with {_bound(found, notes, lower=2 * count > judged)}."


def _against_limit(found: Decision, notes: Sequence[str]) -> str:
    if not found.judged_count:
        return ""
    bound = _bound(found, notes, lower=found.outcome == "fail")
    return f" The limit is {100 * found.max_rate:g}%, and with {bound}."


def _bound(found: Decision, notes: Sequence[str], *, lower: bool) -> str:
    sure = f"{100 * found.confidence:.10g}% confidence the rate is"
    if lower:
        return f"{sure} at least {_rounded(found.low, up=False)}%"
    caveat = ", but only for the text that was read" if unread_notes(notes) else ""
    return f"{sure} at most {_rounded(found.high, up=True)}%{caveat}"


def _rounded(bound: float, *, up: bool) -> str:
    """A bound in percent, to two digits, rounded outwards so that it still holds."""
    unit = 10 ** (math.floor(math.log10(100 * bound)) - 1)
    return f"{unit * (math.ceil if up else math.floor)(100 * bound / unit):.3g}"


def tests(name: str, report: Report, estimates: Sequence[Estimate]) -> dict[str, object]:
    """Each score's interval, and in a comparison its p-value against the first report."""
    own = [estimate for estimate in estimates if estimate.model == name]
    intervals = {e.score: (e.low, e.high) for e in own} or report.intervals
    return {
        "intervals": {score: [*map(safe_number, ends)] for score, ends in intervals.items()},
        "pValues": {e.score: safe_number(e.p_value) for e in own},
        "paired": any(estimate.paired for estimate in own),
    }


def overview(found: Overview, document_count: int) -> dict[str, object]:
    """An overview as JSON. Its headline is the decision's sentence."""
    return {
        "title": safe_text(found.title),
        "noun": safe_text(found.noun),
        "verdict": safe_text(found.verdict),
        "tiles": [{key: _cell(v) for key, v in asdict(tile).items()} for tile in found.tiles],
        "tables": [_table(table, document_count) for table in found.tables if table.columns],
    }


def _table(table: Table, document_count: int) -> dict[str, object]:
    positions = table.positions[:_LISTED_ROWS]
    is_text = [column.kind == "text" for column in table.columns]
    return {
        "title": safe_text(table.title),
        "caption": safe_text(table.caption),
        "columns": [{"label": safe_text(c.label), "kind": _shown_kind(c)} for c in table.columns],
        "rows": [[*map(_cell, row, is_text)] for row in table.rows[:_LISTED_ROWS]],
        "positions": [p if p in range(document_count) else None for p in positions],
        "total": len(table.rows),
    }


def _shown_kind(column: Column) -> str:
    return "name" if column.kind == "id" else column.kind


def _cell(value: Cell, is_text: bool = False) -> Cell:
    if isinstance(value, str):
        return _remark(value) if is_text else safe_text(value)
    return safe_text(value) if isinstance(value, int) and abs(value) > 2**53 else safe_number(value)


def _remark(text: str) -> str:
    return safe_text(mask_secrets(text))
