"""Reports and comparisons as a person reads them in a terminal."""

from collections.abc import Sequence
from textwrap import shorten

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from genx_metric.api.comparison import Comparison, Estimate
from genx_metric.cli.alignment import LEGEND, aligned_lines
from genx_metric.cli.terminal import counted, heading, number, printable, table
from genx_metric.results.documents import ScoredDocument
from genx_metric.results.report import Report
from genx_metric.results.scores import MEANINGS

_SENTENCES_SHOWN = 2


def show_scores(console: Console, report: Report) -> None:
    """The main finding, and each score with its meaning."""
    if report.summary:
        console.print(Text(report.summary, "bold"))
        console.print()
    human = report.baseline.scores if report.baseline else {}
    headings = ["score", "value", *(["human"] if human else []), "meaning"]
    rows = [
        [
            name,
            Text(number(value), "bold"),
            *([number(human[name]) if name in human else ""] if human else []),
            MEANINGS[name],
        ]
        for name, value in report.scores.items()
    ]
    console.print(table(headings, rows, numeric=range(1, len(headings) - 1)))
    if report.baseline:
        size = counted(len(report.baseline.memorized), "document")
        given = report.baseline.origin == "given"
        origin = "of the baseline" if given else "of the corpus, each scored against the rest"
        console.print(Text(f"human: {size} {origin}", "dim"))


def most_copied(report: Report, count: int) -> list[ScoredDocument]:
    """Memorized predictions first, and then those nearest to the corpus."""
    scored = [document for document in report.documents if document.distinctiveness is not None]
    return sorted(scored, key=lambda d: (not d.memorized, d.distinctiveness, -len(d.text)))[:count]


def show_documents(console: Console, title: str, documents: Sequence[ScoredDocument]) -> None:
    """Predictions with their verdicts, and their closest sentences aligned with the sources."""
    if not documents:
        return
    heading(console, title)
    console.print(Text(LEGEND, "dim"))
    for document in documents:
        scores = (
            f"  distinctiveness {number(document.distinctiveness)}, "
            f"diversity {number(document.diversity)}"
        )
        verdict = "Memorized" if document.memorized else "Not memorized"
        console.print()
        console.print(Text.assemble((f"Prediction {printable(document.id)}", "bold"), scores))
        console.print(f"{verdict}. {document.reason}")
        _show_evidence(console, document)


def _show_evidence(console: Console, document: ScoredDocument) -> None:
    scored = [sentence for sentence in document.sentences if sentence.neighbors]
    closest = sorted(scored, key=lambda s: (s.distance, -len(s.text)))[:_SENTENCES_SHOWN]
    for sentence in sorted(closest, key=lambda s: s.start):
        nearest = next(
            (n for n in sentence.neighbors if n.source_row == sentence.source_row),
            sentence.neighbors[0],
        )
        about = f"  {sentence.verdict}, distance {number(sentence.distance)}, corpus document "
        console.print(Text(about + printable(sentence.source_id), "cyan"))
        for line in aligned_lines(nearest.alignment, console.width):
            console.print(line, no_wrap=True, overflow="ellipsis")
    span = document.longest_span
    if span and not any(sentence.verdict == "verbatim" for sentence in closest):
        about = f"  {span.word_count} words in a row from corpus document {span.document_ids[0]}"
        console.print(Text(printable(about), "cyan"))
        console.print(Padding.indent(printable(shorten(span.text[:1000], 300)), 2))


def show_sources(console: Console, report: Report, count: int) -> None:
    """The corpus documents that are copied most."""
    if sources := report.most_copied[:count]:
        heading(console, "Most copied corpus documents")
        rows = [(s.id, s.prediction_count, s.copied_word_count, s.duplicate_count) for s in sources]
        headings = ["id", "copied by", "words taken", "duplicates in the corpus"]
        console.print(table(headings, rows, numeric=(1, 2, 3)))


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
                    number(estimate.value),
                    "" if estimate.low is None else interval,
                    _significance(estimate),
                ]
            )
    headings = ["score", "model", "value", "95% interval", "p against the first"]
    console.print(table(headings, rows, numeric=(2,)))


def _significance(estimate: Estimate) -> str:
    if estimate.p_value is None:
        return ""
    value = "<0.001" if estimate.p_value < 0.001 else number(estimate.p_value)
    return f"{value}, paired" if estimate.paired else value


def show_signature(console: Console, signature: str) -> None:
    """What to quote beside the scores."""
    console.print()
    console.print(Text(printable(signature), "dim"), soft_wrap=True)
