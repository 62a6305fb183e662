"""Everything found for one set of predictions."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

from genx_metric.errors import InputError
from genx_metric.results.decision import DEFAULT_CONFIDENCE, Decision, decide
from genx_metric.results.documents import Baseline, CopiedSpan, ScoredDocument, Source
from genx_metric.results.overview import Overview
from genx_metric.results.scores import COPY_SCORES, DOCUMENT_MEANS, document_intervals
from genx_metric.results.summary import Counts, summarize
from genx_metric.results.tables import document_frame, document_rows, write_csv

if TYPE_CHECKING:
    import pandas as pd
    from anywidget import AnyWidget
    from numpy.typing import ArrayLike

    from genx_metric.config.options import AnalysisOptions


@dataclass(frozen=True)
class Report:
    """The scores of a set of predictions, and the evidence behind them.

    A report quotes the corpus, so share it only with those who may read the corpus.
    """

    scores: dict[str, float]
    """The flat dictionary that `compute` returns. An undefined score is NaN."""
    signature: str
    """The version, encoder, settings and corpus. Scores compare only where this is the same."""
    documents: tuple[ScoredDocument, ...] = field(repr=False)
    options: Mapping[str, str | int | float | bool] = field(repr=False)
    """The scoring options, such as `k`, `min_span` and `partial`."""
    sources: Mapping[int, Source] = field(default_factory=dict, repr=False)
    """By row: each sentence's and span's source, and those of further neighbours if they fit."""
    novelty: Mapping[int, float] = field(default_factory=dict, repr=False)
    """For n from 1 to 10, the share of word n-grams absent from the corpus, if there are any."""
    baseline: Baseline | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What a reader should know before trusting the scores. Most were also warnings."""
    overview: Overview | None = field(default=None, repr=False)
    """For a report within another result, that result's finding. There may then be no documents."""

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Seeded 95% intervals of the scores of copying that are means over documents."""
        means = (name for name in DOCUMENT_MEANS if name in COPY_SCORES and name in self.scores)
        return document_intervals({name: self.values(name) for name in means})

    def values(self, score: str) -> list[float | None]:
        """Each document's own value of a score, None where it has none."""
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
        interval = self.intervals["memorized_rate"]
        return summarize(Counts.of(self.documents), interval, self.baseline, self.notes)

    def decide(self, max_rate: float = 0.01, confidence: float = DEFAULT_CONFIDENCE) -> Decision:
        """Test whether these predictions show that the model's memorized rate is within a limit.

        Empty predictions are no evidence, and identical ones count once towards a pass.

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
        """A table with a row for each prediction."""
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
            redact: Keep scores, charts and ids, and no text of the corpus or the predictions.
            max_rate, confidence: For the decision at the top of the page, as in `decide`. Without
                a limit, the page gives a one-sided bound of the rate.
        """
        from genx_metric.render import write_html

        reports = {"predictions": self}
        write_html(reports, path, redact=redact, max_rate=max_rate, confidence=confidence)

    def widget(
        self,
        *,
        redact: bool = False,
        max_rate: float | None = None,
        confidence: float = DEFAULT_CONFIDENCE,
    ) -> "AnyWidget":
        """The explorer, for a notebook. The options are those of `to_html`."""
        from genx_metric.render import make_widget

        reports = {"predictions": self}
        return make_widget(reports, redact=redact, max_rate=max_rate, confidence=confidence)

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


def differing_settings(reports: Iterable[Report]) -> list[str]:
    """The parts of the signature that some reports have, with different values."""
    parts = {part for report in reports for part in report.signature.split("|")}
    names = Counter(part.partition(":")[0] for part in parts)
    return sorted(part for part in parts if names[part.partition(":")[0]] > 1)
