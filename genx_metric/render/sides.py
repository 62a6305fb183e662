"""A prediction beside its sources: the passages as view/sides.js draws them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from genx_metric.render.passages import INPUT, MOST_SOURCES, Mark, Passage
from genx_metric.render.quotes import Quotes
from genx_metric.render.values import safe_text
from genx_metric.results.documents import ScoredDocument, Source
from genx_metric.text.code import find_code
from genx_metric.text.tokens import Span


def side_by_side(
    document: ScoredDocument,
    sources: Mapping[int, Source],
    passages: Sequence[Passage],
    quotes: Quotes,
) -> dict[str, object] | None:
    """The sources, the main one first and the input last, and the passages that point into them."""
    by_row: dict[int, list[Passage]] = {
        row: [] for row in document.source_rows[:MOST_SOURCES] if row in sources
    }
    for passage in sorted(passages, key=lambda passage: passage.row == INPUT):
        if passage.row in sources or passage.row == INPUT:
            by_row.setdefault(passage.row, []).append(passage)
    if not by_row or not document.text:
        return None
    positions = {row: position for position, row in enumerate(by_row)}
    linked = [passage for passage in passages if passage.row in positions]
    return {
        "sources": [
            _source(document, sources.get(row), own, quotes) for row, own in by_row.items()
        ],
        "moreSources": len({*document.source_rows} - by_row.keys()),
        "passages": [
            {**_range(p.span, p.kind), "source": positions[p.row], "at": p.source_span[0]}
            for p in linked
        ],
        "marks": _marks(mark for passage in linked for mark in passage.marks),
    }


def _source(
    document: ScoredDocument, source: Source | None, passages: Sequence[Passage], quotes: Quotes
) -> dict[str, object]:
    text = source.text if source else document.input or ""
    places = [(passage.source_span, passage.kind) for passage in passages]
    if source and not places:  # A better source has taken all of its words.
        own = (span for span in document.spans if span.source_row == source.row)
        places = [((span.source_start, span.source_end), "verbatim") for span in own]
    is_all_code = sum(end - start for start, end in document.code) >= len(document.text.strip())
    return {
        "id": source and safe_text(source.id),
        "quote": quotes.document(source) if source else quotes.alone(text),
        "duplicates": source and source.duplicate_count,
        "code": ranges(_code(text, is_all_code) if document.code else ()),
        "places": _merged(places),
        "marks": _marks(mark for passage in passages for mark in passage.source_marks),
    }


@lru_cache(maxsize=64)
def _code(text: str, is_expected: bool) -> list[Span]:
    blocks = find_code(text) or (find_code(text, "code") if is_expected else [])
    return [(block.start, block.end) for block in blocks]


def ranges(spans: Iterable[Span]) -> list[dict[str, int]]:
    """Ranges in order, as the view takes them."""
    return [{"start": start, "end": end} for start, end in sorted(spans)]


def _range(span: Span, kind: str) -> dict[str, object]:
    return {"start": span[0], "end": span[1], "kind": kind}


def _marks(marks: Iterable[Mark]) -> list[dict[str, object]]:
    return _merged(((start, end), kind) for start, end, kind in marks)


def _merged(places: Iterable[tuple[Span, str]]) -> list[dict[str, object]]:
    """Join the ranges that overlap, as where a prediction copies one passage twice."""
    merged: list[tuple[Span, str]] = []
    for (start, end), kind in sorted(places):
        if merged and start < merged[-1][0][1]:
            (start, reached), kind = merged.pop()
            end = max(end, reached)
        merged.append(((start, end), kind))
    return [_range(*place) for place in merged]
