"""Test documents that overlap the training set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Unpack, cast

from genx_metric._utils.notes import Note, collecting_notes, note
from genx_metric._utils.progress import reporting
from genx_metric.api.benchmarks import logged_test_set, open_test_set, origin_of
from genx_metric.api.index import Index
from genx_metric.api.leak_matcher import check_drop
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.reading import note_templates, read_test_set
from genx_metric.api.scanned import open_source
from genx_metric.api.types import Row, Texts
from genx_metric.config.options import AnalysisOptions
from genx_metric.config.thresholds import ITEM_LIMITS
from genx_metric.detection.documents import source_of
from genx_metric.detection.leaks.grader import grader
from genx_metric.detection.leaks.judge import JUDGE_LIMIT, Judge, JudgeFunction
from genx_metric.detection.leaks.matcher import Matcher
from genx_metric.detection.leaks.overrides import Overrides, OverrideSource, read_overrides
from genx_metric.detection.leaks.suite import Suite
from genx_metric.detection.reasons import ItemReason
from genx_metric.detection.translations.search import TranslationSearch, check_translated
from genx_metric.encoders import resolve_encoder
from genx_metric.errors import InputError
from genx_metric.index.view import IndexView
from genx_metric.inputs import Document
from genx_metric.inputs.objects import is_repeatable
from genx_metric.results.documents import COMMON_ABOVE, Drop, ScoredDocument, Source
from genx_metric.results.report import Report
from genx_metric.results.scores import COPY_SCORES
from genx_metric.results.screening import Overlap, Screening, with_evidence
from genx_metric.scan.corpus import open_corpus
from genx_metric.scan.leaks.pairs import pairs_to_review
from genx_metric.scan.leaks.review import as_leaked, with_counts
from genx_metric.scan.leaks.search import LeakExample, Leaks, find_leaks
from genx_metric.scan.leaks.spill import SpilledRows
from genx_metric.text.cleaning import blank
from genx_metric.text.words import LocatedWords

_BELOW_MEMORIZED = 0.49
"""The highest `copy_score` of an item that does not leak."""


def find_contamination(
    test: Texts,
    corpus: Texts | Index,
    *,
    translated: bool = False,
    drop: Drop = "all",
    overrides: OverrideSource | None = None,
    judge: JudgeFunction | None = None,
    judge_limit: int = JUDGE_LIMIT,
    **options: Unpack[AnalysisOptions],
) -> Screening:
    """Find the items of a test set that `corpus` has, as the same item or as a variant.

    Whole records are read, and each corpus document is graded as `LeakMatcher` grades it.

    Args:
        test: A name from `genx benchmarks`, or the test documents. Those have the corpus's columns,
            so `column` and `id_column` hold for both unless `prediction_column` and
            `prediction_id_column` are given. Of an evaluation's log, each item is one row.
        corpus: The training documents, as `analyze` takes them.
        drop: Which items `clean_rows` leaves out: "all" that are found, or those graded "same".
        translated, overrides, judge, judge_limit: As for `decontaminate`.
        **options: As for `analyze`; `search="scan"` finds the same leaks without an index.
            `ignore_common=True` overlooks boilerplate, and is the one option that makes a grade
            depend on the corpus's other rows. `false_alarm_rate`, `min_span` and `text_type` bear
            on the report's scores and spans, and on no grade.

    Returns:
        The test documents that overlap the corpus, and the report with the evidence.

    >>> train = ["The tide turned at noon and the boats came in.", "Nobody saw the comet."]
    >>> test = ["It snowed all day.", train[0]]
    >>> found = find_contamination(test, train, encoder="tfidf", cache=False)
    >>> found.rate, found.clean_rows, found.overlaps[0].source_id, found.overlaps[0].grade
    (0.5, [0], 0, 'same')
    """
    check_drop(drop)
    check_translated(translated)
    asked = Judge.of(judge, judge_limit, overrides)
    given = read_overrides(overrides, missing_ok=bool(asked))
    if options.get("search") == "scan" and not is_repeatable(corpus):
        # One pass scores the items, and another grades the rows.
        corpus = SpilledRows(iter(cast(Iterable[Row], corpus)))
    pipeline = Pipeline({**options, "corpus": corpus}, once=True, job="contamination")
    if pipeline.options.metrics is not None:
        raise InputError("`metrics` does not apply to contamination. Leave it out.")
    with collecting_notes() as unread:
        columns, decode = pipeline.options.prediction_column, pipeline.is_decoded()
        test = open_test_set(test, columns)
        logged = logged_test_set(test, columns, decode=decode)
        documents = logged or read_test_set(test, pipeline.options, decode=decode)
    suite = Suite({"test": documents})
    items, [(empty, short)] = [*map(suite.document, range(len(suite)))], suite.unjudged()
    report = pipeline.run(items)
    if pipeline.options.ignore_common:
        trimmed = [*map(_without_common_text, documents, report.documents)]
        suite = suite if trimmed == documents else Suite({"test": trimmed})
    matcher = Matcher(suite, rephrased=True, item_texts=[item.text for item in documents])
    with collecting_notes(inherit=False) as unjudged, reporting(pipeline.options.progress):
        grades = Overrides(given, matcher)
        translations = TranslationSearch(matcher) if translated else None
        found, index = _search(corpus, pipeline, matcher, translations, grades, asked)
        short = [row for row in short if row not in found.examples]
        report = _with_grades(report, suite, found, index, {*empty}, {*short})
        note_templates([(item.text, item.ignored) for item in items], "test items")
        if short:
            note(_too_short_note(len(short), len(items)))
    notes = tuple(dict.fromkeys([*unread, *report.notes, *unjudged]))
    signature = f"{report.signature}|items:{ITEM_LIMITS}|grader:{grader().digest}"
    signature = grades.signed(signature + (f"|translated:{translations}" if translations else ""))
    overlaps = tuple(_overlap(report, own[0]) for _, own in sorted(found.examples.items()))
    fields = suite.benchmarks[0].fields
    review = pairs_to_review(suite, found, items.__getitem__)
    screening = Screening(
        len(items), len(empty), overlaps, signature, None, notes, (*short,), drop, fields
    )
    screening = replace(screening, overrides=grades.counts(found.applied), judge=found.judged)
    screening = replace(screening, origin=origin_of(test), translated=translated)
    return with_evidence(screening, replace(report, review=review))


def _too_short_note(count: int, total: int) -> Note:
    return Note(
        f"Too short and too ordinary to judge: {count:,} of the {total:,} test items.",
        kind="excluded",
        advice="They count neither as leaked nor as clean in the rate, and are kept among the "
        "clean rows.",
    )


def _search(
    corpus: object,
    pipeline: Pipeline,
    matcher: Matcher,
    translations: TranslationSearch | None,
    overrides: Overrides,
    judge: Judge | None,
) -> tuple[Leaks, IndexView | None]:
    """The leaks in the corpus, or in the documents of its index; and that index."""
    options, index = pipeline.options, pipeline.index()
    if index is None:
        rows, encoder = (
            open_source(corpus, options),
            resolve_encoder(options.encoder, options.device),
        )
    else:
        documents = (
            Document(index.document_id(row), index.text(row), None, index.fields(row))
            for row in range(len(index.corpus.tables.texts))
        )
        rows = open_corpus(documents, decode=False)
        encoder = index.corpus.encoder.load() if index.corpus.encoder else None
    opinion = matcher.second_opinion(encoder)
    workers, ray = options.workers, options.ray
    found = find_leaks(
        rows,
        matcher,
        opinion,
        overrides,
        judge,
        translations=translations,
        workers=workers,
        ray=ray,
    )
    return found, index


def _without_common_text(item: Document, scored: ScoredDocument) -> Document:
    """An item less the spans and sentences that many documents have, unless that is all of it.

    It goes by the report's maximal spans, so a footer stays where a leak runs on into it. Scoring's
    `Match.boilerplate` goes by n-grams, and would take that too: of 147 spam mails against 1,324
    others, 86 would be found in place of 90.
    """
    common = [(span.start, span.end) for span in scored.spans if span.common] + [
        (s.start, s.end)
        for s in scored.sentences
        if s.verdict == "verbatim" and len(s.neighbors[0].document_ids) > COMMON_ABOVE
    ]
    if len(LocatedWords.of(item.text).without(common)) < ITEM_LIMITS.whole_words:
        return item
    return replace(item, text=blank(item.text, common))


def _with_grades(
    report: Report,
    suite: Suite,
    found: Leaks,
    index: IndexView | None,
    empty: set[int],
    short: set[int],
) -> Report:
    """The scored items, of which only the matcher says whether they leak.

    Scoring gives the rest: the sentences' verdicts, the source that each span is quoted from, and
    the `copy_score` and `reason` of an item that copies nothing.
    """
    sources, items = dict(report.sources), []
    _add_sources([own[0] for own in found.examples.values()], index, sources)
    for row, item in enumerate(report.documents):
        if row in found.examples:
            example = found.examples[row][0]
            text, source = suite.part_text(example.match.part), sources[example.leak.corpus_row]
            item = as_leaked(item, example, text, source)
        elif row in empty or row in short:
            reason = str(ItemReason.TOO_SHORT()) if row in short else None
            item = ScoredDocument(item.id, item.text, reason=reason, fields=item.fields)
        elif item.memorized is not False:
            score = min(item.copy_score or 0, _BELOW_MEMORIZED)
            item = replace(
                item, memorized=False, reason=str(ItemReason.NO_LEAK()), kind=None, copy_score=score
            )
            item = replace(item, source_id=None, source_rows=(), source_field=None)
        items.append(item)
    scores = {name: COPY_SCORES[name].compute(items, report.baseline) for name in report.scores}
    return replace(report, scores=scores, documents=(*items,), sources=with_counts(sources, items))


def _add_sources(
    examples: Sequence[LeakExample], index: IndexView | None, sources: dict[int, Source]
) -> None:
    """An index has whole documents and their duplicates. A scan may have kept only a part."""
    if index is None:
        for _, leak, document, _ in examples:
            own = Source(
                leak.row_id, leak.corpus_row, document.text, 0, 0, None, (), document.fields
            )
            sources.setdefault(leak.corpus_row, own)
        return
    rows = sorted({example.leak.corpus_row for example in examples})
    rows = [row for row in rows if row not in sources or sources[row].duplicate_count is None]
    for row, duplicates in zip(rows, index.near_duplicates(rows), strict=True):
        sources[row] = source_of(index, row, 0, 0, duplicates)


def _overlap(report: Report, example: LeakExample) -> Overlap:
    leak = example.leak
    item = report.documents[leak.item_row]
    source = report.sources[leak.corpus_row]
    return Overlap(
        leak.item_row,
        item.id,
        source.row,
        source.id,
        leak.reason,
        leak.kind,
        item.source_field,
        leak.grade,
        leak.confidence,
        leak.item_hash,
        leak.row_hash,
    )
