"""The `evaluate` module.

`evaluate` takes the first subclass of its `EvaluationModule` that it finds here, so no such class
may be imported by name.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import datasets
import evaluate

from genx_metric.api.batch import read_predictions
from genx_metric.api.pipeline import Scorer
from genx_metric.errors import InputError
from genx_metric.integrations.exchange import Exchange
from genx_metric.integrations.rows import Row, as_columns, as_rows, decode, encode, some_lack
from genx_metric.results.report import Report
from genx_metric.results.scores import MEANINGS

_EVALUATE_OPTIONS = (
    *("config_name", "keep_in_memory", "cache_dir", "num_process", "process_id", "seed"),
    *("experiment_id", "hash", "max_concurrent_cache_files", "timeout"),
)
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
    corpus: The training texts, a saved index's path or an Index. Best given to `evaluate.load`.
    baseline, encoder, metrics and the other options of `genx_metric.analyze`, here or to `load`.
Returns:
""" + "".join(f"    {name}: {meaning}\n" for name, meaning in MEANINGS.items())


class Genx(evaluate.Metric):
    """Copying and quality scores for generated text. `report` is the last `compute`'s `Report`.

    Rows wait in a plain list. `evaluate`'s Arrow files check only the first row's type and turn
    the others into text, and between processes they mix the rows of different rounds.
    """

    def __init__(self, **options: Any) -> None:
        _refuse_misplaced(options)
        own = {name: options.pop(name) for name in _EVALUATE_OPTIONS if name in options}
        super().__init__(**{"timeout": _TIMEOUT_SECONDS, **own})
        self.report: Report | None = None
        self._rows: list[Row] = []
        self._scorer = Scorer(options)
        if self.process_id == 0:
            self._scorer.prepare()

    def _info(self) -> Any:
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

    def add(self, *, prediction: Any = None, reference: Any = None, **inputs: Any) -> None:
        """Hold one prediction, with its `reference` and `prompt` if any, for the next `compute`."""
        # `evaluate.combine` uses the plural names here.
        one = {
            "predictions": inputs.pop("predictions", prediction),
            "references": inputs.pop("references", reference),
            "prompts": inputs.pop("prompts", inputs.pop("prompt", None)),
        }
        if one["predictions"] is None:
            raise InputError('`add` needs a text. Write add(prediction="...").')
        self.add_batch(**{k: None if v is None else [v] for k, v in one.items()}, **inputs)

    def add_batch(
        self,
        *,
        predictions: Any = None,
        references: Any = None,
        prompts: Any = None,
        **unknown: Any,
    ) -> None:
        """Hold predictions, with their references and prompts if any, for the next `compute`."""
        if unknown:
            raise InputError(
                f"`{next(iter(unknown))}` cannot be added: only predictions, references and "
                "prompts can. Pass the corpus and the options to `load` or to `compute`."
            )
        self._rows += self._read(predictions, references, prompts, {})

    def compute(
        self, *, predictions: Any = None, references: Any = None, **options: Any
    ) -> dict[str, float] | None:
        """Score the predictions given here and those added before. Other processes get None."""
        if predictions is None:  # the name that evaluator("text-generation") uses
            predictions = options.pop("data", None)
        prompts = options.pop("prompts", None)
        scorer = self._scorer.with_options(options)
        rows = self._rows
        if predictions is not None:
            rows = [*rows, *self._read(predictions, references, prompts, options)]
            references = prompts = None
        if self.num_process > 1:
            if rows and not (references is None and prompts is None):
                rows = as_rows(*as_columns(rows, references, prompts))
            rows = self._gather(rows)
            self._rows, references, prompts = [], None, None
        if self.process_id > 0:
            return None
        if not rows:
            raise InputError(
                "There are no predictions. Pass them to `compute`, or call `add` or `add_batch` "
                "first."
            )
        self.report = scorer.score(*as_columns(rows, references, prompts))
        self._rows = []
        return dict(self.report.scores)

    def _read(
        self, predictions: Any, references: Any, prompts: Any, options: Mapping[str, Any]
    ) -> list[Row]:
        chosen = self._scorer.options_with(options)
        documents = read_predictions(predictions, chosen, first_row=len(self._rows))
        rows = as_rows(documents, references, prompts)
        if self._rows and rows and (self._rows[0][1] is None) != (rows[0][1] is None):
            raise some_lack("references")
        return rows

    def _gather(self, rows: list[Row]) -> list[Row]:
        """All processes' rows, in the first."""
        # Two launches on one machine have different ports, and so need no `experiment_id`.
        job = f"{self.experiment_id}:{os.environ.get('MASTER_PORT', '')}"
        exchange = Exchange(Path(self.data_dir), job, self.num_process, self.timeout)
        message = encode(rows)
        if self.process_id > 0:
            exchange.send(self.process_id, message)
            return []
        return list(decode([message, *map(exchange.receive, range(1, self.num_process))]))


def load(**options: Any) -> Genx:
    """The module that `evaluate.load("genx", ...)` gives, without needing its import hook."""
    return Genx(**options)


def _refuse_misplaced(options: Mapping[str, Any]) -> None:
    """Refuse what `load` would otherwise ignore or trip over."""
    name = options.get("config_name")
    if name is not None and not (isinstance(name, str) and name == "default"):
        shown = f"{name!r:.60}" if isinstance(name, str) else f"a {type(name).__name__}"
        raise InputError(
            f"GenX has no configurations, and got {shown} as `config_name`, the second argument "
            'of `load`. Name each argument: evaluate.load("genx", corpus=train_texts), with '
            'options such as style="coco".'
        )
    for key in ("predictions", "references", "prompts"):
        if key in options:
            raise InputError(
                f"`{key}` goes to `compute` or `add_batch`, not to `load`. "
                f"Write genx.compute({key}=...)."
            )
