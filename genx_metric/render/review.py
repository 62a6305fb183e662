"""The pairs of a search for leaks, as view/review.js lists them.

Every pair has its line in the list. The texts follow in the list's order, the doubtful first, for
as long as the page's budget lasts.
"""

import json
from collections.abc import Iterator, Sequence

from genx_metric._utils.progress import step
from genx_metric.detection.translations.links import links
from genx_metric.render.packing import Quotes, masked_text, named_fields, safe_number, safe_text
from genx_metric.render.word_diff import WordKind, WordMark, word_diff
from genx_metric.results.documents import ScoredDocument, Source
from genx_metric.results.masking import Masker
from genx_metric.results.review import PairSide, Review, ReviewPair
from genx_metric.text.code import find_code
from genx_metric.text.stretches import whole_sentences
from genx_metric.text.tokens import Span

_Listed = tuple[ReviewPair, PairSide, PairSide]
_Compared = tuple[tuple[Span, Span], Sequence[list[WordMark]], list[tuple[Span, Span]]]
"""For both sides, the graded ranges and the marks; and a translation's linked sentences."""
_KINDS: dict[str, WordKind] = {"shared": "common", "changed": "differs"}


def review_payload(
    reviews: Sequence[Review], quotes: Quotes, size: int, *, redact: bool
) -> dict[str, object] | None:
    """List the pairs of some reviews, and store their texts in `quotes`, in about `size` bytes."""
    listed = [(p, own.sides[p.item], own.sides[p.row]) for own in reviews for p in own.pairs]
    if not listed:
        return None
    origins = {name: n for n, name in enumerate({s.origin: 0 for r in reviews for s in r.sides})}
    lines = [_line(each, origins, quotes) for each in listed]
    payload: dict[str, object] = {
        "origins": [*map(safe_text, origins)],
        "pairs": lines,
        "overrides": [safe_text(line) for own in reviews for line in own.overrides],
        "omitted": sum(own.omitted_count for own in reviews),
    }
    room = size - len(json.dumps(payload, separators=(",", ":")))
    details = [] if redact else [*_details(listed, quotes, room)]
    is_cut = (n >= len(details) or row.cut is None for n, (_, _, row) in enumerate(listed))
    return payload | {"details": details, "withoutText": 0 if redact else sum(is_cut)}


def _line(listed: _Listed, origins: dict[str, int], quotes: Quotes) -> list[object]:
    pair, item, row = listed
    places = ([origins[s.origin], s.row, quotes.shown_id(s.id), s.hash] for s in (item, row))
    return [*places, pair.grade, safe_number(pair.doubt), pair.kind, pair.is_overridden]


def _details(listed: Sequence[_Listed], quotes: Quotes, room: int) -> Iterator[int]:
    """The position of each pair's texts in `quotes`. Duplicates of a row share theirs."""
    stored: dict[object, int] = {}
    with step("Aligning", len(listed), "pairs") as advance:
        for pair, item, row in listed:
            key = item, row.text, row.fields, row.cut, pair.reason
            if key not in stored:
                if stored and quotes.chunks.size >= room:
                    return
                stored[key] = quotes.chunks.add(_detail(pair, item, row, quotes))
            yield stored[key]
            advance(1)


def _detail(pair: ReviewPair, item: PairSide, row: PairSide, quotes: Quotes) -> dict[str, object]:
    masker = Masker(
        ScoredDocument(item.id, item.text, source_rows=(0,)),
        {0: Source(row.id, 0, row.text, 0, 0, None)},
    )
    compare = _translation if pair.kind == "translated" else _wording
    graded, marks, linked = compare(pair, item, row)
    masked = map(quotes.without_recited, (masker.prediction, masker.text(row.text)))
    return {
        "reason": safe_text(masker.text(pair.reason)),
        "sides": [*map(_side, (item, row), masked, graded, marks)],
        **({"links": linked} if linked else {}),
    }


def _wording(pair: ReviewPair, item: PairSide, row: PairSide) -> _Compared:
    start, end = pair.row_span
    # The matcher's window ends with the last word that agrees, and the next may be what differs.
    around = (start, end) if pair.kind == "verbatim" else whole_sentences(row.text, start, end - 1)
    graded = pair.item_span, (around[0], max(around[1], end))
    marks = word_diff(
        item.text, row.text, graded, item.ignored, is_rephrased=pair.kind == "rephrased"
    )
    return graded, marks, []


def _translation(pair: ReviewPair, item: PairSide, row: PairSide) -> _Compared:
    found = links(item.text, row.text, graded := (pair.item_span, pair.row_span))
    marks: list[list[WordMark]] = [
        [(a, b, _KINDS[kind]) for link in found for a, b, kind in link.marks[side]]
        for side in (0, 1)
    ]
    return graded, marks, [link.spans for link in found]


def _side(side: PairSide, masked: str, graded: Span, marks: list[WordMark]) -> dict[str, object]:
    return masked_text(side.text, masked) | {
        "fields": named_fields(side.fields),
        "code": [(block.start, block.end) for block in find_code(side.text)],
        "templates": side.ignored,
        "graded": graded,
        "marks": marks,
        "cut": side.cut,
    }
