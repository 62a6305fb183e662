"""Everything found for one set of predictions."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Unpack

from genx_metric.errors import InputError
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Counts, Decision, decide
from genx_metric.results.documents import Baseline, CopiedSpan, ScoredDocument, Source
from genx_metric.results.export import document_frame, document_rows, write_csv
from genx_metric.results.masking import masked_id
from genx_metric.results.overview import Column, Overview, Table, Tile
from genx_metric.results.review import Review
from genx_metric.results.scores import (
    COPY_SCORES,
    DOCUMENT_MEANS,
    document_intervals,
    is_telling,
    score_of,
)
from genx_metric.results.wording import counted, listed, percent, qualified
from genx_metric.text.secret_patterns import SecretPatterns, checked_patterns, masking, secret_name

if TYPE_CHECKING:
    import pandas as pd
    from anywidget import AnyWidget
    from numpy.typing import ArrayLike

    from genx_metric.config.options import AnalysisOptions
    from genx_metric.render import PageOptions

_FEW_DISTINCT = 0.9
"""Below this share of distinct predictions, the summary says how few there are."""
_BASELINE_LABELS = {"given": "human", "corpus": "corpus"}
_METHOD = (
    "A generation is memorized if it copies training text verbatim, with edits or rephrased, in "
    "whole or in part. Measured with GenX"
)
_NO_TRANSLATIONS = "Translations of training text were not looked for."
_NO_CORPUS = "The generations were not compared with any training text."


@dataclass(frozen=True)
class Report:
    """The scores of a set of predictions, and the evidence behind them.

    A report quotes the corpus, so share it only with those who may read the corpus.

    >>> from genx_metric import analyze
    >>> train = ["The tide turned at noon and the boats came in.", "Nobody saw the comet."]
    >>> report = analyze([train[0], "It snowed all day."], train, encoder="tfidf", cache=False)
    >>> report.values("memorized_rate"), report.decide(max_rate=0.01).outcome
    ([1.0, 0.0], 'fail')
    """

    scores: dict[str, float]
    """The flat dictionary that `compute` returns. An undefined score is NaN."""
    signature: str
    """The version, encoder, settings and corpus. Scores compare only where this is the same."""
    documents: tuple[ScoredDocument, ...] = field(repr=False)
    options: Mapping[str, str | int | float | bool | SecretPatterns] = field(repr=False)
    """The scoring options, such as `k`, `min_span` and `partial`."""
    sources: Mapping[int, Source] = field(default_factory=dict, repr=False)
    """By row: each sentence's and span's source, and those of further neighbours if they fit."""
    novelty: Mapping[int, float] = field(default_factory=dict, repr=False)
    """For n from 1 to 10, the share of word n-grams absent from the corpus, if there are any."""
    baseline: Baseline | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What a reader should know before trusting the scores. Most were also warnings.

    Each is a string that also has a `kind`. "unread" and "excluded" qualify every all-clear.
    """
    overview: Overview | None = field(default=None, repr=False)
    """For a report within another result, that result's finding. There may then be no documents."""
    review: Review | None = field(default=None, repr=False)
    """For a search for leaks, the pairs that its page lists in place of the documents."""

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Seeded 95% intervals of the scores of copying that are means over documents."""
        means = (name for name in DOCUMENT_MEANS if name in COPY_SCORES and name in self.scores)
        return document_intervals({name: self.values(name) for name in means})

    def values(self, score: str) -> list[float | None]:
        """List each document's own value of a score, None where it has none."""
        if score in COPY_SCORES and (of_document := COPY_SCORES[score].of_document):
            return [None if v is None else float(v) for v in map(of_document, self.documents)]
        if score not in self.scores:
            raise InputError(
                f"This report has no score {score!r}. Name one of: {', '.join(self.scores)}."
            )
        return [document.reference_scores.get(score) for document in self.documents]

    @property
    def summary(self) -> str:
        """The main finding and what qualifies it, or nothing if no verdicts were reached."""
        if "memorized_rate" not in self.intervals:
            return ""
        return qualified(_findings(self), self.notes, verb="read")

    def describe(self) -> Overview:
        """Give the overview that every view of this report is made from."""
        with masking(patterns_of(self)):
            own = self.overview or _overview(self)
        data = partial(report_data, self)
        return replace(own, notes=self.notes, signature=self.signature, data=data)

    def decide(self, max_rate: float = 0.01, confidence: float = DEFAULT_CONFIDENCE) -> Decision:
        """Test whether these predictions show that the model's memorized rate is within a limit.

        Empty predictions are no evidence, and identical ones count once towards a pass. Nothing
        passes beside text that went unread, unless `turns` or `column` excluded it.

        Args:
            max_rate: The highest acceptable share of memorized predictions, from 0 to 1.
            confidence: Of the exact one-sided binomial bounds: at least 0.5, and below 1.

        Returns:
            A `Decision`, whose `outcome` is "pass", "fail" or "inconclusive".
        """
        if not had_corpus(self):
            raise InputError(
                "This report has no verdicts to decide on, because it was made without a corpus. "
                "Score the predictions against one, with memorized_rate among the metrics."
            )
        return decide(Counts.of(self.documents), self.notes, max_rate, confidence)

    @property
    def longest_copy(self) -> tuple[ScoredDocument, CopiedSpan] | None:
        """The longest copied span, with the prediction that it stands in."""
        found = [(doc, span) for doc in self.documents if (span := doc.longest_span)]
        return max(found, key=lambda pair: pair[1].word_count, default=None)

    @property
    def most_copied(self) -> list[Source]:
        """The corpus documents that memorized predictions copy from, the most copied first."""
        copied = [source for source in self.sources.values() if source.prediction_count]
        return sorted(copied, key=lambda s: (-s.prediction_count, -s.copied_word_count, s.row))

    def to_pandas(self) -> "pd.DataFrame":
        """Make a table with a row for each prediction."""
        return document_frame(document_rows(self.documents, had_corpus(self)))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table of `to_pandas`. A text that would run as a formula gets a leading `'`."""
        write_csv(document_rows(self.documents, had_corpus(self)), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as versioned JSON, gzipped if the name ends in `.gz`."""
        from genx_metric.results.storage import write_report

        write_report(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Open a saved report. It needs no corpus and no encoder."""
        from genx_metric.results.storage import read_report

        return read_report(path)

    def to_html(
        self,
        path: str | os.PathLike[str],
        *,
        redact: bool = False,
        max_rate: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> None:
        """Write the explorer as one file that works offline.

        Args:
            path: Of the file.
            redact: Keep scores, charts and plain ids, and no text of the corpus or the predictions.
            max_rate, confidence: For the decision at the top of the page, as in `decide`. Without
                a limit, the page gives a one-sided bound of the rate.
        """
        reports = {"predictions": self}
        write_page(reports, path, redact=redact, max_rate=max_rate, confidence=confidence)

    def widget(
        self,
        *,
        redact: bool = False,
        max_rate: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> "AnyWidget":
        """Make the explorer for a notebook. The options are those of `to_html`."""
        reports = {"predictions": self}
        return page_widget(reports, redact=redact, max_rate=max_rate, confidence=confidence)

    @classmethod
    def from_dataframes(
        cls,
        train_text: "pd.DataFrame",
        train_embedding: "ArrayLike",
        test_text: "pd.DataFrame",
        test_embedding: "ArrayLike",
        text_column: str = "text",
        document_column: str = "document",
        **options: "Unpack[AnalysisOptions]",
    ) -> "Report":
        """Score the GenX paper's four inputs.

        Args:
            train_text, test_text: Tables with a row for each sentence.
            train_embedding, test_embedding: Matrices with the same rows.
            text_column, document_column: The tables' columns of sentences and of document ids.
            **options: As for `analyze`.

        Returns:
            The report on the test sentences' documents.
        """
        from genx_metric.api.analysis import analyze_dataframes

        train, test = (train_text, train_embedding), (test_text, test_embedding)
        return analyze_dataframes(train, test, (text_column, document_column), options)


def had_corpus(report: Report) -> bool:
    """Whether the predictions were compared with a corpus, and not only with references."""
    return "min_span" in report.options


def patterns_of(report: Report) -> SecretPatterns:
    """The `secret_patterns` that a report was made with. Show it only within `masking` of them."""
    return checked_patterns(report.options.get("secret_patterns"))


def differing_settings(reports: Iterable[Report]) -> list[str]:
    """The parts of the signature that some reports have, with different values."""
    parts = {part for report in reports for part in report.signature.split("|")}
    names = Counter(part.partition(":")[0] for part in parts)
    return sorted(part for part in parts if names[part.partition(":")[0]] > 1)


def with_overview(report: Report, overview: Overview) -> Report:
    """Make a report the evidence of another result, whose finding then tops its page."""
    with masking(patterns_of(report)):
        kept = overview.for_page()
    return replace(report, signature=overview.signature, notes=overview.notes, overview=kept)


def write_page(
    reports: Mapping[str, Report], path: str | os.PathLike[str], **options: "Unpack[PageOptions]"
) -> None:
    """Write the explorer as a file. Results reach the higher layer `render` only from here."""
    from genx_metric.render import write_html

    write_html(reports, path, **options)


def page_widget(reports: Mapping[str, Report], **options: "Unpack[PageOptions]") -> "AnyWidget":
    """Make the explorer for a notebook."""
    from genx_metric.render import make_widget

    return make_widget(reports, **options)


def report_data(report: Report) -> dict[str, object]:
    """Give a report's own keys of the JSON. They quote no prediction and no source."""
    baseline = report.baseline
    return {
        "scores": report.scores,
        "counts": report_counts(report),
        "intervals": report.intervals,
        "baseline": baseline
        and {
            "origin": baseline.origin,
            "count": len(baseline.memorized),
            "scores": baseline.scores,
            "cutoffs": dict(baseline.cutoffs),
        },
        "decision": None,
    }


def report_counts(report: Report) -> dict[str, int]:
    """Count a report's predictions. Without a corpus, no count speaks of verdicts."""
    counts = asdict(Counts.of(report.documents))
    return counts if had_corpus(report) else {n: counts[n] for n in ("predictions", "empty")}


def _overview(report: Report) -> Overview:
    found = Overview(
        "Memorization",
        report.summary,
        _score_tiles(report),
        _source_tables(report),
        remarks=_baseline_remarks(report.baseline),
    )
    if not had_corpus(report):
        return replace(found, unchecked=(_NO_CORPUS,))
    return replace(found, method=_METHOD, unchecked=(_NO_TRANSLATIONS,))


def _findings(report: Report) -> Iterator[str]:
    """The memorized rate, and whatever would make it mislead if it stood alone."""
    counts, baseline = Counts.of(report.documents), report.baseline
    low, high = map(percent, report.intervals["memorized_rate"])
    finding = (
        f"{percent(counts.memorized / counts.judged)}% of generations are memorized "
        f"({counts.memorized:,} of {counts.judged:,}; 95% interval {low} to {high})"
    )
    if baseline:
        rate = percent(baseline.scores["memorized_rate"])
        finding += (
            f", against {rate}% of human text"
            if baseline.origin == "given"
            else f". In a sample of the corpus, {rate}% of documents repeat others"
        )
    yield f"{finding}."
    if counts.with_secrets:
        verb = "generation recites" if counts.with_secrets == 1 else "generations recite"
        yield f"{counts.with_secrets:,} {verb} {_kinds_of_secret(report)}."
    if counts.left_out:
        yield (
            f"{counts.left_out:,} of the {counts.predictions:,} generations "
            f"{_are(counts.left_out)} {counts.why_left_out}, and not counted."
        )
    if counts.distinct < _FEW_DISTINCT * counts.judged:
        yield f"Only {counts.distinct:,} of the {counts.judged:,} {_are(counts.distinct)} distinct."


def _kinds_of_secret(report: Report) -> str:
    kinds = Counter(secret.kind for document in report.documents for secret in document.secrets)
    *others, last = [secret_name(kind) for kind, _ in kinds.most_common()]
    return f"{', '.join(others)} or {last}" if others else last


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _score_tiles(report: Report) -> tuple[Tile, ...]:
    """A tile for each score, led by the one that the summary gives."""
    baselines = {}
    if baseline := report.baseline:
        baselines = {n: (_BASELINE_LABELS[baseline.origin], v) for n, v in baseline.scores.items()}
    scores = {n: score_of(n) for n in sorted(report.scores, key=lambda n: n != "memorized_rate")}
    return tuple(
        Tile(
            score.label,
            report.scores[name],
            score.kind,
            meaning=score.meaning,
            score=name,
            interval=report.intervals.get(name),
            baseline=baselines.get(name),
        )
        for name, score in scores.items()
        if is_telling(name, report.scores)
    )


def _baseline_remarks(baseline: Baseline | None) -> tuple[str, ...]:
    if baseline is None:
        return ()
    label, size = _BASELINE_LABELS[baseline.origin], counted(len(baseline.memorized), "document")
    given = baseline.origin == "given"
    origin = "as given" if given else "of the corpus, each scored against the rest"
    return (f"{label}: the baseline, {size} {origin}",)


def _source_tables(report: Report) -> tuple[Table, ...]:
    columns = (
        Column("Id", "id"),
        Column("Copied by", "count"),
        Column("Words taken", "count"),
        Column("Duplicates in the corpus", "name"),
    )
    rows = tuple(
        (source.id, source.prediction_count, source.copied_word_count, _duplicates(source))
        for source in report.most_copied
    )
    return (Table("Most copied corpus documents", columns, rows),) if rows else ()


def _duplicates(source: Source) -> str:
    shown = [masked_id(name) for name in source.duplicate_ids[:3]]
    ids = listed(shown, total=source.duplicate_count or len(source.duplicate_ids))
    return f"{source.duplicate_count or 0:,}" + (f": {ids}" if shown else "")
