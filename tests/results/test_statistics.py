import numpy as np
import pytest
from scipy import stats

from genx_metric.results.statistics import (
    bootstrap_interval,
    mann_whitney_z,
    permutation_p_value,
    wilson_interval,
)


def test_z_agrees_with_scipy_when_there_are_ties():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 9, 40) / 10, rng.integers(2, 10, 55) / 10
    p = stats.mannwhitneyu(first, second, alternative="less", use_continuity=False).pvalue
    assert mann_whitney_z(first, second) == pytest.approx(stats.norm.ppf(p))


def test_z_is_zero_when_all_values_differ_by_float_noise():
    assert mann_whitney_z([0.0, 1e-9], [2e-9, 0.0]) == 0


@pytest.mark.parametrize(("hits", "count"), [(0, 20), (7, 20), (20, 20), (246, 600)])
def test_wilson_interval_agrees_with_scipy(hits, count):
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson_interval([1] * hits + [0] * (count - hits)) == pytest.approx(tuple(expected))


def test_bootstrap_interval_is_near_the_normal_one_and_ignores_order():
    values = np.random.default_rng(0).normal(size=400)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert bootstrap_interval(values) == pytest.approx(expected, abs=0.01)
    assert bootstrap_interval(values[::-1]) == bootstrap_interval(values)


def test_permutation_tests_are_near_t_tests():
    rng = np.random.default_rng(0)
    first = rng.normal(size=80)
    second = first + rng.normal(0.08, 0.3, size=80)
    for paired, peer in ((True, stats.ttest_rel), (False, stats.ttest_ind)):
        found = permutation_p_value(first, second, paired=paired)
        assert found == pytest.approx(peer(first, second).pvalue, rel=0.1, abs=0.005)
