"""What the view needs only once a document is open: sentences, neighbours, spans and sources."""

from collections.abc import Iterator, Mapping, Sequence

from genx_metric.render.chunks import CompressedChunks
from genx_metric.render.marks import Marks, code_layout, code_marks, pair_marks, token_layout
from genx_metric.render.values import safe_number, safe_text
from genx_metric.results.documents import (
    CopiedSpan,
    Neighbor,
    ScoredDocument,
    Sentence,
    Source,
    alignment_rule,
)

_LISTED_IDS = 5
_SENTENCES_AT_ONCE = 20
"""Aligned together, and few enough that their tokens are still cached for the layouts."""


class Details:
    """Stores documents' details and, separately, the corpus text that they quote."""

    def __init__(self, depth: int) -> None:
        self.documents = CompressedChunks()
        self.quotes = CompressedChunks()
        self._depth = depth
        self._quoted: dict[tuple[str | None, str], int] = {}

    def add(self, document: ScoredDocument, sources: Mapping[int, Source]) -> int:
        """Store a document, quoting whole only those `sources`, and give its position."""
        source_ids = {s.source_row: s.source_id for s in document.sentences}
        source_ids.pop(None, None)
        levels = {row: level for level, row in enumerate(source_ids)}
        return self.documents.add(
            {
                "reason": document.reason and safe_text(document.reason),
                "origin": None if document.source_id is None else safe_text(document.source_id),
                "opening": _opening(document),
                "exactCover": document.exact_cover,
                "prompt": document.prompt and safe_text(document.prompt),
                "references": [safe_text(reference) for reference in document.references],
                "sources": [safe_text(source_id) for source_id in source_ids.values()],
                "sentences": [
                    {"source": levels.get(sentence.source_row), **details}
                    for sentence, details in self._sentences(document, sources)
                ],
                "spans": [self._span(span, sources) for span in document.spans],
            }
        )

    def _sentences(
        self, document: ScoredDocument, sources: Mapping[int, Source]
    ) -> Iterator[tuple[Sentence, dict[str, object]]]:
        for first in range(0, len(document.sentences), _SENTENCES_AT_ONCE):
            batch = document.sentences[first : first + _SENTENCES_AT_ONCE]
            prose = [s for s in batch if not _is_code(s, document)]
            pairs = [(s.text, n.text) for s in prose for n in s.neighbors[: self._depth]]
            marks = iter(pair_marks(pairs))
            for sentence in batch:
                near = sentence.neighbors[: self._depth]
                if _is_code(sentence, document):
                    alignments = [neighbor.alignment for neighbor in near]
                    layout = code_layout(alignments[0].tokens) if near else []
                    aligned = [(code_layout(a.neighbor_tokens), code_marks(a)) for a in alignments]
                else:
                    layout = token_layout(sentence.text)
                    aligned = [(token_layout(neighbor.text), next(marks)) for neighbor in near]
                yield sentence, self._sentence(sentence, sources, layout, aligned)

    def _sentence(
        self,
        sentence: Sentence,
        sources: Mapping[int, Source],
        layout: list[int],
        aligned: Sequence[tuple[list[int], Marks]],
    ) -> dict[str, object]:
        return {
            "start": sentence.start,
            "end": sentence.end,
            "verdict": sentence.verdict,
            "reason": sentence.reason and safe_text(sentence.reason),
            "layout": layout,
            "distances": [safe_number(round(n.distance, 3)) for n in sentence.neighbors],
            "neighbors": [
                self._neighbor(neighbor, sources.get(neighbor.source_row), *own)
                for neighbor, own in zip(sentence.neighbors, aligned, strict=False)
            ],
        }

    def _neighbor(
        self, neighbor: Neighbor, source: Source | None, layout: list[int], marks: Marks
    ) -> dict[str, object]:
        start = neighbor.source_start if source else 0
        quote = self._quote(source.id, source.text) if source else self._quote(None, neighbor.text)
        return {
            "quote": [quote, start, start + len(neighbor.text)],
            "containing": _containing_documents(neighbor.document_ids),
            "layout": layout,
            "marks": marks,
        }

    def _span(self, span: CopiedSpan, sources: Mapping[int, Source]) -> dict[str, object]:
        source = sources.get(span.source_row)
        place = (span.source_start, span.source_end)
        return {
            "start": span.start,
            "end": span.end,
            "words": span.word_count,
            "common": span.common,
            "quote": [self._quote(source.id, source.text), *place] if source else None,
            "containing": _containing_documents(span.document_ids),
        }

    def _quote(self, source_id: object, text: str) -> int:
        """A whole document has its id. A sentence that is quoted alone has none."""
        name = None if source_id is None else safe_text(source_id)
        if (name, text) not in self._quoted:
            self._quoted[name, text] = self.quotes.add([name, safe_text(text)])
        return self._quoted[name, text]


def _is_code(sentence: Sentence, document: ScoredDocument) -> bool:
    return alignment_rule(sentence.start, sentence.end, document.code, "strict") == "code"


def _opening(document: ScoredDocument) -> tuple[int, int | None]:
    """The positions of the sentence, and perhaps the span, that best show why it is a copy."""
    sentences, span = document.sentences, document.longest_span
    scored = [i for i, sentence in enumerate(sentences) if sentence.verdict]
    copied = [i for i in scored if sentences[i].verdict != "novel"]
    decisive = [i for i in copied if sentences[i].source_row in document.source_rows]
    # A sentence that a run was spliced into is often nearest to an unrelated document.
    if document.memorized and span and not decisive:
        position = next(i for i, sentence in enumerate(sentences) if sentence.end > span.start)
        return position, document.spans.index(span)
    return (decisive or copied or scored or [0])[0], None


def _containing_documents(document_ids: Sequence[object]) -> list[object]:
    """Give the number of documents that contain a text, then the first few of their ids."""
    return [len(document_ids), *map(safe_text, document_ids[:_LISTED_IDS])]
