"""The example that `genx demo` scores.

The texts are model-written fiction: the events, products and findings in them are invented, and
none is advice. The predictions were composed to show each kind of copying, which `kind` names.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

if TYPE_CHECKING:
    from genx_metric.config.options import AnalysisOptions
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
CHATS = _FOLDER / "chats.jsonl"
"""Training chats with word problems, code and invented contact details: `id`, `messages`."""
BENCHMARK = _FOLDER / "benchmark.jsonl"
"""Word problems, of which the first three have leaked into `CHATS`: `id`, `question`, `answer`."""
TRANSLATED_CHATS = _FOLDER / "translated_chats.jsonl"
"""Chats in four languages: `id`, `messages`. Three translate a problem of `BENCHMARK`, and the
fourth translates one with other numbers."""
EXAMPLES = _FOLDER / "examples.jsonl"
"""Prose, a question, code and a chat's answer that copy from `CORPUS` and `CHATS`: `id`, `text`."""

__all__ = [
    "BENCHMARK",
    "CHATS",
    "CORPUS",
    "EXAMPLES",
    "GENERATIONS",
    "HELD_OUT",
    "PREDICTIONS",
    "TRANSLATED_CHATS",
    "demo_reports",
]


def demo_reports(**options: "Unpack[AnalysisOptions]") -> "dict[str, Report]":
    """Score the demo.

    Args:
        **options: As for `analyze`.

    Returns:
        By name, a report on the written examples, one on each checkpoint's real generations, and
        one on `EXAMPLES`. The corpus is `CORPUS` and `CHATS`, read whole.
    """
    from genx_metric.api.pipeline import Pipeline  # The paths above should cost no imports.

    given = {"corpus": [CORPUS, CHATS], "baseline": HELD_OUT, **options}
    pipeline = Pipeline({**given, "turns": options.get("turns") or "all"})
    reports = {"written examples": pipeline.run(PREDICTIONS, PREDICTIONS)}
    rows = [json.loads(line) for line in GENERATIONS.read_text("utf-8").splitlines()]
    for kind in dict.fromkeys(row["kind"] for row in rows):
        own = [row for row in rows if row["kind"] == kind]
        model, epoch = kind.split(", ")
        # Views cut long names short, so the part that differs comes first.
        reports[f"{epoch} of {model}"] = pipeline.run(own, prompts=[row["prompt"] for row in own])
    return {**reports, "code and chats": pipeline.run(EXAMPLES)}
