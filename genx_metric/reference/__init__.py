"""BLEU, ROUGE and METEOR: how close predictions are to their references."""

from genx_metric.reference.scoring import check_reference_options, score_references
from genx_metric.results.scores import REFERENCE_METRICS

__all__ = ["REFERENCE_METRICS", "check_reference_options", "score_references"]
