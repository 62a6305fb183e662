"""The `evaluate` module.

`evaluate` takes the first subclass of its `EvaluationModule` that it finds here, so no such class
may be imported by name.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import datasets
import evaluate

from genx_metric._utils.notes import Note, collecting_notes
from genx_metric.api.index import Index
from genx_metric.api.pipeline import Pipeline
from genx_metric.api.reading import read_predictions
from genx_metric.api.types import BaselineOptions, Row as Text, Texts
from genx_metric.errors import InputError
from genx_metric.integrations.metric_rows import (
    BESIDE,
    Exchange,
    Row,
    as_columns,
    as_rows,
    decode_rows,
    encode_rows,
    some_lack,
)
from genx_metric.reference.keywords import ROUGE_TYPES, Tokenizer
from genx_metric.results.report import Report
from genx_metric.results.scores import MEANINGS

_TIMEOUT_SECONDS = 6 * 3600
"""The other processes wait while the first builds the index."""

_DESCRIPTION = (
    "How much of a text generator's output is copied from its training data, and from where, "
    "beside BLEU, ROUGE and METEOR."
)
_CITATION = """\
@inproceedings{duskin-etal-2021-evaluating,
  title = {Evaluating and Explaining Natural Language Generation with {G}en{X}},
  author = {Duskin and Sharma and Yun and Saldanha and Arendt},
  booktitle = {DaSH-LA},
  year = {2021}
}"""
_USAGE = """
Args:
    predictions: The generated texts.
    references: Optional. One gold text or several for each prediction.
    prompts: Optional. A prompt for each prediction, left out of the scores where it is echoed.
    inputs: Optional. What the model was given for each prediction, such as an article.
    corpus: The training texts, a saved index's path or an Index. Best given to `evaluate.load`.
    baseline, encoder, metrics and the other options of `genx_metric.analyze`, here or to `load`.
