"""Reports as the JSON that the view displays."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import TypedDict

from genx_metric._utils.progress import step
from genx_metric.errors import InputError
from genx_metric.render.budget import PREVIEW_CHARACTERS, Selection, select
from genx_metric.render.details import Details
from genx_metric.render.findings import findings, score_labels
from genx_metric.render.packing import Quotes, masked_text, safe_number, safe_numbers, safe_text
from genx_metric.render.redaction import Redactor
from genx_metric.render.review import review_payload
from genx_metric.render.shown_ids import ShownIds
from genx_metric.results.comparison import Estimate
from genx_metric.results.decision import DEFAULT_CONFIDENCE
from genx_metric.results.documents import Baseline, ScoredDocument, Source
from genx_metric.results.masking import Masker
from genx_metric.results.publishing import public
from genx_metric.results.report import Report, differing_settings, patterns_of
from genx_metric.results.scores import COPY_SCORES
from genx_metric.text.excerpts import head
from genx_metric.text.secret_patterns import masking

_LISTED_SOURCES = 50
_DOCUMENT_SCORES = (
    "copy_score",
    *(name for name, score in COPY_SCORES.items() if score.of_document and "_rate" not in name),
)


class PageOptions(TypedDict, total=False):
    """The keywords of `build_payload` that every host passes on."""

    redact: bool
    max_rate: float | None
    confidence: float
    estimates: Sequence[Estimate]
    badge: tuple[str, str] | None


def build_payload(
    reports: Mapping[str, Report],
    *,
    redact: bool = False,
    max_rate: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    estimates: Sequence[Estimate] = (),
    badge: tuple[str, str] | None = None,
    size: int = 24_000_000,
) -> dict[str, object]:
    """Build what the view displays, as strict JSON values in a layout private to this version.

    Args:
        reports: By name. Several overlay in one plot.
        redact: Leave out all text of the corpus and the predictions.
        max_rate, confidence: For the decision at the top, as in `Report.decide`.
        estimates: A comparison's, for its intervals and p-values.
        badge: A command's outcome and its reason, shown in place of the decision.
        size: About the most bytes that it may have. Whatever it leaves out, the view says.
    """
    _check(reports)
    with masking(*map(patterns_of, reports.values())):
        if badge and redact:
            badge = badge[0], public(badge[1])
        opening = partial(findings, max_rate=max_rate, confidence=confidence, badge=badge)
        return _payload(reports, opening, estimates, size, redact=redact)


def _payload(
    reports: Mapping[str, Report],
    opening: Callable[[Report, Sequence[Estimate], ShownIds], dict[str, object]],
    estimates: Sequence[Estimate],
    size: int,
    *,
    redact: bool,
) -> dict[str, object]:
    redactor = Redactor(reports.values()) if redact else None
    names = [redactor.name(name) if redactor else name for name in reports]
    shown = [redactor.report(report) if redactor else report for report in reports.values()]
    every = [report.baseline for report in shown if report.baseline]
    baselines = [baseline for i, baseline in enumerate(every) if baseline not in every[:i]]
    ids = ShownIds(shown)
    quotes = Quotes((s for r in shown for d in r.documents for s in d.known_secrets), ids)
    reviews = [report.review for report in shown if report.review]
    shown = [replace(r, documents=(), sources={}) if r.review else r for r in shown]
    tops = []
    for (name, whole), label, report in zip(reports.items(), names, shown, strict=True):
        # Counts need the texts, and the sentences about them may quote only what is shown.
        counted = replace(
            whole, notes=report.notes, overview=report.overview, signature=report.signature
        )
        own = [estimate for estimate in estimates if estimate.model == name]
        tops.append(
            _report(label, report, baselines, quotes)
            | opening(counted, own, ids)
            | {"longestCopy": None if whole.review else _longest_copy(whole)}
        )
    payload: dict[str, object] = {
        "reports": tops,
        "redacted": redact,
        "baselines": [_baseline(baseline) for baseline in baselines],
        "comparable": not differing_settings(reports.values()),
        "scores": score_labels(shown),
        "maxDistance": safe_number(max(map(_max_distance, shown))),
    }
    payload["review"] = review_payload(reviews, quotes, size, redact=redact)
    chosen = select(shown, size - len(json.dumps(payload)) - quotes.chunks.size)
    details = Details(chosen.depth, quotes)
    with step("Aligning", sum(len(report.documents) for report in shown), "documents") as advance:
        for position, report in enumerate(shown):
            entries: list[dict[str, object]] = []
            tops[position]["documents"] = entries
            for entry in _documents(report, position, chosen, details, ids):
                entries.append(entry)
                advance(1)
    payload["omissions"], payload["clearIds"] = chosen.omissions, ids.clear
    if redactor:
        payload = redactor.screened(payload)
    payload["details"], payload["quotes"] = details.documents.packed(), quotes.chunks.packed()
    return {"key": sha256(json.dumps(payload).encode()).hexdigest()[:16], **payload}


def _check(reports: object) -> None:
    values = list(reports.values()) if isinstance(reports, Mapping) else []
    if not values or not all(isinstance(value, Report) for value in values):
        raise InputError(
            f"The explorer got {type(reports).__name__} {reports!r:.80}, and expected names "
            "mapped to one or more reports. Pass, for example, {'my model': report}."
        )


def _report(
    name: str, report: Report, baselines: list[Baseline], quotes: Quotes
) -> dict[str, object]:
    return {
        "name": safe_text(name),
        "baseline": baselines.index(report.baseline) if report.baseline else None,
        "partial": report.options.get("partial", "strict"),
        "novelty": _curve(report.novelty),
        "copiedSourceCount": len(report.most_copied),
        "mostCopied": _most_copied(report, quotes),
    }


def _documents(
    report: Report, position: int, chosen: Selection, details: Details, ids: ShownIds
) -> Iterator[dict[str, object]]:
    sources = {row: s for row, s in report.sources.items() if (position, row) in chosen.sources}
    # The plot needs both of its axes, whichever corpus-level scores were asked for.
    names = [
        n for n in _DOCUMENT_SCORES if any(getattr(d, n) is not None for d in report.documents)
    ]
    for index, document in enumerate(report.documents):
        whole, masker = (position, index) in chosen.documents, Masker(document, report.sources)
        length = len(document.text) if whole else PREVIEW_CHARACTERS
        scores = {name: getattr(document, name) for name in names}
        yield {
            "id": ids(document.id),
            **masked_text(head(document.text, length), head(masker.prediction, length)),
            "scores": safe_numbers({**scores, **document.reference_scores}),
            "memorized": document.memorized,
            "kind": document.kind,
            "grade": document.grade,
            "source": None if document.source_id is None else ids(document.source_id),
            **_other_sources(document, report, ids),
            "reason": document.reason and safe_text(masker.text(document.reason)),
            "verdicts": sorted({s.verdict for s in document.sentences if s.verdict}),
            "detail": details.add(document, masker, report.sources, sources) if whole else None,
        }


def _other_sources(document: ScoredDocument, report: Report, ids: ShownIds) -> dict[str, list[str]]:
    """The ids of a copy's further sources, for the search."""
    rows = [row for row in document.source_rows[1:] if row in report.sources]
    return {"otherSources": [ids(report.sources[row].id) for row in rows]} if rows else {}


