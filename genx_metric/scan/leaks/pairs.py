"""Every pair that a search found, with its item and its row, for the review page."""

import heapq
from collections.abc import Callable, Iterator

from genx_metric.detection.leaks.suite import Suite
from genx_metric.inputs import Document
from genx_metric.results.decontamination import Leak
from genx_metric.results.review import PairSide, Review, ReviewPair
from genx_metric.scan.leaks.search import Leaks
from genx_metric.text.tokens import Span

_MOST_PAIRS = 100_000
"""Their lines alone take half of a page's budget."""

_Quoted = tuple[Leak, str, str, Document, tuple[int, int] | None]
"""A leak, its item's part, its row's window, what was kept of the row, and what was cut from it."""


def pairs_to_review(suite: Suite, found: Leaks, item_at: Callable[[int], Document]) -> Review:
    """List the pairs, the doubtful first. `item_at` gives the whole item with a suite's number."""
    first_items = {benchmark.name: benchmark.first_item for benchmark in suite.benchmarks}
    sides, pairs = dict[PairSide, int](), []
    for leak, part, window, row, cut in _quoted(suite, found):
        item = item_at(first_items[leak.benchmark] + leak.item_row)
        own = PairSide(
            leak.benchmark,
            leak.item_row,
            leak.item_id,
            leak.item_hash,
            item.text,
            item.fields,
            item.ignored,
        )
        other = PairSide(
            leak.file or "", leak.row, leak.row_id, leak.row_hash, row.text, row.fields, cut=cut
        )
        pairs.append(
            ReviewPair(
                sides.setdefault(own, len(sides)),
                sides.setdefault(other, len(sides)),
                span_of(item.text, part),
                span_of(row.text, window),
                leak.grade,
                leak.doubt,
                leak.kind,
                leak.reason,
                leak.graded_by != "genx",
            )
        )
    return Review((*pairs,), (*sides,), found.overrides, len(found.leaks) - len(pairs))


def _quoted(suite: Suite, found: Leaks) -> Iterator[_Quoted]:
    """The pairs whose rows the search kept, and then the others with their evidence."""
    for match, leak, row, cut in found.listed:
        yield leak, suite.part_text(match.part), match.evidence, row, cut
    if len(found.leaks) > len(found.listed):
        kept = {pair.leak for pair in found.listed}
        others = (leak for leak in found.leaks if leak not in kept)
        for leak in heapq.nlargest(_MOST_PAIRS - len(kept), others, key=lambda leak: leak.doubt):
            yield leak, "", leak.evidence, Document(leak.row_id, leak.evidence), None


def span_of(text: str, part: str) -> Span:
    """Where a part stands, or the whole text if that is not known."""
    start = text.find(part) if part else -1
    return (start, start + len(part)) if start >= 0 else (0, len(text))
