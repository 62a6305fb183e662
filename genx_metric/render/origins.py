"""What each sentence is shown with, in the step chart, its row and the panel.

In a memorized prediction, that is only the attribution cut into sentences. The set cover's own
choice, `Sentence.source_id`, is a nearest neighbour, and a novel sentence has one too. Any other
prediction has no sources, so a sentence is shown with the run or the neighbour behind its verdict.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from genx_metric.detection.passages import INPUT, Passage, Units, words_of
from genx_metric.inputs import DocumentId
from genx_metric.results.documents import (
    CopiedSpan,
    Neighbor,
    ScoredDocument,
    Sentence,
    SentenceKind,
    Source,
)
from genx_metric.text.cleaning import mask
from genx_metric.text.stretches import SENTENCE_END
from genx_metric.text.tokens import Span, folded_words
from genx_metric.text.words import stem


class Origin(NamedTuple):
    """A sentence's source, and the text of it that the sentence is aligned with."""

    row: int
    id: DocumentId
    rank: int | None = None
    """Which of the sentence's neighbours that text is. None if it is none of them."""
    start: int = 0
    text: str = ""
    label: str | None = None
    """How it relates to this source, if its verdict on the whole corpus would mislead."""
    parts: tuple[tuple[int, float], ...] = ()
    """If it has several sources, their rows in its order, each with its share of the words."""

    @property
    def verdict(self) -> SentenceKind | None:
        """The verdict that is nearest to the label, if there is one."""
        if self.label is None:
            return None
        return "paraphrased" if self.label == "rephrased" else "edited"


def find_origins(
    document: ScoredDocument, sources: Mapping[int, Source], passages: Sequence[Passage]
) -> Iterator[Origin | None]:
    """Find each sentence's origin, or None if it has none."""
    if copied := [passage for passage in passages if passage.row != INPUT]:
        yield from _all_attributed(document, copied, sources)
        return
    for sentence in document.sentences:
        if not document.text:  # A redacted one has only the rows.
            yield _nearest(sentence)
        elif sentence.verdict in (None, "novel"):
            yield None
        else:
            yield _in_run(sentence, document.corpus_spans, sources) or _nearest(sentence)


def _keys(text: str) -> list[str]:
    return folded_words(mask(text))[0]


def _all_attributed(
    document: ScoredDocument, passages: Sequence[Passage], sources: Mapping[int, Source]
) -> Iterator[Origin | None]:
    """Each sentence goes with its largest source, but the main source keeps its own best one."""
    own, main = words_of(document.text), document.source_rows[0]
    found: list[tuple[Sequence[Passage], Counter[int]]] = []
    for sentence in document.sentences:
        at = bisect_left(passages, sentence.start, key=lambda passage: passage.span[1] - 1)
        end = bisect_left(passages, sentence.end, key=lambda passage: passage.span[0])
        sizes: Counter[int] = Counter()
        for passage in passages[at:end] if sentence.verdict else ():
            sizes[passage.row] += _size(sentence, own, passage)
        found.append((passages[at:end], +sizes))
    best = max((sizes for _, sizes in found), key=lambda sizes: sizes[main], default=None)
    for sentence, (near, sizes) in zip(document.sentences, found, strict=True):
        if not sizes:
            yield None
            continue
        row = main if sizes is best and sizes[main] else sizes.most_common(1)[0][0]
        shares = tuple((row, size / sizes.total()) for row, size in sizes.items())
        origin = _attributed(sentence, own, near, sources[row])
        yield origin._replace(parts=shares if len(shares) > 1 else ())


def _attributed(
    sentence: Sentence, own: Units, passages: Sequence[Passage], source: Source
) -> Origin:
    size = partial(_size, sentence, own)
    passage = max((passage for passage in passages if passage.row == source.row), key=size)
    if passage.kind == "rephrased":
        return _rephrased(sentence, passage, source)
    if passage.kind == "translated":
        start, end = passage.source_span
        return Origin(source.row, source.id, None, start, source.text[start:end], "translated")
    is_most = 2 * sum(map(size, passages)) >= len(own.within(sentence.start, sentence.end))
    origin = _copied(sentence, passage, source)
    label = _label(sentence, passages, is_most=is_most)
    if not label and sentence.verdict == "verbatim" and _keys(origin.text) != _keys(sentence.text):
        label = "edited"  # Another document has it word for word, but too briefly to be named.
    return origin._replace(label=label)


def _size(sentence: Sentence, own: Units, passage: Passage) -> int:
    """How many of a sentence's words or tokens a passage accounts for."""
    if passage.pairs:
        return len(_paired(sentence, passage))
    return len(own.within(max(sentence.start, passage.span[0]), min(sentence.end, passage.span[1])))