def _longest_copy(report: Report) -> dict[str, int] | None:
    if (found := report.longest_copy) is None:
        return None
    document, span = found
    position = next(i for i, other in enumerate(report.documents) if other is document)
    return {"position": position, "span": document.spans.index(span), "words": span.word_count}


def _most_copied(report: Report, quotes: Quotes) -> list[dict[str, object]]:
    sources = report.most_copied[:_LISTED_SOURCES]
    copiers: dict[int, list[int]] = {source.row: [] for source in sources}
    for position, document in enumerate(report.documents):
        for row in copiers.keys() & document.source_rows:
            copiers[row].append(position)
    return [_source(source, copiers[source.row], quotes) for source in sources]


def _source(source: Source, copiers: list[int], quotes: Quotes) -> dict[str, object]:
    name = quotes.shown_id(source.id)
    return {
        "id": name,
        "preview": safe_text(head(quotes.masked(name, source.text), PREVIEW_CHARACTERS)),
        "predictions": source.prediction_count,
        "words": source.copied_word_count,
        "duplicates": source.duplicate_count,
        "positions": copiers,
    }


def _baseline(baseline: Baseline) -> dict[str, object]:
    points = zip(baseline.diversity, baseline.distinctiveness, strict=False)
    return {
        "label": "human text" if baseline.origin == "given" else "corpus sample",
        "points": [[safe_number(x), safe_number(y)] for x, y in points],
        "scores": safe_numbers(baseline.scores),
        "novelty": _curve(baseline.novelty),
    }


def _curve(novelty: Mapping[int, float]) -> list[list[float]]:
    shares = ((int(n), safe_number(share)) for n, share in sorted(novelty.items()))
    return [[n, share] for n, share in shares if share is not None]


def _max_distance(report: Report) -> float:
    sentences = (sentence for document in report.documents for sentence in document.sentences)
    return max((s.neighbors[-1].distance for s in sentences if s.neighbors), default=0.0)
