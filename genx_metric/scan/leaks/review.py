"""Reports that show each leaked item beside its training rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel
from xxhash import xxh3_64_intdigest

from genx_metric._utils.arrays import Integers
from genx_metric._utils.progress import reporting
from genx_metric.config.options import Options
from genx_metric.corpus.code_and_secrets import CodeWindows
from genx_metric.corpus.tables import Occurrence
from genx_metric.corpus.view import CorpusView, Match, NearSentence, Run, SentenceMatch
from genx_metric.detection.documents import detect, source_of
from genx_metric.detection.leaks.limits import LEAK_LIMITS
from genx_metric.detection.leaks.suite import Suite
from genx_metric.inputs import DocumentId
from genx_metric.inputs.fields import Field, field_at
from genx_metric.results.documents import CopiedSpan, ScoredDocument, Source
from genx_metric.results.report import Report
from genx_metric.scan.leaks.pairs import pairs_to_review, span_of
from genx_metric.scan.leaks.search import LeakExample, Leaks
from genx_metric.text.code import find_code
from genx_metric.text.sentences import Segment, SplitText, split_text
from genx_metric.text.words import LocatedWords, shared_runs

_MOST_ITEMS = 3000
"""The benchmarks share this number evenly."""


def review(suite: Suite, found: Leaks, language: str) -> Report:
    """A report whose documents are the leaked items, and whose review has every pair."""
    options = Options(job="contamination", k=2, language=language)
    sources: dict[int, Source] = {}
    with reporting(False):
        items = [
            _document(suite, found.examples[item], options, sources)
            for item in _shown(found.examples)
        ]
    settings = {"k": options.k, **options.matching, "partial": options.partial}
    pairs = pairs_to_review(suite, found, suite.document)
    return Report({}, "", (*items,), settings, with_counts(sources, items), review=pairs)


def as_leaked(
    found: ScoredDocument, example: LeakExample, part_text: str, source: Source
) -> ScoredDocument:
    """A scored item with the matcher's verdict, and with the spans that it shares with its row."""
    match, spans = example.match, list(found.spans)
    for span in _spans(found, example, part_text, source) if found.sentences else ():
        own = (other for other in spans if other.source_row == source.row)
        if not any(other.start < span.end and span.start < other.end for other in own):
            spans.append(span)
    translation = None
    if match.kind == "translated":
        translation = span_of(found.text, part_text), span_of(source.text, match.evidence)
    return replace(
        found,
        memorized=True,
        translation=translation,
        grade=match.grade,
        kind=match.kind,
        reason=example.leak.reason,
        copy_score=match.confidence if match.grade == "same" else _variant_score(match.confidence),
        copied_fraction=max(found.copied_fraction or 0, _copied_share(found, spans)),
        source_id=source.id,
        source_rows=(source.row,),
        source_field=field_at(source.fields, source.text.find(match.evidence)),
        spans=tuple(sorted(spans, key=lambda span: span.start)),
    )


def _variant_score(confidence: float) -> float:
    """From 0.5 up to the least score of the same item."""
    return 0.5 + (2 * confidence - 1) * (LEAK_LIMITS.same_chance - 0.5)


def with_counts(
    sources: Mapping[int, Source], items: Sequence[ScoredDocument]
) -> dict[int, Source]:
    """The sources, with how many of the items each leaks, and how many of their words."""
    counts = Counter(row for item in items for row in item.source_rows)
    words = Counter[int | None]()
    for item in items:
        for span in item.spans:
            words[span.source_row] += span.word_count * (span.source_row in item.source_rows)
    return {
        row: replace(source, prediction_count=counts[row], copied_word_count=words[row])
        for row, source in sorted(sources.items())
    }


def _spans(
    found: ScoredDocument, example: LeakExample, part_text: str, source: Source
) -> Iterator[CopiedSpan]:
    """A verbatim part, however short, and the long runs of words that both texts have."""

    def span(own: tuple[int, int], count: int, other: tuple[int, int]) -> CopiedSpan:
        field = field_at(source.fields, other[0])
        return CopiedSpan(*own, count, (source.id,), source.row, *other, found.text, field)

    item, row = LocatedWords.of(found.text).without(found.ignored), LocatedWords.of(source.text)
    for run in shared_runs(item.words, row.words, Options.min_span):
        count = run.end - run.start
        other = row.part(run.other_start, run.other_start + count)
        yield span(item.part(run.start, run.end).span, count, other.span)
    evidence = example.match.evidence
    start, at = found.text.find(part_text), source.text.find(evidence)
    words = item.within([(start, start + len(part_text))])
    if example.match.kind == "verbatim" and min(start, at) >= 0 and words:
        yield span(words.span, len(words), (at, at + len(evidence)))