def _label(sentence: Sentence, passages: Sequence[Passage], *, is_most: bool) -> str | None:
    kinds: set[str] = set()
    for marks in (passage.marks for passage in passages):
        first, last = (bisect_left(marks, (offset,)) for offset in (sentence.start, sentence.end))
        kinds.update(kind for _, _, kind in marks[first:last])
    if sentence.verdict in ("novel", "paraphrased") and not is_most:
        return "partly copied"
    if kinds == {"renamed"}:
        return "renamed"
    if sentence.verdict in ("novel", "paraphrased") or (kinds and sentence.verdict == "verbatim"):
        return "edited"
    return None


def _copied(sentence: Sentence, passage: Passage, source: Source) -> Origin:
    places = _paired(sentence, passage) or [passage.source_span]
    words, start, end = _keys(sentence.text), places[0][0], places[-1][1]
    is_same = _keys(source.text[start:end]) == words
    for rank, neighbor in enumerate(sentence.neighbors):
        if (at := _place(neighbor, source)) is None:
            continue
        theirs = _keys(neighbor.text)
        is_around = at <= start and end <= at + len(neighbor.text)
        # In a much longer neighbour, the sentence's words would be hard to find.
        if theirs == words or (is_around and not is_same and len(theirs) < 2 * len(places)):
            return Origin(source.row, source.id, rank, at, neighbor.text)
    return Origin(source.row, source.id, None, start, source.text[start:end])


def _rephrased(sentence: Sentence, passage: Passage, source: Source) -> Origin:
    """Its nearest neighbour in the source, or else the sentence there with most of its stems."""
    for rank, neighbor in enumerate(sentence.neighbors):
        if (at := _place(neighbor, source)) is not None:
            label = "rephrased" if rank or sentence.verdict == "novel" else None
            return Origin(source.row, source.id, rank, at, neighbor.text, label)
    stems, (first, last) = {*map(stem, _keys(sentence.text))}, passage.source_span
    ends = (found.end() for found in SENTENCE_END.finditer(source.text, first, last))
    start, end = max(
        pairwise([first, *ends, last]),
        key=lambda span: len(stems.intersection(map(stem, _keys(source.text[slice(*span)])))),
    )
    text = source.text[start:end].lstrip()
    return Origin(source.row, source.id, None, end - len(text), text.rstrip(), "rephrased")


def _paired(sentence: Sentence, passage: Passage) -> list[Span]:
    """Where the source has the passage's words that lie in the sentence."""
    first, last = (
        bisect_left(passage.pairs, offset, key=lambda pair: pair[0][0])
        for offset in (sentence.start, sentence.end)
    )
    return [place for _, place in passage.pairs[first:last]]


def _place(neighbor: Neighbor, source: Source) -> int | None:
    """Where a source holds a neighbour, which may be quoted from another document."""
    if neighbor.source_row == source.row:
        return neighbor.source_start
    start = source.text.find(neighbor.text) if source.id in neighbor.document_ids else -1
    return start if start >= 0 else None


def _in_run(
    sentence: Sentence, spans: Sequence[CopiedSpan], sources: Mapping[int, Source]
) -> Origin | None:
    """A verbatim sentence may be no corpus sentence, but a part of one or of several."""
    words, places = folded_words(mask(sentence.text))
    if sentence.verdict != "verbatim" or not words:
        return None
    if any(_keys(neighbor.text) == words for neighbor in sentence.neighbors):
        return None
    start, end = sentence.start + places[0][0], sentence.start + places[-1][1]
    for span in spans:
        source = None if span.source_row is None else sources.get(span.source_row)
        if source and span.start <= start and end <= span.end:
            run = source.text[span.source_start : span.source_end]
            skipped = len(_keys(span.text[: start - span.start]))
            if own := folded_words(mask(run))[1][skipped : skipped + len(words)]:
                first, last = own[0][0], own[-1][1]
                return Origin(
                    source.row, source.id, None, span.source_start + first, run[first:last]
                )
    return None


def _nearest(sentence: Sentence) -> Origin | None:
    """The neighbour behind the verdict."""
    row, name, neighbors = sentence.source_row, sentence.source_id, sentence.neighbors
    if not neighbors:
        return None if row is None or name is None else Origin(row, name)
    words, rank = _keys(sentence.text), 0
    if sentence.verdict != "paraphrased":
        shared = [LCSseq.similarity(words, _keys(neighbor.text)) for neighbor in neighbors]
        rank = shared.index(max(shared))
    neighbor = neighbors[rank]
    if neighbor.source_row != row or name is None:
        name = next(iter(neighbor.document_ids), neighbor.source_row)
    return Origin(neighbor.source_row, name, rank, neighbor.source_start, neighbor.text)
