"""Reports and comparisons as a person reads them in a terminal."""

from collections.abc import Mapping

from rich.console import Console
from rich.text import Text

from genx_metric.api.comparison import Comparison, Estimate
from genx_metric.cli.terminal import counted, heading, listed, number, printable, score_text, table
from genx_metric.results.documents import Source
from genx_metric.results.masking import masked_id
from genx_metric.results.report import Report
from genx_metric.results.scores import MEANINGS


def show_scores(console: Console, report: Report) -> None:
    """The main finding, and each score with its meaning."""
    if report.summary:
        console.print(Text(report.summary, "bold"))
        console.print()
    baseline = report.baseline.scores if report.baseline else {}
    given = report.baseline is not None and report.baseline.origin == "given"
    label = "human" if given else "corpus"
    headings = ["score", "value", *([label] if baseline else []), "meaning"]
    rows = [
        [
            name,
            Text(score_text(name, value), "bold"),
            *([score_text(name, baseline[name]) if name in baseline else ""] if baseline else []),
            MEANINGS[name],
        ]
        for name, value in report.scores.items()
    ]
    console.print(table(headings, rows, numeric=range(1, len(headings) - 1)))
    if report.baseline:
        size = counted(len(report.baseline.memorized), "document")
        origin = "as given" if given else "of the corpus, each scored against the rest"
        console.print(Text(f"{label}: the baseline, {size} {origin}", "dim"))


def show_sources(console: Console, report: Report, count: int) -> None:
    """The corpus documents that are copied most."""
    if sources := report.most_copied[:count]:
        heading(console, "Most copied corpus documents")
        rows = [
            (masked_id(s.id), s.prediction_count, s.copied_word_count, _duplicates(s))
            for s in sources
        ]
        headings = ["id", "copied by", "words taken", "duplicates in the corpus"]
        console.print(table(headings, rows, numeric=(1, 2)))


def _duplicates(source: Source) -> str:
    ids = listed([masked_id(name) for name in source.duplicate_ids], total=source.duplicate_count)
    return f"{source.duplicate_count or 0:,}" + (f": {ids}" if source.duplicate_ids else "")


def show_comparison(console: Console, comparison: Comparison) -> None:
    """A block of rows for each score, with a row a model."""
    rows = []
    for score in dict.fromkeys(estimate.score for estimate in comparison.estimates):
        estimates = [estimate for estimate in comparison.estimates if estimate.score == score]
        for position, estimate in enumerate(estimates):
            interval = f"{number(estimate.low)} to {number(estimate.high)}"
            rows.append(
                [
                    Text("" if position else score, "bold"),
                    estimate.model,
                    score_text(score, estimate.value),
                    "" if estimate.low is None else interval,
                    _significance(estimate),
                ]
            )
    headings = ["score", "model", "value", "95% interval", "p against the first"]
    console.print(table(headings, rows, numeric=(2,)))
    show_summaries(console, comparison.reports)


def show_summaries(console: Console, reports: Mapping[str, Report]) -> None:
    """The main finding of each named report."""
    for name, report in reports.items():
        if report.summary:
            console.print()
            console.print(printable(f"{name}: {report.summary}"))


def _significance(estimate: Estimate) -> str:
    if estimate.p_value is None:
        return ""
    value = "<0.001" if estimate.p_value < 0.001 else number(estimate.p_value)
    return f"{value}, paired" if estimate.paired else value


def show_signature(console: Console, signature: str) -> None:
    """What to quote beside the scores."""
    console.print()
    console.print(Text(printable(signature), "dim"), soft_wrap=True)