def _copied_share(found: ScoredDocument, spans: Sequence[CopiedSpan]) -> float:
    words = LocatedWords.of(found.text).without(found.ignored)
    return 1 - len(words.without((span.start, span.end) for span in spans)) / max(1, len(words))


def _shown(examples: Mapping[int, Sequence[LeakExample]]) -> list[int]:
    """If there are too many, variants are left out first."""
    groups: dict[str, list[int]] = {}
    for item in sorted(examples, key=lambda item: (examples[item][0].leak.grade, item)):
        groups.setdefault(examples[item][0].leak.benchmark, []).append(item)
    in_turns = [item for turn in zip_longest(*groups.values()) for item in turn if item is not None]
    return sorted(in_turns[:_MOST_ITEMS])


def _document(
    suite: Suite, examples: Sequence[LeakExample], options: Options, sources: dict[int, Source]
) -> ScoredDocument:
    """An item beside its rows, which are added to `sources`."""
    split, passages = partial(split_text, language=options.language or "en"), {}
    for _, leak, document, _ in examples:
        # A long row is quoted in part, and another item may have quoted another part of it.
        number, name = leak.corpus_row, f"{leak.file or ''} row {leak.row}".lstrip()
        while number in sources and sources[number].text != document.text:
            number = -1 - len(sources)
        passages[number] = _QuotedRow(name, split(document.text), document.fields)
        sources.setdefault(number, Source(name, number, document.text, 0, 0, None))
    (match, leak, *_), view = examples[0], _QuotedRowsView(passages)
    item = replace(suite.document(match.item), id=f"{leak.benchmark} {leak.item_id}")
    [found] = detect(view, [item], [split(item.text, ignored=item.ignored)], options).documents
    sources |= {number: source_of(view, number, 0, 0, None) for number in passages}
    found = as_leaked(
        found, examples[0], suite.part_text(match.part), sources[next(iter(passages))]
    )
    return replace(found, distinctiveness=None, diversity=None, source_rows=tuple(passages))


class _QuotedRow(NamedTuple):
    """Some or all of a training row."""

    id: DocumentId
    split: SplitText
    fields: tuple[Field, ...] = ()


def _word_numbers(words: Sequence[str]) -> list[int]:
    """Numbers that are equal where the words are, and that rapidfuzz can take."""
    return [xxh3_64_intdigest(word.encode()) >> 4 for word in words]


class _QuotedRowsView(CorpusView):
    """The few rows that one item is shown beside. Sentences are near by their words."""

    def __init__(self, passages: Mapping[int, _QuotedRow]) -> None:
        self._passages = passages
        self._words = {row: _word_numbers(p.split.words) for row, p in passages.items()}

    def document_id(self, row: int) -> DocumentId:
        return self._passages[row].id

    def text(self, row: int) -> str:
        return self._passages[row].split.text

    def words(self, row: int) -> Integers:
        return np.array(self._words[row], np.int64)

    def fields(self, row: int) -> tuple[Field, ...]:
        return self._passages[row].fields

    def match(self, texts: Sequence[SplitText]) -> Iterator[Match]:
        for text in texts:
            words, sentences = _word_numbers(text.words), _scored(text)
            found = [
                SentenceMatch(a, b, False, self._neighbors(words[a:b]))
                for _, _, a, b, _ in sentences
            ]
            runs = [
                Run(start, end, (row,), other_start, [row])
                for row, own in self._words.items()
                for start, end, other_start in shared_runs(words, own, Options.min_span)
            ]
            code = find_code(text.judged_text)
            yield Match(
                text.judged_text,
                words,
                np.ones(len(words)),
                found if all(sentence.neighbors for sentence in found) else (),
                _maximal(runs),
                code=code,
                # The matcher has judged the code already.
                code_hits=[CodeWindows(CodeWindows.pack([])).look_up(block) for block in code],
            )

    def _neighbors(self, words: list[int]) -> list[NearSentence]:
        found = []
        for row, passage in self._passages.items():
            near = [
                (Indel.normalized_distance(words, self._words[row][s.word_start : s.word_end]), s)
                for s in _scored(passage.split)
            ]
            if near:
                distance, own = min(near)
                where = {row: Occurrence(0, row, *own[:4])}
                other = self._words[row][own.word_start : own.word_end]
                found.append(NearSentence(distance, other, where, [row], False))
        if not found:
            return []
        first, *others = sorted(found, key=lambda near: near.distance)
        return [first._replace(tied=True), *others]


def _scored(text: SplitText) -> list[Segment]:
    """The sentences that have a word."""
    return [segment for segment in text.segments if segment.key is not None]


def _maximal(runs: list[Run]) -> list[Run]:
    kept: list[Run] = []
    for run in sorted(runs, key=lambda run: (run.start, -run.end)):
        if not kept or run.end > kept[-1].end:
            kept.append(run)
    return kept
