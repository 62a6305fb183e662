"""The `Trainer` callback, which adds scores, reports and a table to each evaluation."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from html import escape
from operator import is_not
from typing import Any, Unpack

from transformers import Trainer, TrainerState as State, TrainingArguments as Arguments
from transformers.integrations import TensorBoardCallback, WandbCallback
from transformers.trainer_callback import CallbackHandler, TrainerCallback

from genx_metric._utils.locations import locate
from genx_metric._utils.notes import Note, note, warning_mode, warning_once
from genx_metric.api.index import Index
from genx_metric.api.types import BaselineOptions, Texts
from genx_metric.errors import InputError, StorageError
from genx_metric.extraction.models import own_randomness
from genx_metric.extraction.settings import whole_number
from genx_metric.extraction.tokenization import Tokenizer
from genx_metric.integrations.trainer.environment import calling
from genx_metric.integrations.trainer.scoring import CallbackSettings, Scorer
from genx_metric.results.documents import ScoredDocument
from genx_metric.results.masking import Masker
from genx_metric.results.report import Report, patterns_of
from genx_metric.text.excerpts import head, tail
from genx_metric.text.secret_patterns import masking

Logs = dict[str, float]

_GENERATION_SETTINGS = (
    "max_new_tokens",
    "do_sample",
    "temperature",
    "top_k",
    "top_p",
    "num_beams",
    "stop_strings",
)
_EVALUATION_MARK = "_steps_per_second"
"""Trainer puts this in every evaluation's metrics, after the prefix that they all have."""

TABLE_COLUMNS = (
    "copy_score",
    "copied_fraction",
    "kind",
    "prompt",
    "generation",
    "source_id",
    "source",
)
_CELL_CHARS = 1000
"""Texts in the logged table are cut at this length."""

Cell = str | float


