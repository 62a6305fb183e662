"""Joining rows and word numbers with the texts and ids that a report shows."""

from functools import cache, lru_cache

from genx_metric.backends.neighbors import Hit
from genx_metric.config import Options
from genx_metric.corpus.runs import Run
from genx_metric.detection.assessment import Assessment, Assessor
from genx_metric.index.corpus import SearchableCorpus
from genx_metric.index.view import Match
from genx_metric.inputs import DocumentId
from genx_metric.results.documents import CopiedSpan, Neighbor, ScoredDocument, Sentence
from genx_metric.text.cleaning import mask
from genx_metric.text.sentences import SplitText
from genx_metric.text.tokens import word_spans


class Assembler:
    """Makes the results for documents that were matched against one corpus."""

    def __init__(self, corpus: SearchableCorpus, assessor: Assessor, options: Options) -> None:
        tables = corpus.tables
        self._assessor, self._options = assessor, options
        self._id = cache(tables.document_id)
        self._ids = cache(lambda rows: tuple(map(self._id, rows)))
        self._holder_ids = cache(lambda sentence: tuple(map(self._id, assessor.holders[sentence])))
        self._text = lru_cache(256)(tables.texts.__getitem__)
        self._word_spans = lru_cache(256)(lambda row: word_spans(mask(self._text(row))))

    def document(
        self, name: DocumentId, split: SplitText, match: Match, found: Assessment | None
    ) -> ScoredDocument:
        """A document with its sentences, their neighbours and its spans."""
        if found is None:
            fragments = (Sentence(split.text[s[0] : s[1]], s[0], s[1]) for s in split.segments)
            return ScoredDocument(name, split.text, sentences=tuple(fragments))
        sources = tuple(found.judgement.taken)
        return ScoredDocument(
            id=name,
            text=split.text,
            distinctiveness=found.distinctiveness,
            diversity=found.diversity,
            copied_fraction=found.copied_fraction,
            memorized=found.judgement.memorized,
            reason=found.judgement.reason,
            source_id=self._id(sources[0]) if sources else None,
            source_rows=sources,
            exact_cover=found.cover.exact,
            sentences=self._sentences(split, match, found),
            spans=tuple(self._span(split, run) for run in match.runs),
        )

    def _sentences(self, split: SplitText, match: Match, found: Assessment) -> tuple[Sentence, ...]:
        scored = zip(match.sentences, found.cover.sources, found.judgement.sentences, strict=True)
        sentences = []
        for start, end, _, _, key in split.segments:
            text = split.text[start:end]
            if key is None:
                sentences.append(Sentence(text, start, end))
                continue
            matched, source, judged = next(scored)
            hits = matched.hits[: self._options.k]
            neighbors = tuple(self._neighbor(text, hit, source) for hit in hits)
            verdict, reason = judged.verdict, judged.reason
            sentences.append(
                Sentence(text, start, end, neighbors, self._id(source), source, verdict, reason)
            )
        return tuple(sentences)

    def _neighbor(self, sentence: str, hit: Hit, source: int) -> Neighbor:
        holders = self._assessor.holders[hit.sentence]
        row = source if source in holders else next(iter(holders))
        place = holders[row]
        text = self._text(row)[place.char_start : place.char_end]
        ids = self._holder_ids(hit.sentence)
        return Neighbor(
            text, hit.distance, ids, row, place.char_start, sentence, self._options.partial
        )

    def _span(self, split: SplitText, run: Run) -> CopiedSpan:
        row, word_count = run.documents[0], run.end - run.start
        in_source = self._word_spans(row)
        return CopiedSpan(
            start=split.word_spans[run.start][0],
            end=split.word_spans[run.end - 1][1],
            word_count=word_count,
            document_ids=self._ids(run.documents),
            source_row=row,
            source_start=in_source[run.source_start][0],
            source_end=in_source[run.source_start + word_count - 1][1],
            _document_text=split.text,
        )
