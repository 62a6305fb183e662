"""Intervals and tests. All that is random here is seeded."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

_Z_95 = 1.959963984540054
_RESAMPLES = 2000
_DIGITS = 6
"""Scores that agree this far differ by float noise alone, and rank as ties."""


def document_intervals(
    columns: Mapping[str, Sequence[float | None]],
) -> dict[str, tuple[float, float]]:
    """A 95% interval for the mean of each column that has values."""
    intervals = {}
    for name, column in columns.items():
        if values := [value for value in column if value is not None]:
            is_rate = name == "memorized_rate"
            intervals[name] = wilson_interval(values) if is_rate else bootstrap_interval(values)
    return intervals


def wilson_interval(outcomes: Sequence[float]) -> tuple[float, float]:
    """Wilson's 95% interval for a share, which is still honest when none or all are true."""
    count, hits = len(outcomes), sum(outcomes)
    middle = hits + _Z_95**2 / 2
    reach = _Z_95 * math.sqrt(hits * (count - hits) / count + _Z_95**2 / 4)
    scale = count + _Z_95**2
    return (
        (middle - reach) / scale if hits else 0.0,
        (middle + reach) / scale if hits < count else 1.0,
    )


def bootstrap_interval(values: Sequence[float]) -> tuple[float, float]:
    """The percentile bootstrap's 95% interval for a mean."""
    low, high = np.percentile(resampled_means(values), [2.5, 97.5])
    return float(low), float(high)


def resampled_means(values: Sequence[float], seed: int = 0) -> NDArray[np.float64]:
    """The means of bootstrap samples. They do not depend on the order of the values."""
    ordered, random = np.sort(values), np.random.default_rng(seed)
    return np.array([random.choice(ordered, len(ordered)).mean() for _ in range(_RESAMPLES)])


def mann_whitney_z(first: Sequence[float], second: Sequence[float]) -> float:
    """The Mann-Whitney U of `first` as a Z score, with ties corrected. Below 0: `first` is lower.

    >>> round(mann_whitney_z([1, 2, 3], [4, 5, 6]), 3)
    -1.964
    """
    m, n = len(first), len(second)
    pooled = np.round([*first, *second], _DIGITS)
    _, groups, counts = np.unique(pooled, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return 0.0
    ranks = counts.cumsum() - (counts - 1) / 2
    u = ranks[groups[:m]].sum() - m * (m + 1) / 2
    ties = (counts.astype(float) ** 3 - counts).sum() / ((m + n) * (m + n - 1))
    return float((u - m * n / 2) / math.sqrt(m * n * (m + n + 1 - ties) / 12))
