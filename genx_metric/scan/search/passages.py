"""Cutting a long candidate down to the passages that it was kept for."""

import re
from collections.abc import Iterable

from genx_metric.corpus.strings import to_bytes
from genx_metric.detection.item_words import complement
from genx_metric.inputs import Document
from genx_metric.inputs.fields import Field
from genx_metric.text.tokens import Span

GAP = "\n\n[omitted]\n\n"

_REACH_BYTES = 300
_SENTENCE_END = re.compile("\n|[.!?] (?![0-9])|。|！|？".encode())
_WORD_END = re.compile(" (?![0-9])|，|、".encode())


def cut_down(document: Document, wanted: Iterable[Span]) -> Document:
    """The sentences around some ranges of bytes, with a `GAP` wherever text is left out.

    The gaps are the result's `ignored` ranges.
    """
    data = to_bytes(document.text)
    widened = ((_start_of(data, start), _end_of(data, end)) for start, end in wanted)
    gaps = [(a, b) for a, b in complement(widened, len(data)) if b - a > _REACH_BYTES]
    if not gaps:
        return document
    text, fields, marks, at, first = "", [], [], 0, 0
    for start, end in [*gaps, (len(data), len(data))]:
        passage, skipped = (
            str(d, "utf-8", "surrogatepass") for d in (data[at:start], data[start:end])
        )
        shift, last = len(text) - first, first + len(passage)
        fields += [
            Field(own.name, max(own.start, first) + shift, min(own.end, last) + shift, own.role)
            for own in document.fields
            if max(own.start, first) < min(own.end, last)
        ]
        text, at, first = text + passage + GAP * bool(skipped), end, last + len(skipped)
        marks += [(len(text) - len(GAP), len(text))] * bool(skipped)
    return Document(document.id, text, fields=tuple(fields), ignored=tuple(marks))


def _start_of(data: bytes, at: int) -> int:
    if (first := at - _REACH_BYTES) <= 0:
        return 0
    if ends := [found.end() for found in _SENTENCE_END.finditer(data, first, at)]:
        return ends[-1]
    found = _WORD_END.search(data, first, at)
    return found.end() if found else _whole_character(data, first)


def _end_of(data: bytes, at: int) -> int:
    if (last := at + _REACH_BYTES) >= len(data):
        return len(data)
    found = _SENTENCE_END.search(data, at, last) or _WORD_END.search(data, at, last)
    return found.end() if found else _whole_character(data, last)


def _whole_character(data: bytes, at: int) -> int:
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at
