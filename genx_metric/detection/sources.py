"""The training side: which corpus documents a report quotes, and how much each is copied."""

from collections import Counter
from collections.abc import Iterator, Sequence

from genx_metric.corpus.view import CorpusView
from genx_metric.detection.verdicts import Verdict
from genx_metric.results.documents import ScoredDocument, Source

_LISTED_DUPLICATES = 100
_FURTHER_CHARS = 4_000_000
"""Room for documents that only further neighbours stand in. Without a bound, a report would hold
most of its corpus."""


def collect_sources(
    view: CorpusView, documents: Sequence[ScoredDocument], verdicts: Sequence[Verdict], k: int
) -> dict[int, Source]:
    """The corpus documents that go into a report, by row."""
    predictions: Counter[int] = Counter()
    words: Counter[int] = Counter()
    for verdict in verdicts:
        predictions.update(verdict.words_by_source.keys())
        words.update(verdict.words_by_source)
    duplicates = dict(zip(predictions, view.near_duplicates(list(predictions)), strict=True))
    sources = {
        row: source_of(view, row, predictions[row], words[row], duplicates.get(row))
        for row in {*predictions, *_nearest_rows(documents)}
    }
    room = _FURTHER_CHARS
    for row in _further_rows(documents, k):
        if row not in sources:
            source = source_of(view, row, 0, 0, None)
            if (room := room - len(source.text)) < 0:
                break
            sources[row] = source
    return dict(sorted(sources.items()))


def source_of(
    view: CorpusView, row: int, predictions: int, words: int, duplicates: Sequence[int] | None
) -> Source:
    """A corpus document, with how many predictions and words copy it, and its near-duplicates."""
    count = None if duplicates is None else len(duplicates)
    listed = tuple(map(view.document_id, (duplicates or ())[:_LISTED_DUPLICATES]))
    text, fields = view.text(row), view.fields(row)
    return Source(view.document_id(row), row, text, predictions, words, count, listed, fields)


def _nearest_rows(documents: Sequence[ScoredDocument]) -> Iterator[int]:
    for document in documents:
        yield from (span.source_row for span in document.spans if span.source_row is not None)
        for sentence in document.sentences:
            if sentence.source_row is not None:
                yield from (sentence.source_row, sentence.neighbors[0].source_row)


def _further_rows(documents: Sequence[ScoredDocument], k: int) -> Iterator[int]:
    sentences = [sentence for document in documents for sentence in document.sentences]
    for rank in range(1, min(k, max((len(s.neighbors) for s in sentences), default=0))):
        yield from (s.neighbors[rank].source_row for s in sentences if rank < len(s.neighbors))
