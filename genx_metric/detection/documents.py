"""Judging predictions against a `CorpusView`, with the texts and ids that a report shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run
from genx_metric.detection.measures import copied_fraction, distinctiveness, diversity, novelty
from genx_metric.detection.sources import collect_sources
from genx_metric.detection.verdicts import Verdict, judge
from genx_metric.inputs import Document, DocumentId
from genx_metric.results.documents import CopiedSpan, Neighbor, ScoredDocument, Sentence, Source
from genx_metric.text.cleaning import mask
from genx_metric.text.sentences import SplitText
from genx_metric.text.tokens import word_spans


def detect(
    view: CorpusView, given: Sequence[Document], texts: Sequence[SplitText], options: Options
) -> tuple[list[ScoredDocument], dict[int, Source], dict[int, float]]:
    """Each text with its scores and verdicts, the sources to quote, and the n-gram novelty."""
    quoter, matches = _Quoter(view, options), view.match(texts)
    documents, verdicts, depths = [], [], []
    with step("Judging", len(texts), "documents") as advance:
        for document, text, match in zip(given, texts, matches, strict=True):
            depths.append(match.depths)
            name = document.id
            if match.sentences:
                verdicts.append(judge(match, view, options.thresholds))
                documents.append(quoter.document(name, text, match, verdicts[-1]))
            else:
                fragments = (Sentence(text.text[s[0] : s[1]], s[0], s[1]) for s in text.segments)
                documents.append(ScoredDocument(name, text.text, sentences=tuple(fragments)))
            documents[-1] = replace(documents[-1], fields=document.fields, ignored=document.ignored)
            advance(1)
    return documents, collect_sources(view, documents, verdicts, options.k), novelty(depths)


class _Quoter:
    """Joins rows and word positions with texts and ids, looking each up once."""

    def __init__(self, view: CorpusView, options: Options) -> None:
        self._options = options
        self._id = cache(view.document_id)
        self._ids = cache(lambda rows: tuple(map(self._id, rows)))
        self._ids_by_occurrence: dict[object, tuple[DocumentId, ...]] = {}
        self._text = lru_cache(256)(view.text)
        self._word_spans = lru_cache(256)(lambda row: word_spans(mask(self._text(row))))

    def document(
        self, name: DocumentId, text: SplitText, match: Match, verdict: Verdict
    ) -> ScoredDocument:
        sources_per_sentence, cover = diversity(match, self._options.ties)
        sources = tuple(verdict.words_by_source)
        return ScoredDocument(
            id=name,
            text=text.text,
            distinctiveness=distinctiveness(match),
            diversity=sources_per_sentence,
            copied_fraction=copied_fraction(match),
            memorized=verdict.memorized,
            reason=verdict.reason,
            source_id=self._id(sources[0]) if sources else None,
            source_rows=sources,
            kind="edited" if verdict.memorized else None,
            copy_score=float(verdict.memorized),
            exact_cover=cover.exact,
            sentences=self._sentences(text, match, verdict, cover.sources),
            spans=tuple(self._span(text, run) for run in match.runs),
        )

    def _sentences(
        self, text: SplitText, match: Match, verdict: Verdict, sources: Sequence[int]
    ) -> tuple[Sentence, ...]:
        scored = zip(match.sentences, sources, verdict.sentences, strict=True)
        sentences = []
        for start, end, _, _, key in text.segments:
            own = text.text[start:end]
            if key is None:
                sentences.append(Sentence(own, start, end))
                continue
            matched, row, (kind, reason, _) = next(scored)
            near = tuple(self._neighbor(own, n, row) for n in matched.neighbors[: self._options.k])
            sentences.append(Sentence(own, start, end, near, self._id(row), row, kind, reason))
        return tuple(sentences)

    def _neighbor(self, sentence: str, near: NearSentence, source: int) -> Neighbor:
        first = next(iter(near.occurrences.values()))
        _, row, start, end, _, _ = near.occurrences.get(source, first)
        if first not in self._ids_by_occurrence:  # A footer's thousands of ids are listed once.
            self._ids_by_occurrence[first] = tuple(map(self._id, near.occurrences))
        text, ids = self._text(row)[start:end], self._ids_by_occurrence[first]
        return Neighbor(text, near.distance, ids, row, start, sentence, self._options.partial)

    def _span(self, text: SplitText, run: Run) -> CopiedSpan:
        row, word_count = run.documents[0], run.end - run.start
        in_source = self._word_spans(row)
        return CopiedSpan(
            start=text.word_spans[run.start][0],
            end=text.word_spans[run.end - 1][1],
            word_count=word_count,
            document_ids=self._ids(run.documents),
            source_row=row,
            source_start=in_source[run.source_start][0],
            source_end=in_source[run.source_start + word_count - 1][1],
            _document_text=text.text,
        )
