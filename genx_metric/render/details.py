"""What the view needs only once a document is open: sentences, neighbours, spans and sources."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from genx_metric.detection.attribution import find_passages, paired_words, word_counts
from genx_metric.detection.passages import INPUT, Mark, Passage, words_of
from genx_metric.render.marks import Marks, code_layout, code_marks, pair_marks, token_layout
from genx_metric.render.origins import Origin, find_origins
from genx_metric.render.packing import (
    CompressedChunks,
    Quotes,
    masked_text,
    named_fields,
    safe_number,
    safe_text,
)
from genx_metric.results.documents import (
    CopiedSpan,
    Neighbor,
    ScoredDocument,
    Sentence,
    Source,
    alignment_rule,
)
from genx_metric.results.masking import Masker
from genx_metric.text.code import align_code, find_code
from genx_metric.text.excerpts import excerpt
from genx_metric.text.tokens import Span

_LISTED_IDS = 5
_SOURCES_SIDE_BY_SIDE = 100
_TELLING_GAP = 0.1
_SENTENCES_AT_ONCE = 20
"""Aligned together, and few enough that their tokens are still cached for the layouts."""

_Aligned = tuple[Neighbor, list[int], Marks]


class Details:
    """Stores documents' details, and the text that they quote in `quotes`."""

    def __init__(self, depth: int, quotes: Quotes) -> None:
        self.documents = CompressedChunks()
        self._depth, self._quotes = depth, quotes

    def add(
        self,
        document: ScoredDocument,
        masker: Masker,
        known: Mapping[int, Source],
        sources: Mapping[int, Source],
    ) -> int:
        """Store a document and give its position. Of the `known` sources, quote only `sources`."""
        passages = find_passages(document, known)
        origins = list(find_origins(document, known, passages))
        named, words = [row for row in document.source_rows if row in known], word_counts(passages)
        # The chart's levels go by first occurrence, and the page's numbers by the verdict's order.
        ids = {
            row: known[row].id if row in known else origin.id
            for origin in filter(None, origins)
            for row in dict(origin.parts) or [origin.row]
        } | {row: known[row].id for row in named}
        levels = {row: level for level, row in enumerate(ids)}
        rows = zip(origins, self._sentences(document, origins, known, sources), strict=True)
        return self.documents.add(
            {
                "opening": _opening(document, origins),
                "exactCover": document.exact_cover,
                "prompt": document.prompt and masked_text(document.prompt, masker.prompt),
                "input": self._quotes.alone(document.input) if document.input else None,
                "references": [
                    masked_text(text, masker.text(text)) for text in document.references
                ],
                "field": document.source_field and safe_text(document.source_field),
                "fields": named_fields(document.fields),
                "templates": _ranges(document.ignored),
                "code": _ranges(document.code),
                "renamings": [[safe_text(masker.text(n)) for n in p] for p in document.renamings],
                "sides": _side_by_side(document, named, sources, passages, self._quotes),
                "sources": [*map(self._quotes.shown_id, ids.values())],
                "named": [{"level": levels[row], "words": words[row]} for row in named],
                "followed": _followed_share(document, passages),
                "sentences": [_step(origin, levels) | row for origin, row in rows],
                "spans": [self._span(span, document, sources) for span in document.spans],
            }
        )

    def _sentences(
        self,
        document: ScoredDocument,
        origins: Sequence[Origin | None],
        known: Mapping[int, Source],
        sources: Mapping[int, Source],
    ) -> Iterator[dict[str, object]]:
        for first in range(0, len(origins), _SENTENCES_AT_ONCE):
            part = slice(first, first + _SENTENCES_AT_ONCE)
            batch = [
                (s, origin, [*s.neighbors[: self._depth], *_other_match(s, origin)])
                for s, origin in zip(document.sentences[part], origins[part], strict=True)
            ]
            prose = [(s, near) for s, _, near in batch if not _is_code(s, document)]
            marks = iter(pair_marks([(s.text, n.text) for s, near in prose for n in near]))
            for sentence, origin, near in batch:
                if _is_code(sentence, document):
                    layout, aligned = _aligned_code(sentence, near)
                    extra: dict[str, object] = {"indent": _indent(sentence, document.text)}
                else:
                    layout, extra = token_layout(sentence.text), {}
                    aligned = [(n, token_layout(n.text), next(marks)) for n in near]
                shown = [self._neighbor(*each, known, sources) for each in aligned]
                if origin and len(shown) > len(sentence.neighbors[: self._depth]):
                    extra["match"] = {"rank": origin.rank, **shown.pop()}
                yield {
                    "start": sentence.start,
                    "end": sentence.end,
                    "verdict": sentence.verdict,
                    "reason": sentence.reason and safe_text(sentence.reason),
                    "layout": layout,
                    "distances": [safe_number(round(n.distance, 3)) for n in sentence.neighbors],
                    "neighbors": shown,
                    **extra,
                }

    def _neighbor(
        self,
        neighbor: Neighbor,
        layout: list[int],
        marks: Marks,
        known: Mapping[int, Source],
        sources: Mapping[int, Source],
    ) -> dict[str, object]:
        source = sources.get(neighbor.source_row)
        start = neighbor.source_start if source else 0
        text = neighbor.text
        if not source and (whole := known.get(neighbor.source_row)):
            text = excerpt(whole.text, neighbor.source_start, neighbor.source_end)
        quote = self._quotes.document(source) if source else self._quotes.alone(text)
        return {
            "quote": [quote, start, start + len(neighbor.text)],
            "containing": _containing_documents(neighbor.document_ids, self._quotes),
            "layout": layout,
            "marks": marks,
        }

    def _span(
        self, span: CopiedSpan, document: ScoredDocument, sources: Mapping[int, Source]
    ) -> dict[str, object]:
        quote = None
        if span.source_row is None:
            quote = self._quotes.alone(document.input or "")
        elif span.source_row in sources:
            quote = self._quotes.document(sources[span.source_row])
        return {
            "start": span.start,
            "end": span.end,
            "words": span.word_count,
            "kind": span.origin
            if span.origin != "corpus"
            else "common"
            if span.common
            else "copied",
            "quote": None if quote is None else [quote, span.source_start, span.source_end],
            "containing": _containing_documents(span.document_ids, self._quotes),
        }


