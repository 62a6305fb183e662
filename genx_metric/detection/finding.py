"""What one rule makes of a document."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from genx_metric.detection.reasons import Reason
from genx_metric.results.documents import CopyKind

InexactRule = Literal["wording", "rephrasing"]


class Finding(NamedTuple):
    """A score from 0 to 1. From 0.5 on, the document is a copy, and the other fields say how."""

    score: float
    kind: CopyKind | None = None
    reason: Reason | None = None
    words_by_source: Mapping[int, int] = MappingProxyType({})
    """How many words it takes from each corpus document, the main source first."""
    rule: InexactRule | None = None
    """Set if independent writers may meet the rule too, so that a baseline can raise its cutoff."""


def score_of(evidence: float, needed: float) -> float:
    """Evidence as a score that is 0.5 where it is just enough.

    >>> score_of(-3, 5), score_of(5, 5), score_of(15, 5)
    (0.0, 0.5, 0.75)
    """
    return float(evidence / (evidence + needed)) if evidence > 0 else 0.0