class GenxCallback(TrainerCallback):
    """Adds `eval_distinctiveness` and the other scores to each evaluation of a `Trainer`.

    Only what the model adds to a prompt is scored. Training goes exactly as it would without it.
    Each warning is given once, and every report keeps all of its notes.

    Args:
        corpus: The training texts, a saved index's path or an `Index`. By default the Trainer's
            training set, which may be tokenized or packed.
        prompts: Texts to continue, or chats to answer. An empty text lets the model start by
            itself. A number draws that many from the evaluation set, by default 64.
        references: One gold continuation or several for each prompt, for BLEU, ROUGE and METEOR.
        tokenizer: By default the Trainer's `processing_class`.
        generate_kwargs: For `model.generate`. By default it samples up to 64 new tokens.
        batch_size: How many prompts are continued at once.
        seed: The same at every evaluation, so that only the model changes the texts.
        report_dir: A folder for each evaluation's report, as JSON and as a page.
        prefix: Put before the scores' and reports' names, to tell two callbacks apart.
        extract: How many training examples to try to extract, for `eval_extraction_rate`. As many
            unseen ones give `eval_membership_auc`.
        holdout: Those unseen examples. By default the Trainer's evaluation set.
        template_date: The day for a chat template that writes the date, such as "2025-03-31".
            By default the day on which the callback is made.
        log_table: How many of the most copied generations to log to W&B or TensorBoard. The
            table quotes the corpus.
        **options: `baseline`, `encoder`, `metrics` and the other options of `analyze`.

    Attributes:
        report: The last evaluation's `Report`, in the first process.

    >>> callback = GenxCallback(extract=64)  # for Trainer(..., callbacks=[callback])
    """

    def __init__(
        self,
        *,
        corpus: Texts | Index | None = None,
        prompts: Texts | int | None = None,
        references: Texts | None = None,
        tokenizer: Tokenizer | None = None,
        generate_kwargs: Mapping[str, object] | None = None,
        batch_size: int = 8,
        seed: int = 0,
        report_dir: str | os.PathLike[str] | None = None,
        prefix: str = "",
        extract: int | None = None,
        log_table: int = 0,
        holdout: Texts | None = None,
        template_date: date | str | None = None,
        **options: Unpack[BaselineOptions],
    ) -> None:
        self.report: Report | None = None
        if misplaced := [name for name in options if name in _GENERATION_SETTINGS]:
            raise InputError(
                f"`{misplaced[0]}` is a setting of `generate`. Write "
                f"generate_kwargs={{{misplaced[0]!r}: {options.get(misplaced[0])!r}}}."
            )
        numbers = {"batch_size": batch_size, "seed": seed, "extract": extract or 0}
        settings = dict(generate_kwargs or {})
        self._settings = CallbackSettings.of(
            corpus,
            prompts,
            references,
            options,
            settings,
            holdout=holdout,
            template_date=template_date,
            **numbers,
        )
        self._warned: set[str] = set()
        self._tokenizer = tokenizer
        self._table_rows = whole_number("log_table", log_table, least=0)
        self._scorer: Scorer | None = None
        self._sources: tuple[object, ...] = ()
        self._report_dir = None if report_dir is None else locate(report_dir).expanduser()
        self._prefix = prefix
        self._training = self._evaluating = False
        self._scored_step: int | None = None
        self._table_is_due = False
        self._scores: dict[str, float] = {}
        self._logged: dict[str, float] | None = None

    def on_train_begin(self, args: Arguments, *_: object, **parts: object) -> None:
        """Build the index and try the settings now, so that a fault shows before training."""
        self._training, self._evaluating, self._scored_step = True, False, None
        self._warned.clear()
        with self._unobtrusive(args):
            if args.eval_strategy == "no":
                finding = 'GenxCallback scores at each evaluation, and `eval_strategy` is "no".'
                advice = 'Set it to "epoch" or "steps", or call trainer.evaluate().'
                note(Note(finding, kind="run", advice=advice))
            if self._table_rows:
                _table_loggers(calling(CallbackHandler))
            scorer, model, _trainer = self._parts(parts)
            scorer.prepare(model)

    def on_train_end(self, args: Arguments, *_: object, **parts: object) -> None:
        """From here on a step no longer names one model: the best one may have been loaded."""
        self._training = False

    def on_prediction_step(self, args: Arguments, *_: object, **parts: object) -> None:
        """Go to the head of the callbacks, because loggers read the metrics in their turn."""
        if not self._evaluating and (handler := calling(CallbackHandler)):
            # The callbacks after this one keep their places, so the loop over them is not upset.
            handler.callbacks.sort(key=lambda callback: callback is not self)
        self._evaluating = True

    def on_predict(self, args: Arguments, *_: object, **parts: object) -> None:
        """`predict` takes prediction steps too, but is no evaluation."""
        self._evaluating = False

    def on_log(
        self, args: Arguments, state: State, control: object, logs: Logs, **parts: object
    ) -> None:
        """Add the scores to an evaluation's metrics, which are logged before `on_evaluate`."""
        if self._evaluating and _stage(logs):
            self._logged = self._named_scores(args, state, logs, parts)
            logs.update(self._logged)
            state.log_history[-1].update(self._logged)

    def on_evaluate(
        self, args: Arguments, state: State, control: object, metrics: Logs, **parts: object
    ) -> None:
        """Add the scores again, for Trainers that log a copy of the metrics or none."""
        logged, self._logged, self._evaluating = self._logged, None, False
        metrics.update(
            self._named_scores(args, state, metrics, parts) if logged is None else logged
        )
        # Only now have the loggers had their turn, in which they may set themselves up.
        if self._table_is_due and self.report is not None:
            self._table_is_due = False
            rows = most_copied(self.report, self._table_rows)
            with self._unobtrusive(args):
                for logger in _table_loggers(calling(CallbackHandler)):
                    name = f"eval/{self._prefix}most_copied"
                    _log_table(logger, name, rows, state.global_step)

    @contextmanager
    def _unobtrusive(self, args: Arguments) -> Iterator[None]:
        """Keep the block from stopping training, changing its random numbers or filling its log."""
        with warning_mode("never_raise"), warning_once(self._warned), own_randomness(args.device):
            yield

    def _named_scores(
        self,
        args: Arguments,
        state: State,
        metrics: Mapping[str, object],
        parts: Mapping[str, object],
    ) -> dict[str, float]:
        stage, step = _stage(metrics) or "eval", state.global_step
        with self._unobtrusive(args):
            # Several evaluation sets are evaluated one by one, with the same model.
            if not (self._training and step == self._scored_step):
                scorer, model, trainer = self._parts(parts)
                self._scores, self.report = scorer.measure(model, trainer)
                self._scored_step, self._table_is_due = step, self._table_rows > 0
                self._save(f"step-{step}" if self._training else f"{stage}-after-step-{step}")
            named = {f"{stage}_{self._prefix}{key}": value for key, value in self._scores.items()}
            if taken := [key for key in named if key in metrics]:
                names = ", ".join(taken)
                finding = f"The evaluation already has {names}, so GenxCallback's are left out."
                note(Note(finding, kind="run", advice='Give it a prefix, such as prefix="genx_".'))
        return {key: value for key, value in named.items() if key not in taken}

    def _parts(self, parts: Mapping[str, object]) -> tuple[Scorer, Any, Any]:
        """The scorer, the model and the Trainer."""
        trainer = calling(Trainer)
        # Callbacks are handed the bare model, whose weights are unusable once FSDP1 wraps it.
        model = getattr(trainer, "model", parts["model"])
        tokenizer = parts.get("processing_class") if self._tokenizer is None else self._tokenizer
        sets = getattr(trainer, "eval_dataset", None)
        # A callback that moves to another Trainer must not judge it by the first one's data.
        sources = tokenizer, getattr(trainer, "train_dataset", None), sets
        if self._scorer is None or any(map(is_not, sources, self._sources)):
            if self._scorer is not None:
                self._warned.clear()
            self._scorer, self._sources = Scorer(self._settings, trainer, model, tokenizer), sources
        if sets is None:  # It may have been passed to `evaluate`.
            sets = getattr(parts.get("eval_dataloader"), "dataset", None)
        self._scorer.draw_prompts(sets, model)
        return self._scorer, model, trainer

    def _save(self, name: str) -> None:
        if self._report_dir is not None and self.report is not None:
            try:
                self.report.save(self._report_dir / f"{self._prefix}{name}.json")
                self.report.to_html(self._report_dir / f"{self._prefix}{name}.html")
            except StorageError as error:
                note(Note(f"Training goes on without this report. {error}", kind="run"))


