"""What a worker does with a piece of the corpus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from genx_metric.detection.leaks.grader import chances, is_in_doubt
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.matcher import Matcher, Screened, text_hash
from genx_metric.inputs import Document, DocumentId
from genx_metric.scan.batches import Batch
from genx_metric.text.tokens import has_word

EXAMPLES = 2
"""How many rows are kept for the review page, for each item."""
_EXAMPLE_CHARS = 1500


class BatchFindings(NamedTuple):
    """Rows count from the batch's start."""

    first_row: int
    screened: Screened
    names: dict[int, tuple[DocumentId, str]]
    """Each row's id and hash."""
    examples: dict[tuple[int, int], Document]
    """By row and item, what the review page may show."""


@dataclass
class PieceFindings:
    batches: list[BatchFindings] = field(default_factory=list)
    has_words: bool = False


@dataclass(frozen=True)
class LeakSearch:
    """The scan's job."""

    matcher: Matcher

    def __call__(self, batches: Iterator[Batch]) -> PieceFindings:
        piece, counts = PieceFindings(), Counter[tuple[int, bool]]()
        for batch in batches:
            texts = map(batch.text, range(len(batch)))
            piece.has_words = piece.has_words or any(map(has_word, texts))
            if (screened := self.matcher.screen(batch)).windows:
                piece.batches.append(self._findings(batch, screened, counts))
        return piece

    def _findings(
        self, batch: Batch, screened: Screened, counts: Counter[tuple[int, bool]]
    ) -> BatchFindings:
        """`counts` has the piece's sure examples so far, by item and grade."""
        found, own = screened.columns, BatchFindings(batch.first_row, screened, {}, {})
        items, is_sure = self.matcher.parts.items[found["part"]], ~is_in_doubt(found)
        is_same, document = chances(found)[1] >= LEAK_LIMITS.same_chance, None
        for n in np.argsort(found["row"], kind="stable").tolist():
            row, key = found["row"].item(n), (items.item(n), is_same.item(n))
            if document is None or row not in own.names:
                document = batch.document(row)
                own.names[row] = document.id, text_hash(document.text)
            if counts[key] < EXAMPLES and (row, key[0]) not in own.examples:
                counts[key] += is_sure.item(n)
                start = len(batch.between(batch.offsets.item(row), found["start"].item(n)))
                own.examples[row, key[0]] = _around(document, start, len(screened.windows[n]))
        return own


def _around(document: Document, start: int, length: int) -> Document:
    """A row, or of a long one the part around some of its characters."""
    if len(document.text) <= length + 2 * _EXAMPLE_CHARS:
        return replace(document, sentences=None)
    start, end = max(0, start - _EXAMPLE_CHARS), start + length + _EXAMPLE_CHARS
    fields = tuple(
        own._replace(start=max(own.start, start) - start, end=min(own.end, end) - start)
        for own in document.fields
        if own.start < end and own.end > start
    )
    return Document(document.id, document.text[start:end], None, fields)