def _step(origin: Origin | None, levels: Mapping[int, int]) -> dict[str, object]:
    """A sentence's place in the step chart."""
    step: dict[str, object] = {"source": origin and levels[origin.row]}
    if origin and origin.parts:
        step["parts"] = [[levels[row], round(share, 3)] for row, share in origin.parts]
    return step | ({"label": origin.label} if origin and origin.label else {})


def _followed_share(document: ScoredDocument, passages: Sequence[Passage]) -> float | None:
    """The share of the words that follow a source, if exact spans give much too low an idea."""
    if not (passages and (paired := paired_words(document.text, passages))):
        return None
    words = words_of(document.text)
    share = len(paired) / max(1, len(words.keys) - len(words.inside(document.ignored)))
    return round(share, 3) if share >= (document.copied_fraction or 0) + _TELLING_GAP else None


def _other_match(sentence: Sentence, origin: Origin | None) -> list[Neighbor]:
    """The origin's text, unless it is the nearest neighbour as that is quoted anyway."""
    if not origin or not origin.text:
        return []
    if origin.rank is None:
        return [Neighbor(origin.text, 0, (), origin.row, origin.start, sentence.text, "strict")]
    neighbor = sentence.neighbors[origin.rank]
    if origin.rank == 0 and neighbor.source_row == origin.row:
        return []
    return [replace(neighbor, source_row=origin.row, source_start=origin.start)]


def _is_code(sentence: Sentence, document: ScoredDocument) -> bool:
    return alignment_rule(sentence.start, sentence.end, document.code, "strict") == "code"


