"""BLEU, ROUGE and METEOR: how close predictions are to their references."""

from genx_metric.reference.result import ReferenceScores
from genx_metric.reference.scoring import (
    REFERENCE_METRICS,
    check_reference_options,
    score_references,
)

__all__ = ["REFERENCE_METRICS", "ReferenceScores", "check_reference_options", "score_references"]
