"""The demo, scored."""

from typing import Any

from genx_metric import demo
from genx_metric.integrations.scorer import Scorer
from genx_metric.report.report import Report


def score_demo(**options: Any) -> dict[str, Report]:
    """A report for each set of predictions in the demo, by name."""
    scorer = Scorer({"corpus": demo.CORPUS, "baseline": demo.HELD_OUT, **options})
    return {"model-written examples": scorer.score(demo.PREDICTIONS, demo.PREDICTIONS)}
