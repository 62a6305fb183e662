"""The one source that each sentence is shown with, in the step chart, its row and the panel.

It is the source of the passage that the sentence lies in, so all agree with the verdict. The set
cover's own choice, `Sentence.source_id`, is only a nearest neighbour, and a novel sentence has one.
A sentence outside every passage gets the source of its copied run, or else that of the neighbour
behind its verdict. A novel one gets none, unless a passage is spliced into it.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from genx_metric.inputs import DocumentId
from genx_metric.render.passages import INPUT, Passage
from genx_metric.results.documents import CopiedSpan, Neighbor, ScoredDocument, Sentence, Source
from genx_metric.text.cleaning import mask
from genx_metric.text.tokens import Span, folded_words

_TELLING_WORDS = 8


class Origin(NamedTuple):
    """A sentence's source, and the text of it that the sentence is aligned with."""

    row: int
    id: DocumentId
    rank: int | None = None
    """Which of the sentence's neighbours that text is. None for a part of a copied run."""
    start: int = 0
    text: str = ""


def find_origins(
    document: ScoredDocument, sources: Mapping[int, Source], passages: Sequence[Passage]
) -> Iterator[Origin | None]:
    """Find each sentence's origin, or None if it takes nothing from the corpus."""
    copied = [passage for passage in passages if passage.row != INPUT]
    for sentence in document.sentences:
        at = bisect_left(copied, sentence.start, key=lambda passage: passage.span[1] - 1)
        end = bisect_left(copied, sentence.end, key=lambda passage: passage.span[0])
        origin = _in_passage(sentence, copied[at:end], sources) if sentence.verdict else None
        if origin is None and sentence.verdict not in (None, "novel"):
            origin = _in_run(sentence, document.corpus_spans, sources) or _nearest(
                sentence, [sources[row] for row in document.source_rows if row in sources]
            )
        yield origin


def _keys(text: str) -> list[str]:
    return folded_words(mask(text))[0]


def _in_passage(
    sentence: Sentence, passages: Sequence[Passage], sources: Mapping[int, Source]
) -> Origin | None:
    found = [(passage.row, _paired(sentence, passage)) for passage in passages]
    row, places = max(found, key=lambda pair: len(pair[1]), default=(0, []))
    if not places:
        return None
    source, words, start, end = sources[row], _keys(sentence.text), places[0][0], places[-1][1]
    is_same = _keys(source.text[start:end]) == words
    if not is_same and sentence.verdict == "verbatim":
        return None
    if len(places) < min(_TELLING_WORDS, len(words) / 2):
        return None
    for rank, neighbor in enumerate(sentence.neighbors):
        if (at := _place(neighbor, source)) is None:
            continue
        theirs = _keys(neighbor.text)
        is_around = at <= start and end <= at + len(neighbor.text)
        # In a much longer neighbour, the sentence's words would be hard to find.
        if theirs == words or (is_around and not is_same and len(theirs) < 2 * len(places)):
            return Origin(row, source.id, rank, at, neighbor.text)
    return Origin(row, source.id, None, start, source.text[start:end])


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


def _nearest(sentence: Sentence, preferred: Sequence[Source]) -> Origin | None:
    """The neighbour behind the verdict, in one of the prediction's own sources if that has it."""
    row, name, neighbors = sentence.source_row, sentence.source_id, sentence.neighbors
    if not neighbors:
        return None if row is None or name is None else Origin(row, name)
    words, rank = _keys(sentence.text), 0
    if sentence.verdict != "paraphrased":
        shared = [LCSseq.similarity(words, _keys(neighbor.text)) for neighbor in neighbors]
        rank = shared.index(max(shared))
    neighbor = neighbors[rank]
    for source in preferred:
        if (at := _place(neighbor, source)) is not None:
            return Origin(source.row, source.id, rank, at, neighbor.text)
    if neighbor.source_row != row or name is None:
        name = next(iter(neighbor.document_ids), neighbor.source_row)
    return Origin(neighbor.source_row, name, rank, neighbor.source_start, neighbor.text)