Returns:
""" + "".join(f"    {name}: {meaning}\n" for name, meaning in MEANINGS.items())


class _EvaluateOptions(TypedDict, total=False):
    config_name: str | None
    keep_in_memory: bool
    cache_dir: str | None
    num_process: int
    process_id: int
    seed: int | None
    experiment_id: str | None
    hash: str | None
    max_concurrent_cache_files: int
    timeout: float


class CorpusOptions(BaselineOptions, total=False):
    corpus: Texts | Index | None
    tokenizer: Tokenizer | None


class LoadOptions(CorpusOptions, _EvaluateOptions):
    """The keywords of `load`."""


class Genx(evaluate.Metric):
    """Copying and quality scores for generated text. `report` is the last `compute`'s `Report`.

    Rows wait in a plain list. `evaluate`'s Arrow files check only the first row's type and turn
    the others into text, and between processes they mix the rows of different rounds.
    """

    def __init__(self, **options: Unpack[LoadOptions]) -> None:
        _refuse_misplaced(options)
        own = {k: v for k, v in options.items() if k in _EvaluateOptions.__annotations__}
        super().__init__(**{"timeout": _TIMEOUT_SECONDS, **own})
        self.report: Report | None = None
        self._rows: list[Row] = []
        self._notes: list[Note] = []  # on what was left unread of those rows' files
        self._pipeline = Pipeline({k: v for k, v in options.items() if k not in own})
        if self.process_id == 0:
            self._pipeline.prepare()

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        features = datasets.Features({"predictions": text, "references": datasets.Sequence(text)})
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation=_CITATION,
            inputs_description=_USAGE,
            features=features,
        )

    def __len__(self) -> int:
        return len(self._rows)

    def __bool__(self) -> bool:
        return True

    def add(
        self,
        *,
        prediction: Text | None = None,
        reference: Text | None = None,
        **more: Text | None,
    ) -> None:
        """Hold one prediction, with any `reference`, `prompt` and `input`, for `compute`."""
        # `evaluate.combine` uses the plural names here.
        one = {
            "predictions": more.pop("predictions", prediction),
            "references": more.pop("references", reference),
            "prompts": more.pop("prompts", more.pop("prompt", None)),
            "inputs": more.pop("inputs", more.pop("input", None)),
        }
        if one["predictions"] is None:
            raise InputError('`add` needs a text. Write add(prediction="...").')
        self.add_batch(**{k: None if v is None else [v] for k, v in (one | more).items()})

    def add_batch(
        self,
        *,
        predictions: Texts | None = None,
        references: Texts | None = None,
        prompts: Texts | None = None,
        inputs: Texts | None = None,
        **unknown: object,
    ) -> None:
        """Hold predictions, with any references, prompts and inputs, for the next `compute`."""
        if unknown:
            raise InputError(
                f"`{next(iter(unknown))}` cannot be added: only predictions, references, "
                "prompts and inputs can. Pass the corpus and the options to `load` or to `compute`."
            )
        self._rows += self._read(predictions, (references, prompts, inputs), self._pipeline)

    def compute(
        self,
        *,
        predictions: Texts | None = None,
        references: Texts | None = None,
        prompts: Texts | None = None,
        inputs: Texts | None = None,
        data: Texts | None = None,
        **options: Unpack[CorpusOptions],
    ) -> dict[str, float] | None:
        """Score the predictions given here and those added before.

        Args:
            predictions, references, prompts, inputs: As for `analyze`.
            data: The name that `evaluator("text-generation")` gives the predictions.
            **options: `corpus`, `baseline` and the options of `analyze`, for this call only.

        Returns:
            The scores by name, or None in any process but the first. With `use_aggregator=False`,
            each ROUGE score is a list, as evaluate's is.
        """
        predictions = data if predictions is None else predictions
        pipeline = self._pipeline.with_keywords(options)
        rows, nothing = self._rows, [None] * len(BESIDE)
        beside: Sequence[object] = references, prompts, inputs
        if predictions is not None:
            rows = [*rows, *self._read(predictions, beside, pipeline)]
            beside = nothing
        if self.num_process > 1:
            if rows and any(column is not None for column in beside):
                rows = as_rows(*as_columns(rows, beside), pipeline.options.prediction_id_column)
            rows = self._gather(rows)
            self._rows, beside = [], nothing
        if self.process_id > 0:
            return None
        if not rows:
            raise InputError(
                "There are no predictions. Pass them to `compute`, or call `add` or `add_batch` "
                "first."
            )
        with collecting_notes() as notes:
            notes += self._notes
            documents, columns = as_columns(rows, beside)
            self.report = pipeline.run(documents, **dict(zip(BESIDE, columns, strict=True)))
        self._rows, self._notes = [], []
        scores: dict[str, Any] = dict(self.report.scores)
        if not pipeline.options.evaluate_keywords.use_aggregator:
            scores |= {name: self.report.values(name) for name in scores if name in ROUGE_TYPES}
        return scores

    def _read(self, predictions: object, beside: Sequence[object], pipeline: Pipeline) -> list[Row]:
        with collecting_notes(inherit=False) as notes:
            documents = read_predictions(predictions, pipeline.options, first_row=len(self._rows))
            rows = as_rows(documents, beside, pipeline.options.prediction_id_column)
        self._notes += notes
        if self._rows and rows and (self._rows[0][1] is None) != (rows[0][1] is None):
            raise some_lack("references")
        return rows

    def _gather(self, rows: list[Row]) -> list[Row]:
        """All processes' rows, in the first."""
        # Two launches on one machine have different ports, and so need no `experiment_id`.
        job = f"{self.experiment_id}:{os.environ.get('MASTER_PORT', '')}"
        exchange = Exchange(Path(self.data_dir), job, self.num_process, self.timeout)
        message = encode_rows(rows)
        if self.process_id > 0:
            exchange.send(self.process_id, message)
            return []
        return list(decode_rows([message, *map(exchange.receive, range(1, self.num_process))]))


def load(**options: Unpack[LoadOptions]) -> Genx:
    """Make the module that `evaluate.load("genx", ...)` gives, without needing its import hook.

    Args:
        **options: `corpus`, `baseline`, the options of `analyze`, and those of `evaluate.load`.

    Returns:
        The module, with its corpus indexed.

    >>> load(metrics=["empty_rate"]).compute(predictions=["A cat sat.", "It rained."])
    {'empty_rate': 0.0}
    """
    return Genx(**options)


def _refuse_misplaced(options: Mapping[str, object]) -> None:
    """Refuse what `load` would otherwise ignore or trip over."""
    name = options.get("config_name")
    if name is not None and not (isinstance(name, str) and name == "default"):
        shown = f"{name!r:.60}" if isinstance(name, str) else f"a {type(name).__name__}"
        raise InputError(
            f"GenX has no configurations, and got {shown} as `config_name`, the second argument "
            'of `load`. Name each argument: evaluate.load("genx", corpus=train_texts), with '
            'options such as style="coco".'
        )
    for key in ("predictions", *BESIDE):
        if key in options:
            raise InputError(
                f"`{key}` goes to `compute` or `add_batch`, not to `load`. "
                f"Write genx.compute({key}=...)."
            )
