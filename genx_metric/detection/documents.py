"""From texts and a `CorpusView` to scored documents that quote their evidence.

A verdict has rows and positions of words. A report needs texts and ids, so that it can be read
without its corpus.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from genx_metric._utils.arrays import Integers
from genx_metric._utils.notes import Note
from genx_metric._utils.progress import step
from genx_metric.config.options import Options
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.detection.attribution import name_sources, paired_words, word_counts
from genx_metric.detection.own_input import OwnInput
from genx_metric.detection.reasons import SentenceReason, TextReason
from genx_metric.detection.scores import copied_fraction, distinctiveness, diversity, novelty
from genx_metric.detection.verdicts import Verdict, judge
from genx_metric.inputs import Document, DocumentId
from genx_metric.inputs.fields import field_at
from genx_metric.results.documents import (
    Baseline,
    CopiedSpan,
    Neighbor,
    ScoredDocument,
    Sentence,
    Source,
    alignment_rule,
)
from genx_metric.text.cleaning import mask
from genx_metric.text.code import has_same_code, same_tokens
from genx_metric.text.sentences import SplitText
from genx_metric.text.tokens import Span, word_spans

_LISTED_DUPLICATES = 100
_FURTHER_CHARS = 4_000_000
"""Room for documents that only further neighbours stand in. Without a bound, a report would hold
most of its corpus."""

_DUPLICATED_SHARE, _DUPLICATED_LEAST = 0.1, 3
"""With this share and this number of a baseline memorized, the corpus is full of duplicates."""


class Detection(NamedTuple):
    """Some texts with their scores and verdicts, and what a report needs beside them."""

    documents: list[ScoredDocument]
    sources: dict[int, Source]
    """The corpus documents to quote, by row."""
    novelty: dict[int, float]
    within_baseline_count: int
    """How many texts are no copies only because the baseline has raised a cutoff."""


def detect(
    view: CorpusView,
    given: Sequence[Document],
    texts: Sequence[SplitText],
    options: Options,
    baseline: Baseline | None = None,
    prompts: Sequence[str] | None = None,
    inputs: Sequence[OwnInput | None] | None = None,
) -> Detection:
    """Match, judge and score each text."""
    quoter, documents, verdicts, depths = _Quoter(view, options), [], [], []
    own_inputs: Sequence[OwnInput | None] = inputs or [None] * len(texts)
    contexts = zip(prompts or [""] * len(texts), own_inputs, strict=True)
    rows = zip(given, texts, view.match(texts), contexts, strict=True)
    with step("Judging", len(texts), "documents") as advance:
        for document, text, match, context in rows:
            depths.append(match.depths)
            if match.sentences:
                verdict = judge(match, view, options, baseline, *context)
                found, verdict = quoter.attributed(document, text, match, verdict, context[1])
                verdicts.append(verdict)
            else:
                found = _unscored(document.id, text)
            documents.append(replace(found, fields=document.fields, ignored=document.ignored))
            advance(1)
    sources = _collect_sources(view, documents, verdicts, options.k)
    within_baseline = sum(verdict.why.kind is TextReason.WITHIN_BASELINE for verdict in verdicts)
    return Detection(documents, sources, novelty(depths), within_baseline)


def caveats(found: Detection, baseline: Baseline | None, options: Options) -> Iterator[Note]:
    """What a reader should know before trusting the scores."""
    if all(document.copied_fraction is None for document in found.documents):
        yield Note(
            "No prediction has a word in it, so the scores of copying are undefined.", kind="caveat"
        )
    if baseline is None and "copying_z" in options.copying_metrics:
        yield Note(
            "A corpus of one document gives no baseline, so copying_z is undefined.",
            kind="caveat",
            advice="Pass human texts as the baseline.",
        )
    if baseline and sum(baseline.memorized) >= max(
        _DUPLICATED_LEAST, _DUPLICATED_SHARE * len(baseline.memorized)
    ):
        yield _duplicates_note(baseline)
    if count := found.within_baseline_count:
        yield Note(
            f"{count:,} of the predictions resemble a corpus document, and are not counted as "
            "memorized, because the baseline's texts often come as close.",
            kind="caveat",
            advice="If those are real duplicates, pass a higher false_alarm_rate "
            "(--false-alarm-rate), or your own baseline.",
        )
    if count := sum(not document.exact_cover for document in found.documents):
        yield Note(
            f"The sources of {count} of the predictions were too entangled for an exact minimum, "
            "so their diversity may be a little high.",
            kind="caveat",
            advice="`exact_cover` is False for those.",
        )


def _duplicates_note(baseline: Baseline) -> Note:
    rate = baseline.scores["memorized_rate"]
    finding = (
        f"The corpus is full of duplicates: {rate:.0%} of its sampled documents repeat others, "
        "wholly or in set phrases"
        if baseline.origin == "corpus"
        else f"The baseline overlaps the corpus: {rate:.0%} of its documents repeat corpus text"
    )
    return Note(
        f"{finding}. Copies are still found, but read memorized_rate against that share"
        f"{', and expect copying_z to understate copying' if baseline.distinctiveness else ''}.",
        kind="caveat",
        advice="If the cause is boilerplate, pass ignore_common=True (--ignore-common).",
    )


def _unscored(name: DocumentId, text: SplitText) -> ScoredDocument:
    """A document that has no sentence to score."""
    fragments = (Sentence(text.text[start:end], start, end) for start, end, *_ in text.segments)
    return ScoredDocument(name, text.text, sentences=tuple(fragments))


class _Quoter:
    """Makes the results for documents that were judged against one view. It looks each up once."""

    def __init__(self, view: CorpusView, options: Options) -> None:
        self._view, self._options = view, options
        self._id, self._fields = cache(view.document_id), cache(view.fields)
        self._ids = cache(lambda rows: tuple(map(self._id, rows)))
        self._ids_by_occurrence: dict[object, tuple[DocumentId, ...]] = {}
        self._text = lru_cache(256)(view.text)
        self._word_spans = lru_cache(256)(lambda row: word_spans(mask(self._text(row))))

    def attributed(
        self,
        given: Document,
        text: SplitText,
        match: Match,
        verdict: Verdict,
        own_input: OwnInput | None,
    ) -> tuple[ScoredDocument, Verdict]:
        """A document and its verdict, both with the sources that the attribution names."""
        found = self._document(given.id, text, match, verdict)
        if not verdict.memorized:
            return found, verdict
        rows = found.source_rows
        whole = replace(own_input.describe(found) if own_input else found, ignored=given.ignored)
        if verdict.code and verdict.code.source not in rows and verdict.kind != "rephrased":
            whole = replace(whole, source_rows=(*rows, verdict.code.source))
        named, passages = name_sources(whole, self._source, keep_main=verdict.rests_on_main_source)
        words, paired = word_counts(passages), paired_words(match.text, passages)
        verdict = verdict.with_sources({row: words[row] for row in named}, paired)
        if (*named,) != rows:
            found = self._document(given.id, text, match, verdict)
        return found, verdict

    def _source(self, row: int) -> Source:
        return Source(self._id(row), row, self._text(row), 0, 0, None)

    def _document(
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


def _collect_sources(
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
