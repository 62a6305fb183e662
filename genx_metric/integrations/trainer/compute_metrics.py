"""The `compute_metrics` function for a `Seq2SeqTrainer`."""

from collections.abc import Mapping, Sized
from typing import Any, Unpack

import numpy as np
import torch
from transformers import EvalPrediction, Trainer

from genx_metric._utils.notes import Note, collecting_notes, note, warning_mode, warning_once
from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.types import BaselineOptions, Texts
from genx_metric.errors import InputError
from genx_metric.extraction.models import is_causal, own_randomness
from genx_metric.extraction.tokenization import Tokenizer, decode, find_tokenizer
from genx_metric.inputs import read_documents
from genx_metric.integrations.trainer.environment import (
    calling,
    from_all,
    from_first,
    launched_first,
    world_size,
)
from genx_metric.results.report import Report

_INCLUDE_INPUTS = """Set include_for_metrics=["inputs"] in the Trainer's arguments."""


class ComputeMetrics:
    """Scores a Trainer's `EvalPrediction`. `report` is the last `Report`, in the first process."""

    def __init__(
        self, pipeline: Pipeline, tokenizer: Tokenizer | None, inputs: list[str] | None = None
    ) -> None:
        self.report: Report | None = None
        self._pipeline, self._tokenizer, self._given = pipeline, tokenizer, inputs
        self._texts: list[str] = []
        self._references: list[str] = []
        self._inputs: list[str] = []
        self._warned: set[str] = set()

    def __call__(self, evaluation: EvalPrediction, compute_result: bool = True) -> dict[str, float]:
        """The scores. Under `batch_eval_metrics`, batches are held until `compute_result`."""
        trainer = calling(Trainer)
        tokenizer = find_tokenizer(self._tokenizer, getattr(trainer, "processing_class", None))
        generated, labels = _token_rows(evaluation[0]), _token_rows(_labels(evaluation))
        if inputs := _input_rows(evaluation):
            generated = list(map(_without_input, generated, inputs))
        self._texts += decode(tokenizer, generated)
        self._references += decode(tokenizer, labels)
        self._inputs += decode(tokenizer, inputs)
        if not compute_result:
            return {}
        count = _row_count(trainer)
        texts, references = self._texts[:count], self._references[:count]
        seen = self._inputs[:count]
        self._texts, self._references, self._inputs = [], [], []
        given = seen if self._given is None else _in_order(self._given, len(texts), trainer)
        # Trainer gives every process all the predictions, and needs the scores in each.
        with (
            warning_mode("never_raise"),
            warning_once(self._warned),
            own_randomness(),
            collecting_notes(),
        ):
            if not seen and trainer is not None and is_causal(trainer.model):
                finding = (
                    "A causal model's output starts with its input, which was scored too and can "
                    "hide a copy."
                )
                note(Note(finding, kind="caveat", advice=_INCLUDE_INPUTS))
            return from_first(lambda: self._score(texts, references, given))

    def _score(
        self, texts: list[str], references: list[str], inputs: list[str]
    ) -> dict[str, float]:
        self.report = self._pipeline.run(texts, references or None, inputs=inputs or None)
        return dict(self.report.scores)


def make_compute_metrics(
    tokenizer: Tokenizer | None = None,
    *,
    corpus: Texts | Index | None = None,
    inputs: Texts | None = None,
    **options: Unpack[BaselineOptions],
) -> ComputeMetrics:
    """A `compute_metrics` for `Seq2SeqTrainer` with `predict_with_generate=True`.

    It decodes the generations, and the labels as their references. The corpus is indexed here.

    Args:
        tokenizer: By default the Trainer's `processing_class`.
        corpus: The training targets, a saved index's path or an `Index`.
        inputs: What the model is given for each row of the evaluation set, such as its article.
            By default, what the Trainer passes under `include_for_metrics=["inputs"]`.
        **options: `baseline`, `encoder`, `metrics` and the other options of `analyze`.

    Returns:
        The function for the Trainer. Its `report` is the last evaluation's.

    >>> compute_metrics = make_compute_metrics(metrics=["bleu"])  # for Seq2SeqTrainer(...)
    """
    if tokenizer is not None:
        find_tokenizer(tokenizer, None)
    pipeline = Pipeline({"corpus": corpus, **options})
    pipeline.require_corpus()
    given = None if inputs is None else [d.text for d in read_documents(inputs, role="inputs")]
    if launched_first():
        with own_randomness():
            pipeline.prepare()
    return ComputeMetrics(pipeline, tokenizer, given)


def _in_order(inputs: list[str], count: int, trainer: Any) -> list[str]:
    """The caller's inputs, if they can belong to these predictions row by row."""
    remedy = (
        'Leave `inputs` out, and set include_for_metrics=["inputs"] in the Trainer\'s arguments.'
    )
    if len(inputs) != count:
        raise InputError(
            f"There are {count} predictions and {len(inputs)} inputs, which must be those of the "
            f"set that is evaluated. {remedy}"
        )
    args = getattr(trainer, "args", None)
    strategy = getattr(args, "train_sampling_strategy", None)
    if strategy == "group_by_length" or getattr(args, "group_by_length", False):
        raise InputError(
            f"Grouping by length reorders the evaluation set, but not `inputs`. {remedy}"
        )
    return inputs


def _labels(evaluation: Any) -> Any:
    return evaluation.label_ids if hasattr(evaluation, "label_ids") else evaluation[1]


def _row_count(trainer: Any) -> int | None:
    """Processes fill their last batches with repeated rows, and Seq2SeqTrainer leaves those in."""
    if trainer is None or world_size() == 1:
        return None
    rows = getattr(trainer.callback_handler.eval_dataloader, "dataset", None)
    streamed = isinstance(rows, torch.utils.data.IterableDataset)
    return len(rows) if isinstance(rows, Sized) and not streamed else None


def _input_rows(evaluation: Any) -> list[list[int]]:
    """The inputs, under `include_for_metrics=["inputs"]`, if they are tokens and not sound."""
    inputs = getattr(evaluation, "inputs", None)
    if isinstance(inputs, Mapping):  # under `batch_eval_metrics`, only this process's batch
        parts = from_all(_token_rows(inputs.get("input_ids")))
        return [row for part in parts for row in part]
    return _token_rows(inputs) if getattr(inputs, "ndim", 0) == 2 and _is_whole(inputs) else []


def _token_rows(tokens: Any) -> list[list[int]]:
    """Rows of ids without the -100 that stands for padding and for ignored labels."""
    if tokens is None:
        return []
    if isinstance(tokens, tuple):  # the model's other outputs follow the tokens
        tokens = tokens[0]
    rows = []
    for row in tokens:
        ids = row if isinstance(row, torch.Tensor) else np.asarray(row)
        if ids.ndim != 1 or (len(ids) and not _is_whole(ids)):
            raise InputError(
                f"A prediction is {ids.dtype} of shape {tuple(ids.shape)}, and must be token ids, "
                "not logits. Use Seq2SeqTrainer with predict_with_generate=True, or GenxCallback."
            )
        rows.append([token for token in ids.tolist() if token >= 0])
    return rows


def _is_whole(array: Any) -> bool:
    return "int" in str(array.dtype)


def _without_input(generated: list[int], given: list[int]) -> list[int]:
    """A causal model's output starts with its input. An encoder-decoder's has a start token."""
    return generated[len(given) :] if generated[: len(given)] == given else generated
