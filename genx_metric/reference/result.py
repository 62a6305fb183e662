"""What the reference metrics return."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

# A prediction and its references.
Row = tuple[str, Sequence[str]]


class ReferenceScores(NamedTuple):
    """Scores by metric name, for all predictions together and for each one. All lie in 0 to 1."""

    corpus: dict[str, float]
    documents: list[dict[str, float]]


class Column(NamedTuple):
    """One metric's score for all rows together, and for each row."""

    corpus: float
    documents: Sequence[float]


def averaged(documents: Sequence[float]) -> Column:
    """The column of a metric whose corpus score is the mean over rows."""
    return Column(fmean(documents), documents)
