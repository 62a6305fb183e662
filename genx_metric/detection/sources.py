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
    texts = {row: view.text(row) for row in {*predictions, *_nearest_rows(documents)}}
    room = _FURTHER_CHARS
    for row in _further_rows(documents, k):
        if row not in texts:
            text = view.text(row)
            if (room := room - len(text)) < 0:
                break
            texts[row] = text
    duplicates = dict(zip(predictions, view.near_duplicates(list(predictions)), strict=True))

    def source(row: int, text: str) -> Source:
        count = len(duplicates[row]) if row in duplicates else None
        listed = tuple(map(view.document_id, duplicates.get(row, ())[:_LISTED_DUPLICATES]))
        copied = predictions[row], words[row], count, listed
        return Source(view.document_id(row), row, text, *copied, view.fields(row))

    return {row: source(row, text) for row, text in sorted(texts.items())}


def _nearest_rows(documents: Sequence[ScoredDocument]) -> Iterator[int]:
    for document in documents:
        yield from (span.source_row for span in document.spans)
        for sentence in document.sentences:
            if sentence.source_row is not None:
                yield from (sentence.source_row, sentence.neighbors[0].source_row)


def _further_rows(documents: Sequence[ScoredDocument], k: int) -> Iterator[int]:
    sentences = [sentence for document in documents for sentence in document.sentences]
    for rank in range(1, min(k, max((len(s.neighbors) for s in sentences), default=0))):
        yield from (s.neighbors[rank].source_row for s in sentences if rank < len(s.neighbors))
