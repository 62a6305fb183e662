"""Reports as the JSON that the view displays."""

import json
from collections.abc import Iterator, Mapping
from hashlib import sha256

from genx_metric._utils.progress import step
from genx_metric.errors import InputError
from genx_metric.render.budget import PREVIEW_CHARACTERS, Plan, plan
from genx_metric.render.details import Details
from genx_metric.render.values import safe_number, safe_numbers, safe_text
from genx_metric.results.documents import Baseline, Source
from genx_metric.results.report import Report, differing_settings, had_corpus
from genx_metric.results.scores import MEANINGS

_LISTED_SOURCES = 50
_COPY_SCORES = ("distinctiveness", "diversity", "copied_fraction")


def build_payload(reports: Mapping[str, Report], *, size: int = 24_000_000) -> dict[str, object]:
    """What the view displays, as strict JSON values of about `size` bytes at most.

    Its layout is private to this version's view. Whatever it leaves out, the view says.
    """
    _check(reports)
    every = [report.baseline for report in reports.values() if report.baseline]
    baselines = [baseline for i, baseline in enumerate(every) if baseline not in every[:i]]
    overviews = [_overview(name, report, baselines) for name, report in reports.items()]
    payload: dict[str, object] = {
        "reports": overviews,
        "baselines": [_baseline(baseline) for baseline in baselines],
        "comparable": not differing_settings(reports.values()),
        "meanings": dict(MEANINGS),
        "maxDistance": safe_number(max(map(_max_distance, reports.values()))),
    }
    chosen = plan(list(reports.values()), size - len(json.dumps(payload)))
    details = Details(chosen.depth)
    total = sum(len(report.documents) for report in reports.values())
    with step("Aligning", total, "documents") as advance:
        for position, report in enumerate(reports.values()):
            entries: list[dict[str, object]] = []
            overviews[position]["documents"] = entries
            for entry in _documents(report, position, chosen, details):
                entries.append(entry)
                advance(1)
    payload["omissions"] = chosen.omissions
    payload["details"], payload["quotes"] = details.documents.packed(), details.quotes.packed()
    return {"key": sha256(json.dumps(payload).encode()).hexdigest()[:16], **payload}


def _check(reports: object) -> None:
    values = list(reports.values()) if isinstance(reports, Mapping) else []
    if not values or not all(isinstance(value, Report) for value in values):
        raise InputError(
            f"The explorer got {type(reports).__name__} {reports!r:.80}, and expected names "
            "mapped to one or more reports. Pass, for example, {'my model': report}."
        )


def _overview(name: str, report: Report, baselines: list[Baseline]) -> dict[str, object]:
    return {
        "name": safe_text(name),
        "baseline": baselines.index(report.baseline) if report.baseline else None,
        "summary": report.summary,
        "signature": safe_text(report.signature),
        "notes": [safe_text(note) for note in report.notes],
        "partial": report.options.get("partial", "strict"),
        "scores": safe_numbers(report.scores),
        "intervals": {key: [*map(safe_number, ends)] for key, ends in report.intervals.items()},
        "novelty": _curve(report.novelty),
        "longestCopy": _longest_copy(report),
        "copiedSourceCount": len(report.most_copied),
        "mostCopied": _most_copied(report),
    }


def _documents(
    report: Report, position: int, chosen: Plan, details: Details
) -> Iterator[dict[str, object]]:
    sources = {row: s for row, s in report.sources.items() if (position, row) in chosen.sources}
    # The plot needs both of its axes, whichever corpus-level scores were asked for.
    copy_scores = _COPY_SCORES if had_corpus(report) else ()
    for index, document in enumerate(report.documents):
        whole = (position, index) in chosen.documents
        scores = {name: getattr(document, name) for name in copy_scores}
        yield {
            "id": safe_text(document.id),
            "text": safe_text(document.text if whole else document.text[:PREVIEW_CHARACTERS]),
            "scores": safe_numbers({**scores, **document.reference_scores}),
            "memorized": document.memorized,
            "kind": document.kind,
            "verdicts": sorted({s.verdict for s in document.sentences if s.verdict}),
            "detail": details.add(document, sources) if whole else None,
        }


def _longest_copy(report: Report) -> dict[str, int] | None:
    if (found := report.longest_copy) is None:
        return None
    position = next(i for i, document in enumerate(report.documents) if document is found[0])
    return {"position": position, "words": found[1].word_count}


def _most_copied(report: Report) -> list[dict[str, object]]:
    sources = report.most_copied[:_LISTED_SOURCES]
    copiers: dict[int, list[int]] = {source.row: [] for source in sources}
    for position, document in enumerate(report.documents):
        for row in copiers.keys() & document.source_rows:
            copiers[row].append(position)
    return [_source(source, copiers[source.row]) for source in sources]


def _source(source: Source, copiers: list[int]) -> dict[str, object]:
    return {
        "id": safe_text(source.id),
        "preview": safe_text(source.text[:PREVIEW_CHARACTERS]),
        "predictions": source.prediction_count,
        "words": source.copied_word_count,
        "duplicates": source.duplicate_count,
        "positions": copiers,
    }


def _baseline(baseline: Baseline) -> dict[str, object]:
    points = zip(baseline.diversity, baseline.distinctiveness, strict=True)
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
