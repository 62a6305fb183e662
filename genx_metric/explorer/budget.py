"""Choosing what to leave out of a large report, and saying so."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genx_metric.report.report import Report
    from genx_metric.report.results import ScoredDocument

PREVIEW_CHARACTERS = 160

# Bytes of payload, as measured on English abstracts and rounded up.
_PER_DOCUMENT = 180
_PER_BAR = 8
_PER_PAIR = 25
_PER_ALIGNED_BYTE = 0.3
_PER_PACKED_BYTE = 0.5
_SHARE_FOR_SOURCES = 0.25

Place = tuple[int, int]
"""A report's position, then a document's position in it or a source's row."""


@dataclass(frozen=True)
class Plan:
    """What a payload holds. Every document keeps its scores, whatever the budget."""

    depth: int
    """How many of a sentence's neighbours have their text and alignment."""
    documents: frozenset[Place]
    """The predictions that have more than their scores and a preview."""
    sources: frozenset[Place]
    """The corpus documents that are quoted whole."""
    omissions: list[str]


def plan(reports: Sequence["Report"], size: int) -> Plan:
    """Fit about `size` bytes: drop far neighbours first, then the least copied predictions."""
    places = [(r, d) for r, report in enumerate(reports) for d in range(len(report.documents))]
    places.sort(key=lambda place: _interest(reports[place[0]].documents[place[1]]))
    documents = [reports[r].documents[d] for r, d in places]
    size -= sum(_PER_DOCUMENT + _bytes(doc.text[:PREVIEW_CHARACTERS]) for doc in documents)
    room = size * (1 - _SHARE_FOR_SOURCES)

    k = max((len(s.neighbors) for doc in documents for s in doc.sentences), default=1)
    depth = 1 + bisect_left(range(2, k + 1), True, key=lambda n: not _fits(documents, n, room))
    kept = []
    for place, cost in zip(places, _costs(documents, depth), strict=True):
        if cost <= room:
            kept.append(place)
            room, size = room - cost, size - cost

    wanted = _wanted_sources(reports, kept, depth)
    totals = accumulate(_source_costs([reports[r].sources[row].text for r, row in wanted]))
    sources = wanted[: sum(1 for _ in takewhile(lambda total: total <= size, totals))]
    omissions = _omissions(depth, k, len(places) - len(kept), len(wanted) - len(sources))
    return Plan(depth, frozenset(kept), frozenset(sources), omissions)


def _interest(document: "ScoredDocument") -> tuple[bool, float]:
    return not document.memorized, document.distinctiveness or 0.0


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _fits(documents: Sequence["ScoredDocument"], depth: int, room: float) -> bool:
    return all(total <= room for total in accumulate(_costs(documents, depth)))


def _costs(documents: Sequence["ScoredDocument"], depth: int) -> Iterator[int]:
    """What each document adds to those before it."""
    quoted = set()
    for document in documents:
        packed = sum(map(_bytes, (*document.references, document.prompt or "")))
        cost: float = _bytes(document.text[PREVIEW_CHARACTERS:]) + _PER_PAIR * len(document.spans)
        for sentence in document.sentences:
            cost += _PER_BAR * len(sentence.neighbors)
            for neighbor in sentence.neighbors[:depth]:
                length = _bytes(neighbor.text)
                cost += _PER_PAIR + _PER_ALIGNED_BYTE * length
                packed += 0 if neighbor.text in quoted else length
                quoted.add(neighbor.text)
        yield round(cost + _PER_PACKED_BYTE * packed)


def _wanted_sources(reports: Sequence["Report"], kept: list[Place], depth: int) -> list[Place]:
    """The sources of spans and nearest neighbours, then those of each further neighbour."""
    documents = [(r, reports[r].documents[d]) for r, d in kept]
    wanted = []
    for rank in range(depth):
        for r, document in documents:
            spans = document.spans if rank == 0 else ()
            neighbors = [n for s in document.sentences for n in s.neighbors[rank : rank + 1]]
            wanted += [(r, span.source_row) for span in spans]
            wanted += [(r, neighbor.source_row) for neighbor in neighbors]
    return [(r, row) for r, row in dict.fromkeys(wanted) if row in reports[r].sources]


def _source_costs(texts: list[str]) -> Iterator[float]:
    """Reports on one corpus share their sources, which are stored once."""
    stored = set()
    for text in texts:
        yield 0 if text in stored else _PER_PACKED_BYTE * _bytes(text)
        stored.add(text)


def _omissions(depth: int, k: int, document_count: int, source_count: int) -> list[str]:
    omissions = []
    if depth < k:
        omissions.append(f"the text of each sentence's neighbours after the nearest {depth}")
    if document_count:
        omissions.append(f"all but the scores and opening words of {document_count:,} predictions")
    if source_count:
        omissions.append(f"the text around the quoted sentences of {source_count:,} sources")
    return omissions
