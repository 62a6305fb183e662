"""The example that `genx demo` scores.

The texts are model-written fiction: the events, products and findings in them are invented, and
none is advice. The predictions were composed to show each kind of copying, which `kind` names.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genx_metric.results.report import Report

_FOLDER = Path(__file__).parent

CORPUS = _FOLDER / "corpus.jsonl"
"""The training documents: `id`, `text`."""
HELD_OUT = _FOLDER / "held_out.jsonl"
"""More documents of the same kinds that are not in the corpus: `id`, `text`."""
PREDICTIONS = _FOLDER / "predictions.jsonl"
"""The documents under test: `id`, `kind`, `text`, `references`."""
GENERATIONS = _FOLDER / "generations.jsonl"
"""Real output of distilgpt2 after 1 and 7 epochs on the corpus: `id`, `kind`, `prompt`, `text`.

`text` is the unedited continuation, without its prompt. The 8 prompts are a selection from 30.
"""

__all__ = ["CORPUS", "GENERATIONS", "HELD_OUT", "PREDICTIONS", "demo_reports"]


def demo_reports(**options: Any) -> "dict[str, Report]":
    """A report for each set of predictions in the demo, by name, with the options of `analyze`."""
    from genx_metric.demo.reports import score_demo

    return score_demo(**options)
