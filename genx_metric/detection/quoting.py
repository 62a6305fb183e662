"""Joining a verdict's rows and word positions with the texts and ids that a report shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.detection.measures import copied_fraction, distinctiveness, diversity
from genx_metric.detection.reasons import SentenceReason
from genx_metric.detection.verdicts import Verdict
from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import field_at
from genx_metric.results.documents import (
    CopiedSpan,
    Neighbor,
    ScoredDocument,
    Sentence,
    alignment_rule,
)
from genx_metric.text.cleaning import mask
from genx_metric.text.code import has_same_code, same_tokens
from genx_metric.text.sentences import SplitText
from genx_metric.text.tokens import Span, word_spans


def unscored(name: DocumentId, text: SplitText) -> ScoredDocument:
    """A document that has no sentence to score."""
    fragments = (Sentence(text.text[start:end], start, end) for start, end, *_ in text.segments)
    return ScoredDocument(name, text.text, sentences=tuple(fragments))


class Quoter:
    """Makes the results for documents that were judged against one view. It looks each up once."""

    def __init__(self, view: CorpusView, options: Options) -> None:
        self._view, self._options = view, options
        self._id, self._fields = cache(view.document_id), cache(view.fields)
        self._ids = cache(lambda rows: tuple(map(self._id, rows)))
        self._ids_by_occurrence: dict[object, tuple[DocumentId, ...]] = {}
        self._text = lru_cache(256)(view.text)
        self._word_spans = lru_cache(256)(lambda row: word_spans(mask(self._text(row))))

    def document(
        self, name: DocumentId, text: SplitText, match: Match, verdict: Verdict
    ) -> ScoredDocument:
        """A document whose sentences and spans name the verdict's source wherever they can."""
        sources = tuple(verdict.words_by_source)
        main = sources[0] if sources else None
        sources_per_sentence, cover = diversity(match, self._options.ties, main)
        spans = tuple(self._span(text, match, run, sources) for run in match.runs)
        code = tuple((block.start, block.end) for block in match.code)
        return ScoredDocument(
            id=name,
            text=text.text,
            distinctiveness=distinctiveness(match),
            diversity=sources_per_sentence,
            copied_fraction=copied_fraction(match),
            memorized=verdict.memorized,
            reason=verdict.reason,
            source_id=None if main is None else self._id(main),
            source_rows=sources,
            exact_cover=cover.exact,
            sentences=self._sentences(text, match, verdict, cover.sources, code),
            spans=spans,
            kind=verdict.kind,
            copy_score=verdict.score,
            secrets=tuple(verdict.secrets),
            source_field=None if main is None else self._main_field(main, match, verdict, spans),
            code=code,
            renamings=verdict.code.renamings if verdict.code else (),
        )

    def _sentences(
        self, text: SplitText, match: Match, verdict: Verdict, rows: list[int], code: Sequence[Span]
    ) -> tuple[Sentence, ...]:
        scored = zip(match.sentences, rows, verdict.sentences, strict=True)
        sentences = []
        for start, end, _, _, key in text.segments:
            own = text.text[start:end]
            if key is None:
                sentences.append(Sentence(own, start, end))
                continue
            matched, row, (kind, reason, _) = next(scored)
            rule = alignment_rule(start, end, code, self._options.partial)
            near = tuple(
                Neighbor(*self._quote(n, row), own, rule)
                for n in matched.neighbors[: self._options.k]
            )
            sentence = Sentence(own, start, end, near, self._id(row), row, kind, str(reason))
            if rule == "code":
                sentence = self._as_code(sentence, matched, match, verdict)
            sentences.append(self._in_rephrasing(sentence, matched, verdict))
        return tuple(sentences)

    def _as_code(
        self, sentence: Sentence, matched: SentenceMatch, match: Match, verdict: Verdict
    ) -> Sentence:
        """In code, operators count and consistent renaming does not."""
        if sentence.verdict == "verbatim" and not matched.in_corpus:
            quoted = (self._quote(near, -1)[0] for near in matched.neighbors)
            runs = (r for r in match.runs if r.start <= matched.start and matched.end <= r.end)
            if not any(same_tokens(sentence.text, text) for text in quoted) and not any(
                has_same_code(self._text(run.documents[0]), sentence.text) for run in runs
            ):
                reason = str(SentenceReason.OTHER_OPERATORS())
                return replace(sentence, verdict="edited", reason=reason)
        copied = verdict.code.ranges if verdict.code else ()
        inside = alignment_rule(sentence.start, sentence.end, copied, "strict") == "code"
        if inside and sentence.verdict in ("paraphrased", "novel"):
            return replace(sentence, verdict="edited", reason=str(SentenceReason.FOLLOWS_CODE()))
        return sentence

    def _in_rephrasing(
        self, sentence: Sentence, matched: SentenceMatch, verdict: Verdict
    ) -> Sentence:
        """A sentence need not stand out by itself, once the whole text is known to be rephrased."""
        if verdict.kind != "rephrased" or sentence.verdict != "novel":
            return sentence
        nearest, source = matched.neighbors[0], next(iter(verdict.words_by_source))
        if (
            nearest.distance > self._options.thresholds.retold_sentence_limit
            or source not in nearest.occurrences
        ):
            return sentence
        reason = str(SentenceReason.NEAR_REPHRASED(distance=nearest.distance))
        return replace(sentence, verdict="paraphrased", reason=reason)

    def _quote(
        self, near: NearSentence, source: int
    ) -> tuple[str, float, tuple[DocumentId, ...], int, int]:
        first = next(iter(near.occurrences.values()))
        _, row, start, end, _, _ = near.occurrences.get(source, first)
        if first not in self._ids_by_occurrence:  # A footer's thousands of ids are listed once.
            self._ids_by_occurrence[first] = tuple(map(self._id, near.occurrences))
        return self._text(row)[start:end], near.distance, self._ids_by_occurrence[first], row, start

    def _span(self, text: SplitText, match: Match, run: Run, sources: Sequence[int]) -> CopiedSpan:
        row = next((row for row in sources if row in run.candidates), run.documents[0])
        first, count = run.source_start, run.end - run.start
        if row != run.documents[0]:
            first = _position(self._view.words(row), match.words[run.start : run.end])
        in_source = self._word_spans(row)
        return CopiedSpan(
            start=text.word_spans[run.start][0],
            end=text.word_spans[run.end - 1][1],
            word_count=count,
            document_ids=self._ids(run.documents),
            source_row=row,
            source_start=in_source[first][0],
            source_end=in_source[first + count - 1][1],
            _document_text=text.text,
            source_field=self._field_at(row, in_source[first + count // 2][0]),
        )

    def _main_field(
        self, row: int, match: Match, verdict: Verdict, spans: Sequence[CopiedSpan]
    ) -> str | None:
        if not self._fields(row):
            return None
        if own := [span for span in spans if span.source_row == row]:
            return max(own, key=lambda span: span.word_count).source_field
        if verdict.code and verdict.code.source == row:
            return self._field_at(row, verdict.code.source_ranges[0][0])
        for secret in verdict.secrets:
            if (start := self._text(row).find(secret.text)) >= 0:
                return self._field_at(row, start)
        near = (n for sentence in match.sentences for n in sentence.neighbors)
        best = min(
            (n for n in near if row in n.occurrences), key=lambda n: n.distance, default=None
        )
        return self._field_at(row, best.occurrences[row].char_start) if best else None

    def _field_at(self, row: int, offset: int) -> str | None:
        return field_at(self._fields(row), offset)


def _position(words: Integers, run: list[int]) -> int:
    """Where a run first stands among a document's words."""
    whole, wanted, size = words.tobytes(), np.array(run, words.dtype).tobytes(), words.itemsize
    at = whole.index(wanted)
    while at % size:
        at = whole.index(wanted, at + 1)
    return at // size
