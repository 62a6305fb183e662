"""Chooses what to leave out of a large report's payload, and lists the omissions.

Every prediction keeps its point and its row, at about 470 bytes, so a report of more than 50,000
passes the usual 24 MB. These go, in this order:

1. the text around the quoted sentences of sources, those of far neighbours first;
2. the text of each sentence's farther neighbours, whose bars stay;
3. all but the scores and the first 160 characters of predictions, the memorized ones last.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from genx_metric.results.documents import ScoredDocument
from genx_metric.results.report import Report

PREVIEW_CHARACTERS = 160

# Bytes of payload, as measured on English abstracts and rounded up.
_PER_DOCUMENT = 280
_PER_SCORE = 30
_PER_SENTENCE = 90
_PER_BAR = 4
_PER_PAIR = 25
_PER_ALIGNED_BYTE = 0.35
_PER_PACKED_BYTE = 0.5
_SHARE_FOR_SOURCES = 0.15

Key = tuple[int, int]
"""A report's position, then a document's position in it or a source's row."""


@dataclass(frozen=True)
class Selection:
    """What a payload holds. Every document keeps its scores, whatever the budget."""

    depth: int
    """How many of a sentence's neighbours have their text and alignment."""
    documents: frozenset[Key]
    """The predictions that have more than their scores and a preview."""
    sources: frozenset[Key]
    """The corpus documents that are quoted whole."""
    omissions: list[str]


def select(reports: Sequence[Report], size: int) -> Selection:
    """Fit about `size` bytes: drop far neighbours first, then the least copied predictions."""
    every = {(r, d): doc for r, each in enumerate(reports) for d, doc in enumerate(each.documents)}
    keys = sorted(every, key=lambda key: _priority(every[key]))
    documents = [every[key] for key in keys]
    size -= sum(map(_base_cost, documents))
    room = size * (1 - _SHARE_FOR_SOURCES)

    k = max((len(s.neighbors) for doc in documents for s in doc.sentences), default=1)
    depth = 1 + bisect_left(range(2, k + 1), True, key=lambda n: None in _costs(documents, n, room))
    costs = dict(zip(keys, _costs(documents, depth, room), strict=True))
    kept = {key: every[key] for key, cost in costs.items() if cost is not None}

    wanted = _source_costs(reports, kept, depth)
    size -= sum(filter(None, costs.values()))
    totals = zip(wanted, accumulate(wanted.values()), strict=True)
    sources = [key for key, total in totals if total <= size]
    omissions = _omissions(depth, k, len(keys) - len(kept), len(wanted) - len(sources))
    return Selection(depth, frozenset(kept), frozenset(sources), omissions)


def _priority(document: ScoredDocument) -> tuple[bool, float]:
    return not document.memorized, document.distinctiveness or 0.0


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _base_cost(document: ScoredDocument) -> int:
    preview = _bytes(document.text[:PREVIEW_CHARACTERS])
    reason = _bytes(document.reason or "")
    return _PER_DOCUMENT + _PER_SCORE * len(document.reference_scores) + preview + reason


def _costs(documents: Sequence[ScoredDocument], depth: int, room: float) -> Iterator[int | None]:
    """What each document adds to those kept before it, or None if it does not fit."""
    quoted: set[str] = set()
    for document in documents:
        sentences = document.sentences
        neighbors = [n.text for sentence in sentences for n in sentence.neighbors[:depth]]
        packed = {
            *neighbors,
            *document.references,
            document.prompt or "",
            document.input or "",
        } - quoted
        cost = round(
            _bytes(document.text[PREVIEW_CHARACTERS:])
            + sum(_PER_SENTENCE + _PER_BAR * len(sentence.neighbors) for sentence in sentences)
            + _PER_PAIR * (len(neighbors) + len(document.spans))
            + _PER_ALIGNED_BYTE * _bytes(document.text) * bool(document.memorized)
            + _PER_ALIGNED_BYTE * sum(map(_bytes, neighbors))
            + _PER_PACKED_BYTE * sum(map(_bytes, packed))
        )
        if fits := cost <= room:
            room -= cost
            quoted.update(neighbors)
        yield cost if fits else None


def _source_costs(
    reports: Sequence[Report], kept: Mapping[Key, ScoredDocument], depth: int
) -> dict[Key, float]:
    """What quoting each source whole adds: first those of verdicts, spans and near neighbours."""
    quoted: dict[Key, set[str]] = {
        (r, row): set() for (r, _), document in kept.items() for row in document.source_rows
    }
    for (r, _), document in kept.items():
        quoted |= {(r, s.source_row): set() for s in document.spans if s.source_row is not None}
    for rank in range(depth):
        for (r, _), document in kept.items():
            for neighbor in (n for s in document.sentences for n in s.neighbors[rank : rank + 1]):
                quoted.setdefault((r, neighbor.source_row), set()).add(neighbor.text)
    costs, stored = {}, set()
    for (r, row), sentences in quoted.items():
        if source := reports[r].sources.get(row):
            # Quoted sentences are already counted, and reports on one corpus share their sources.
            added = (
                0 if source.text in stored else _bytes(source.text) - sum(map(_bytes, sentences))
            )
            costs[r, row] = _PER_PACKED_BYTE * max(0, added)
            stored.add(source.text)
    return costs


def _omissions(depth: int, k: int, document_count: int, source_count: int) -> list[str]:
    omissions = []
    if depth < k:
        nearest = "the nearest" if depth == 1 else f"the nearest {depth}"
        omissions.append(f"the text of each sentence's neighbours after {nearest}")
    if document_count:
        omissions.append(f"all but the scores and opening words of {document_count:,} predictions")
    if source_count:
        omissions.append(f"the text around the quoted sentences of {source_count:,} sources")
    return omissions
