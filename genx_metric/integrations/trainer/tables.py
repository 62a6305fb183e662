"""A table of the most copied generations, for Weights & Biases and TensorBoard."""

from collections.abc import Sequence
from html import escape
from typing import Any

from transformers.integrations import TensorBoardCallback, WandbCallback

from genx_metric.errors import warn
from genx_metric.results.documents import ScoredDocument
from genx_metric.results.masking import Masker, masked_id
from genx_metric.results.report import Report

COLUMNS = ("copy_score", "copied_fraction", "kind", "prompt", "generation", "source_id", "source")
_CELL_CHARS = 1000

Cell = str | float


def most_copied(report: Report, count: int) -> list[list[Cell]]:
    """A row for each of the generations with the most evidence of copying. Secrets are masked."""
    judged = [document for document in report.documents if document.copy_score is not None]
    judged.sort(key=lambda found: (found.copy_score, found.copied_fraction), reverse=True)
    return [_row(document, report) for document in judged[:count]]


def table_loggers(handler: Any) -> list[Any]:
    """The Trainer's loggers that can show a table. It warns if there is none."""
    found = [
        each for each in handler.callbacks if isinstance(each, TensorBoardCallback | WandbCallback)
    ]
    if not found:
        warn('`log_table` needs a logger. Add "wandb" or "tensorboard" to `report_to`.')
    return found


def log_table(logger: Any, name: str, rows: list[list[Cell]], step: int) -> None:
    """Send the rows to one logger, which has logged the evaluation's metrics and so is set up."""
    if isinstance(logger, WandbCallback):
        import wandb

        if wandb.run is not None:
            table = wandb.Table(columns=list(COLUMNS), data=rows)
            wandb.run.log({name: table, "train/global_step": step})
    elif logger.tb_writer is not None:
        lines = [_html_row("th", COLUMNS), *(_html_row("td", row) for row in rows)]
        logger.tb_writer.add_text(name, f"<table>{''.join(lines)}</table>", step)
        logger.tb_writer.flush()


def _row(document: ScoredDocument, report: Report) -> list[Cell]:
    masker = Masker(document, report.sources)
    # A memorized generation has a source. Another may still share a run of words with one.
    rows = document.source_rows[:1] or report.sources
    spans = [span for span in document.spans if span.source_row in rows]
    span = max(spans, key=lambda span: span.word_count, default=None)
    row = span.source_row if span else next(iter(document.source_rows), None)
    source = None if row is None else report.sources.get(row)
    passage = masker.text(source.text)[span.source_start if span else 0 :] if source else ""
    return [
        round(document.copy_score or 0.0, 3),
        round(document.copied_fraction or 0.0, 3),
        document.kind or "",
        masker.text(document.prompt or "")[-_CELL_CHARS:],
        masker.prediction[:_CELL_CHARS],
        masked_id(source.id) if source else "",
        passage[:_CELL_CHARS],
    ]


def _html_row(tag: str, cells: Sequence[Cell]) -> str:
    # TensorBoard reads Markdown, but not inside a block of HTML.
    texts = ("<br>".join(escape(str(cell)).splitlines()) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"