def _aligned_code(sentence: Sentence, near: Sequence[Neighbor]) -> tuple[list[int], list[_Aligned]]:
    found = [(neighbor, align_code(sentence.text, neighbor.text)) for neighbor in near]
    layout = code_layout(found[0][1].tokens) if found else []
    return layout, [(n, code_layout(a.neighbor_tokens), code_marks(a)) for n, a in found]


def _indent(sentence: Sentence, text: str) -> str:
    before = text[text.rfind("\n", 0, sentence.start) + 1 : sentence.start]
    return before if before.isspace() else ""


def _opening(document: ScoredDocument, origins: Sequence[Origin | None]) -> int:
    """The position of the sentence that best shows why it is a copy."""
    copied = [i for i, origin in enumerate(origins) if origin]
    decisive = [i for i, o in enumerate(origins) if o and o.row in document.source_rows[:1]]
    scored = [i for i, sentence in enumerate(document.sentences) if sentence.verdict]
    return (decisive or copied or scored or [0])[0]


def _containing_documents(document_ids: Sequence[object], quotes: Quotes) -> list[object]:
    """Give the number of documents that contain a text, then the first few of their ids."""
    return [len(document_ids), *map(quotes.shown_id, document_ids[:_LISTED_IDS])]


def _side_by_side(
    document: ScoredDocument,
    named: Sequence[int],
    sources: Mapping[int, Source],
    passages: Sequence[Passage],
    quotes: Quotes,
) -> dict[str, object] | None:
    """For view/sides.js: the sources, the main one first and the input last, and the passages.

    A passage whose source is not shown is still shaded, or it would seem to be original.
    """
    rows = [row for row in document.source_rows[:_SOURCES_SIDE_BY_SIDE] if row in sources]
    rows += {INPUT} & {passage.row for passage in passages}
    if not rows or not document.text:
        return None
    positions = {row: position for position, row in enumerate(rows)}
    numbers = {row: number for number, row in enumerate(named, 1)}
    linked = [passage for passage in passages if passage.row in positions]
    by_row: dict[int, list[Passage]] = {row: [] for row in rows}
    for passage in linked:
        by_row[passage.row].append(passage)
    return {
        "sources": [
            {"number": numbers.get(row), **_side(document, sources.get(row), own, quotes)}
            for row, own in by_row.items()
        ],
        "moreSources": len({*document.source_rows} - by_row.keys()),
        "passages": [
            _range(p.span, p.kind)
            | {"number": numbers.get(p.row), "source": positions.get(p.row), "at": p.source_span[0]}
            for p in passages
        ],
        "differences": [
            {"start": start, "end": end, "source": positions[p.row], "at": place[0]}
            for p in linked
            for (start, end), place in p.differences
        ],
        "marks": _marks(mark for passage in passages for mark in passage.marks),
    }


def _side(
    document: ScoredDocument, source: Source | None, passages: Sequence[Passage], quotes: Quotes
) -> dict[str, object]:
    text = source.text if source else document.input or ""
    places = [(passage.source_span, passage.kind) for passage in passages]
    if source and not places:  # Another row of a leak, or a near-duplicate in an older report.
        own = (span for span in document.spans if source.id in span.document_ids)
        places = [
            ((at, at + len(span.text)), "verbatim")
            for span in own
            if (at := text.find(span.text)) >= 0
        ]
    is_all_code = sum(end - start for start, end in document.code) >= len(document.text.strip())
    return {
        "id": source and quotes.shown_id(source.id),
        "quote": quotes.document(source) if source else quotes.alone(text),
        "duplicates": source and source.duplicate_count,
        "code": _ranges(_code(text, is_all_code) if document.code else ()),
        "places": _merged(places),
        "differences": _merged((place, "") for p in passages for _, place in p.differences),
        "marks": _marks(mark for passage in passages for mark in passage.source_marks),
    }


@lru_cache(maxsize=64)
def _code(text: str, is_expected: bool) -> list[Span]:
    blocks = find_code(text) or (find_code(text, "code") if is_expected else [])
    return [(block.start, block.end) for block in blocks]


def _ranges(spans: Iterable[Span]) -> list[dict[str, int]]:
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
