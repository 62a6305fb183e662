"""One verdict for each test item, from those on its parts and from its verbatim occurrences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from genx_metric.detection.item_limits import ItemLimits
from genx_metric.detection.item_words import ItemWords, complement, content_words
from genx_metric.detection.items import Item, Probe
from genx_metric.detection.repeats import is_inside
from genx_metric.detection.sources import source_of
from genx_metric.index.items import ItemSearch, Quotation
from genx_metric.index.view import SearchView
from genx_metric.inputs import Document
from genx_metric.inputs.fields import field_at
from genx_metric.results.documents import CopiedSpan, ScoredDocument, Source
from genx_metric.results.report import Report
from genx_metric.results.scores import COPY_SCORES
from genx_metric.text.tokens import Span

TOO_SHORT = "It is too short and too ordinary to judge."
_BELOW_MEMORIZED = 0.49


def parts_to_judge(items: Sequence[Item]) -> list[Document]:
    """Every item as its question, and then those that have more as the rest of them."""

    def only(document: Document, ranges: list[Span]) -> Document:
        gaps = complement(ranges, len(document.text))
        return replace(document, ignored=tuple(g for g in gaps if document.text[slice(*g)].strip()))

    questions = [only(item.document, item.question) for item in items]
    return [*questions, *(only(item.document, item.rest) for item in items if item.rest)]


def report_on_items(
    items: Sequence[Item], parts: Report, view: SearchView, search: ItemSearch, limits: ItemLimits
) -> Report:
    """The report on `parts_to_judge`, with each item as the part that decides it."""
    rests, documents = iter(parts.documents[len(items) :]), []
    for item, question in zip(items, parts.documents, strict=False):
        rest = next(rests) if item.rest else None
        documents.append(_decide(item, question, rest, view, search, limits))
    scores = {name: COPY_SCORES[name].compute(documents, parts.baseline) for name in parts.scores}
    sources = _sources(documents, parts, view)
    return replace(parts, scores=scores, documents=tuple(documents), sources=sources)


def _decide(
    item: Item,
    question: ScoredDocument,
    rest: ScoredDocument | None,
    view: SearchView,
    search: ItemSearch,
    limits: ItemLimits,
) -> ScoredDocument:
    if not item.probes or question.memorized is None:
        return rest or question
    # A short text is still a copy of a corpus document that is nothing else.
    is_copy = question.memorized and not (item.is_short and question.ignored)
    if is_copy and (found := search.find(item.probes[0].pieces, question.source_rows[:1])):
        quoted = _verbatim(question, item.probes[0], found, view)
        is_same = quoted.source_rows == question.source_rows
        return replace(quoted, reason=question.reason) if is_same else quoted
    if is_copy and not _is_formulaic(question, view, limits):
        return question
    for number, probe in enumerate(item.probes):
        if (number or not item.is_short) and (found := search.find(probe.pieces)):
            start = probe.pieces[0].span[0]
            in_rest = any(first <= start < last for first, last in item.rest)
            return _verbatim(rest if rest and in_rest else question, probe, found, view)
    if rest and rest.memorized and _has_one_origin(rest, view, limits):
        return replace(rest, reason=f"Its answer or a later turn is there. {rest.reason}")
    # If the corpus lacks even its few words, the item is known to be clean.
    pieces = item.probes[0].pieces
    is_bare = not content_words(pieces[0].words)
    if item.is_short and (question.memorized or is_bare or search.find(pieces)):
        unjudged = ScoredDocument(question.id, question.text, reason=TOO_SHORT)
        return replace(unjudged, fields=question.fields, ignored=question.ignored)
    return _cleared(question) if question.memorized else question


def _is_formulaic(question: ScoredDocument, view: SearchView, limits: ItemLimits) -> bool:
    """Whether a short question is only pieced together from the phrases of other questions."""
    is_pieced = question.kind == "edited" and len(question.source_rows) > 1
    if not (is_pieced and (question.ignored or question.fields)):
        return False
    is_short = len(_judged_words(question)) < limits.passage_words
    return is_short and not _has_one_origin(question, view, limits)


def _has_one_origin(found: ScoredDocument, view: SearchView, limits: ItemLimits) -> bool:
    """Whether one source has a long run of a text, or most of it. Code may be renamed."""
    longest = found.longest_span.word_count if found.longest_span else 0
    if found.code or longest >= view.options.thresholds.long_span_words:
        return True
    words, sources = _judged_words(found), map(view.text, found.source_rows)
    return any(is_inside(words, ItemWords.of(source).words, limits) for source in sources)


def _judged_words(found: ScoredDocument) -> list[str]:
    return ItemWords.of(found.text).without(found.ignored).words


def _cleared(found: ScoredDocument) -> ScoredDocument:
    return replace(
        found,
        memorized=False,
        reason="Its phrases stand in several corpus documents, and none of them has the item.",
        kind=None,
        copy_score=min(found.copy_score or 0, _BELOW_MEMORIZED),
        source_id=None,
        source_rows=(),
        source_field=None,
    )


def _verbatim(
    judged: ScoredDocument, probe: Probe, found: Quotation, view: SearchView
) -> ScoredDocument:
    """A document as a leak, with a span for each run that no span from that source shows yet."""
    row, name = found.row, view.document_id(found.row)
    spans = list(judged.spans)
    for piece, place in zip(probe.pieces, found.spans, strict=True):
        start, end = piece.span
        if not any(s.source_row == row and s.start <= start and end <= s.end for s in spans):
            field = field_at(view.fields(row), place[0])
            where = start, end, len(piece), (name,), row
            spans.append(CopiedSpan(*where, *place, judged.text, field))
    count = sum(map(len, probe.pieces))
    own = len(_judged_words(judged))
    return replace(
        judged,
        memorized=True,
        kind="verbatim",
        copy_score=1.0,
        reason=f"Its {probe.what} stands word for word in a corpus document ({count} words).",
        copied_fraction=max(judged.copied_fraction or 0, min(1, count / max(1, own))),
        source_id=name,
        source_rows=(row,),
        source_field=field_at(view.fields(row), found.spans[0][0]),
        spans=tuple(sorted(spans, key=lambda span: span.start)),
    )


def _sources(
    documents: Sequence[ScoredDocument], parts: Report, view: SearchView
) -> dict[int, Source]:
    """The quoted documents, counted by the items that they leak and not by those items' parts."""
    leaks = Counter(row for document in documents for row in document.source_rows)
    words: Counter[int] = Counter()
    for document in documents:
        for span in document.spans:
            if span.source_row is not None and span.source_row in document.source_rows:
                words[span.source_row] += span.word_count
    sources = dict(parts.sources)
    new = [row for row in leaks if row not in sources or sources[row].duplicate_count is None]
    for row, duplicates in zip(new, view.near_duplicates(new), strict=True):
        sources[row] = source_of(view, row, leaks[row], words[row], duplicates)
    return {
        row: replace(
            source,
            prediction_count=leaks[row],
            copied_word_count=source.copied_word_count if leaks[row] else 0,
        )
        for row, source in sorted(sources.items())
    }
