"""The top of the page, from a report's overview: the decision, the tiles and the tables."""

from collections.abc import Iterable, Sequence
from functools import partial

from genx_metric.render.packing import safe_number, safe_text
from genx_metric.render.shown_ids import ShownIds
from genx_metric.results.comparison import Estimate
from genx_metric.results.decision import against_limit, without_limit
from genx_metric.results.overview import Cell, Column, Overview, Table, Tile
from genx_metric.results.report import Report, had_corpus
from genx_metric.results.scores import COPY_SCORES, REFERENCE_SCORES, score_of
from genx_metric.text.secrets import mask_secrets

_LISTED_ROWS = 5000
_COPY_SCORE = {
    "label": "Copy score",
    "meaning": "From 0 to 1, rising with the evidence. A copy has 0.5 or more.",
    "kind": "number",
}


def findings(
    report: Report,
    estimates: Sequence[Estimate],
    ids: ShownIds,
    *,
    max_rate: float | None,
    confidence: float,
    badge: tuple[str, str] | None,
) -> dict[str, object]:
    """Give any result's overview as the view takes it. `estimates` are the report's own."""
    overview = report.describe()
    decision, summary = _opening(report, overview, max_rate, confidence)
    if badge:
        decision = {"outcome": badge[0], "sentence": _masked(badge[1])}
        summary = _masked(overview.headline)
    intervals = {e.score: (e.low, e.high) for e in estimates}
    return {
        "decision": decision,
        "summary": summary,
        "headline": _masked(overview.headline).partition(". ")[0].partition(" (")[0].rstrip("."),
        "tiles": [_tile(tile, intervals.get(tile.score, tile.interval)) for tile in overview.tiles],
        "pValues": {estimate.score: safe_number(estimate.p_value) for estimate in estimates},
        "paired": any(estimate.paired for estimate in estimates),
        # A plain report's one table, of its sources, is a card that filters the documents.
        "overview": report.overview and _tables(overview, report, ids),
        "notes": [_masked(note) for note in overview.notes],
        "signature": safe_text(overview.signature),
    }


def score_labels(reports: Iterable[Report]) -> dict[str, dict[str, str]]:
    """Say how to show each score that a document may have."""
    names = [*COPY_SCORES, *REFERENCE_SCORES, *(name for own in reports for name in own.scores)]
    return {"copy_score": _COPY_SCORE} | {
        name: {"label": safe_text(score.label), "meaning": score.meaning, "kind": score.kind}
        for name, score in zip(names, map(score_of, names), strict=True)
    }


def _opening(
    report: Report, overview: Overview, max_rate: float | None, confidence: float
) -> tuple[dict[str, object] | None, str]:
    """The first sentence with its outcome, and what follows. No limit gives a bound of the rate."""
    if report.overview:
        first, stop, rest = _masked(overview.headline).partition(". ")
        outcome, sentence = overview.outcome, first + stop.strip()
        if max_rate is not None and overview.has_rate:
            found = report.decide(max_rate, confidence)
            outcome, sentence = found.outcome, sentence + against_limit(found, report.notes)
        return {"outcome": outcome, "sentence": sentence}, rest
    if max_rate is not None:
        found = report.decide(max_rate, confidence)
        return {"outcome": found.outcome, "sentence": _masked(found.reason)}, overview.headline
    if had_corpus(report) and "memorized_rate" in report.scores:
        sentence = without_limit(report.decide(1, confidence), report.notes)
        return {"outcome": "open", "sentence": sentence}, overview.headline
    return None, overview.headline


def _tile(tile: Tile, interval: Sequence[float | None] | None) -> dict[str, object]:
    ends = [safe_number(end) for end in interval or [None]]
    return {
        "label": safe_text(tile.label),
        "value": safe_number(tile.value),
        "kind": tile.kind,
        "detail": safe_text(tile.detail),
        "meaning": safe_text(tile.meaning),
        "score": safe_text(tile.score) or None,
        "group": tile.score and ("copying" if tile.score in COPY_SCORES else "reference"),
        "interval": None if None in ends else ends,
    }


def _tables(overview: Overview, report: Report, ids: ShownIds) -> dict[str, object]:
    """A review lists the findings itself."""
    tables = [t for t in overview.tables if not (report.review and t.kind == "findings")]
    return {
        "title": safe_text(overview.title),
        "noun": safe_text(overview.noun),
        "verdict": safe_text(overview.verdict),
        "tables": [_table(table, len(report.documents), ids) for table in tables if table.columns],
    }


def _table(whole: Table, document_count: int, ids: ShownIds) -> dict[str, object]:
    table = whole.head(_LISTED_ROWS).with_cells(partial(_cell, ids))
    return {
        "title": safe_text(table.title),
        "caption": safe_text(table.caption),
        "columns": [
            {"label": safe_text(c.label), "kind": "name" if c.kind == "id" else c.kind}
            for c in table.columns
        ],
        "rows": [list(row) for row in table.rows],
        "positions": [p if p in range(document_count) else None for p in table.positions],
        "total": len(table.rows) + table.omitted_count,
    }


def _cell(ids: ShownIds, value: Cell, column: Column) -> Cell:
    if isinstance(value, str):
        if column.kind == "text":
            return _masked(value)
        return ids(value) if column.kind == "id" else safe_text(value)
    return safe_text(value) if isinstance(value, int) and abs(value) > 2**53 else safe_number(value)


def _masked(text: str) -> str:
    return safe_text(mask_secrets(text))
