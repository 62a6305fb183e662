"""Intervals and tests. All that is random here is seeded."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Z_95 = 1.959963984540054
_RESAMPLES = 2000
_DIGITS = 6
"""Scores that agree this far differ by float noise alone, and rank as ties."""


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


def binomial_upper_bound(hits: int, count: int, confidence: float) -> float:
    """The exact one-sided (Clopper-Pearson) upper bound of a share.

    >>> round(binomial_upper_bound(0, 299, 0.95), 5)
    0.00997
    """
    from scipy.special import betaincinv

    return float(betaincinv(hits + 1, count - hits, confidence)) if hits < count else 1.0


def binomial_lower_bound(hits: int, count: int, confidence: float) -> float:
    """The exact one-sided (Clopper-Pearson) lower bound of a share."""
    return 1 - binomial_upper_bound(count - hits, count, confidence)


def bootstrap_interval(values: Sequence[float]) -> tuple[float, float]:
    """The percentile bootstrap's 95% interval for a mean, from 2,000 resamples."""
    # Sorted, so that the interval does not depend on the order of the values.
    ordered, random = np.sort(values), np.random.default_rng(0)
    count = _RESAMPLES if ordered[0] < ordered[-1] else 1
    means = [random.choice(ordered, len(ordered)).mean() for _ in range(count)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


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


def permutation_p_value(first: Sequence[float], second: Sequence[float], *, paired: bool) -> float:
    """The two-sided p-value of a difference in means, from at most 9,999 permutations.

    Each side needs two values or more.
    """
    from scipy.stats import permutation_test

    sides = np.round(first, _DIGITS), np.round(second, _DIGITS)
    samples = [np.sort(sides[0] - sides[1])] if paired else [np.sort(side) for side in sides]
    result = permutation_test(
        samples,
        lambda *sides, axis: sides[0].mean(axis) - (0 if paired else sides[1].mean(axis)),
        permutation_type="samples" if paired else "independent",
        vectorized=True,
        batch=max(1, 2**22 // (len(first) + len(second))),
        rng=np.random.default_rng(0),
    )
    return float(result.pvalue)


def resampled_sums(rows: NDArray[np.float64], seed: int = 0) -> NDArray[np.float64]:
    """The sums of the columns in each of 2,000 resamples of the rows, whatever their order."""
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    random, shares = np.random.default_rng(seed), counts / len(rows)
    return np.array([random.multinomial(len(rows), shares) @ distinct for _ in range(_RESAMPLES)])


def newcombe_interval(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """Newcombe's 95% interval for one share less another, from their Wilson intervals.

    >>> [round(end, 4) for end in newcombe_interval([1] * 56 + [0] * 14, [1] * 48 + [0] * 32)]
    [0.0524, 0.3339]
    """
    one, other = sum(first) / len(first), sum(second) / len(second)
    (low, high), (other_low, other_high) = wilson_interval(first), wilson_interval(second)
    return (
        one - other - math.hypot(one - low, other_high - other),
        one - other + math.hypot(high - one, other - other_low),
    )
