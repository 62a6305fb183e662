"""The `Trainer` callback that generates and scores at each evaluation."""

import os
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Unpack

from transformers import TrainerState as State, TrainingArguments as Arguments
from transformers.trainer_callback import CallbackHandler, TrainerCallback

from genx_metric.api.batch import read_batch
from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.types import BaselineOptions, Texts
from genx_metric.errors import InputError, StorageError, warn
from genx_metric.inputs import read_documents
from genx_metric.integrations.trainer import ranks
from genx_metric.integrations.trainer.generation import Sampler, Tokenizer, find_tokenizer
from genx_metric.integrations.trainer.isolation import calling, harmless_warnings, own_randomness
from genx_metric.results.report import Report

Logs = dict[str, float]

_GENERATION_SETTINGS = ("max_new_tokens", "do_sample", "temperature", "top_k", "top_p", "num_beams")
_EVALUATION_MARK = "_steps_per_second"
"""Trainer puts this in every evaluation's metrics, after the prefix that they all have."""


class GenxCallback(TrainerCallback):
    """Adds `eval_distinctiveness` and the other scores to each evaluation of a `Trainer`.

    Only what the model adds to a prompt is scored. Training goes exactly as it would without it.

    Args:
        corpus: The training texts, a saved index's path or an `Index`.
        prompts: The texts to continue. An empty one lets the model start by itself.
        references: One gold continuation or several for each prompt, for BLEU, ROUGE and METEOR.
        tokenizer: By default the Trainer's `processing_class`.
        generate_kwargs: For `model.generate`. By default it samples up to 64 new tokens.
        batch_size: How many prompts are continued at once.
        seed: The same at every evaluation, so that only the model changes the texts.
        report_dir: A folder for each evaluation's report, as JSON and as a page.
        prefix: Put before the scores' and reports' names, to tell two callbacks apart.
        **options: `baseline`, `encoder`, `metrics` and the other options of `analyze`.

    Attributes:
        report: The last evaluation's `Report`, in the first process.
    """

    def __init__(
        self,
        *,
        corpus: Texts | Index | None = None,
        prompts: Texts,
        references: Texts | None = None,
        tokenizer: Tokenizer | None = None,
        generate_kwargs: Mapping[str, object] | None = None,
        batch_size: int = 8,
        seed: int = 0,
        report_dir: str | os.PathLike[str] | None = None,
        prefix: str = "",
        **options: Unpack[BaselineOptions],
    ) -> None:
        self.report: Report | None = None
        if misplaced := [name for name in options if name in _GENERATION_SETTINGS]:
            raise InputError(
                f"`{misplaced[0]}` is a setting of `generate`. Write "
                f"generate_kwargs={{{misplaced[0]!r}: {options.get(misplaced[0])!r}}}."
            )
        self._pipeline = Pipeline({"corpus": corpus, **options})
        self._pipeline.require_corpus()
        self._prompts = [document.text for document in read_documents(prompts, role="prompts")]
        if not self._prompts:
            raise InputError("There are no prompts. Pass a list with one text or more.")
        chosen = self._pipeline.options
        self._references = read_batch(self._prompts, references, None, chosen).references
        self._tokenizer = tokenizer
        self._settings = dict(generate_kwargs or {})
        self._batch_size = _whole_number("batch_size", batch_size, least=1)
        self._seed = _whole_number("seed", seed, least=0)
        self._report_dir = None if report_dir is None else Path(report_dir).expanduser()
        self._prefix = prefix
        self._training = self._evaluating = False
        self._scored_step: int | None = None
        self._scores: dict[str, float] = {}
        self._logged: dict[str, float] | None = None

    def on_train_begin(self, args: Arguments, *_: object, **parts: object) -> None:
        """Build the index and try the settings now, so that a fault shows before training."""
        self._training, self._evaluating, self._scored_step = True, False, None
        with harmless_warnings(), own_randomness(args.device):
            if args.eval_strategy == "no":
                warn(
                    'GenxCallback scores at each evaluation, and `eval_strategy` is "no". Set it '
                    'to "epoch" or "steps", or call trainer.evaluate().'
                )
            self._sampler(parts).rehearse()
            ranks.from_first(self._pipeline.prepare)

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

    def _named_scores(
        self,
        args: Arguments,
        state: State,
        metrics: Mapping[str, object],
        parts: Mapping[str, object],
    ) -> dict[str, float]:
        stage, step = _stage(metrics) or "eval", state.global_step
        with harmless_warnings(), own_randomness(args.device):
            # Several evaluation sets are evaluated one by one, with the same model.
            if not (self._training and step == self._scored_step):
                texts = self._sampler(parts).sample(share=_holds_whole_model(args, parts["model"]))
                name = f"step-{step}" if self._training else f"{stage}-after-step-{step}"
                self._scores = ranks.from_first(lambda: self._score(texts, name))
                self._scored_step = step
            named = {f"{stage}_{self._prefix}{key}": value for key, value in self._scores.items()}
            if taken := [key for key in named if key in metrics]:
                warn(
                    f"The evaluation already has {', '.join(taken)}, so GenxCallback's are left "
                    'out. Give it a prefix, such as prefix="genx_".'
                )
        return {key: value for key, value in named.items() if key not in taken}

    def _sampler(self, parts: Mapping[str, object]) -> Sampler:
        tokenizer = find_tokenizer(self._tokenizer, parts.get("processing_class"))
        return Sampler(
            parts["model"], tokenizer, self._prompts, self._settings, self._batch_size, self._seed
        )

    def _score(self, texts: list[str], name: str) -> dict[str, float]:
        each = len(texts) // len(self._prompts)  # `num_return_sequences`
        prompts = [prompt for prompt in self._prompts for _ in range(each)]
        references = self._references and [row for row in self._references for _ in range(each)]
        # Given the continuation alone, the pipeline would take its start for an echo if it repeats
        # the prompt. The space, which it takes off too, keeps the two from forming one word.
        whole = [f"{p} {text}" if p else text for p, text in zip(prompts, texts, strict=True)]
        self.report = self._pipeline.run(whole, references, prompts)
        if self._report_dir is not None:
            try:
                self.report.save(self._report_dir / f"{self._prefix}{name}.json")
                self.report.to_html(self._report_dir / f"{self._prefix}{name}.html")
            except StorageError as error:
                warn(f"Training goes on without this report. {error}")
        return dict(self.report.scores)


def _stage(metrics: Mapping[str, object]) -> str | None:
    """An evaluation's `metric_key_prefix`, such as "eval" or "eval_wiki"."""
    marked = (key for key in metrics if key.endswith(_EVALUATION_MARK))
    return next((key.removesuffix(_EVALUATION_MARK) for key in marked), None)


def _holds_whole_model(args: Arguments, model: object) -> bool:
    """Processes that each hold a part of the model must all run the same batches."""
    split = (getattr(args, name, None) for name in ("fsdp", "deepspeed", "parallelism_config"))
    return not any(split) and not getattr(model, "tp_size", None)


def _whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` is {value!r}. It must be a whole number of {least} or more.")
    return int(value)
