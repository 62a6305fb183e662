"""The demo, scored."""

import json
from typing import Any

from genx_metric import demo
from genx_metric.api.pipeline import Scorer
from genx_metric.results.report import Report


def score_demo(**options: Any) -> dict[str, Report]:
    """A report for the written examples, and one for each checkpoint's real generations."""
    scorer = Scorer({"corpus": demo.CORPUS, "baseline": demo.HELD_OUT, **options})
    reports = {"written examples": scorer.score(demo.PREDICTIONS, demo.PREDICTIONS)}
    rows = [json.loads(line) for line in demo.GENERATIONS.read_text("utf-8").splitlines()]
    for kind in dict.fromkeys(row["kind"] for row in rows):
        own = [row for row in rows if row["kind"] == kind]
        model, epoch = kind.split(", ")
        # Views cut long names short, so the part that differs comes first.
        reports[f"{epoch} of {model}"] = scorer.score(own, prompts=[row["prompt"] for row in own])
    return reports