def _stage(metrics: Mapping[str, object]) -> str | None:
    """An evaluation's `metric_key_prefix`, such as "eval" or "eval_wiki"."""
    marked = (key for key in metrics if key.endswith(_EVALUATION_MARK))
    return next((key.removesuffix(_EVALUATION_MARK) for key in marked), None)


def most_copied(report: Report, count: int) -> list[list[Cell]]:
    """A row for each of the generations with the most evidence of copying. Secrets are masked."""
    judged = [document for document in report.documents if document.copy_score is not None]
    judged.sort(key=lambda found: (found.copy_score, found.copied_fraction), reverse=True)
    with masking(patterns_of(report)):
        return [_table_row(document, report) for document in judged[:count]]


def _table_loggers(handler: Any) -> list[Any]:
    """The Trainer's loggers that can show a table. It warns if there is none."""
    found = [
        each for each in handler.callbacks if isinstance(each, TensorBoardCallback | WandbCallback)
    ]
    if not found:
        advice = 'Add "wandb" or "tensorboard" to `report_to`.'
        note(Note("`log_table` needs a logger.", kind="run", advice=advice))
    return found


def _log_table(logger: Any, name: str, rows: list[list[Cell]], step: int) -> None:
    """Send the rows to one logger, which has logged the evaluation's metrics and so is set up."""
    if isinstance(logger, WandbCallback):
        import wandb

        if wandb.run is not None:
            table = wandb.Table(columns=list(TABLE_COLUMNS), data=rows)
            wandb.run.log({name: table, "train/global_step": step})
    elif logger.tb_writer is not None:
        lines = [_html_row("th", TABLE_COLUMNS), *(_html_row("td", row) for row in rows)]
        logger.tb_writer.add_text(name, f"<table>{''.join(lines)}</table>", step)
        logger.tb_writer.flush()


def _table_row(document: ScoredDocument, report: Report) -> list[Cell]:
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
        tail(masker.prompt, _CELL_CHARS),
        head(masker.prediction, _CELL_CHARS),
        masker.id(source.id) if source else "",
        head(passage, _CELL_CHARS),
    ]


def _html_row(tag: str, cells: Sequence[Cell]) -> str:
    # TensorBoard reads Markdown, but not inside a block of HTML.
    texts = ("<br>".join(escape(str(cell)).splitlines()) for cell in cells)
    return f"<tr>{''.join(f'<{tag}>{text}</{tag}>' for text in texts)}</tr>"
