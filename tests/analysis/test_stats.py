import itertools
import math

import numpy as np
import pytest
from scipy import stats as scipy_stats

from drlrun.analysis import stats
from drlrun.analysis.across_envs import across_envs
from drlrun.analysis.curves import first_reaching, mean_band, mean_height
from drlrun.analysis.runs import Curve

TRIALS = 4000


def different(groups):
    """For each simulated comparison in [trial, group, seed], whether any of its pairs is called different."""
    trials, count, seeds = groups.shape
    pairs = [(t * count + a, t * count + b) for t in range(trials) for a, b in itertools.combinations(range(count), 2)]
    raw = stats.p_values(list(groups.reshape(-1, seeds)), pairs).reshape(trials, -1)
    return np.array([(stats.holm(p) < stats.ALPHA).any() for p in raw])


def test_intervals_of_five_seeds_cover_the_truth():
    intervals = map(stats.interval, np.random.default_rng(0).normal(100, 20, (TRIALS, 5)))
    assert 0.93 <= np.mean([low <= 100 <= high for low, high in intervals]) <= 0.97


@pytest.mark.parametrize("spreads", [(1, 1), (1, 4), (1, 1, 1, 1, 1)])
def test_equal_groups_are_seldom_called_different(spreads):
    noise = np.random.default_rng(1).normal(size=(TRIALS, len(spreads), 5))
    assert different(noise * np.array(spreads)[:, None]).mean() <= 0.06


def test_equal_groups_of_saturated_scores_are_seldom_called_different():
    rng = np.random.default_rng(2)
    shape = (TRIALS, 2, 5)
    assert different(np.where(rng.random(shape) < 0.6, 500, rng.normal(100, 30, shape))).mean() <= 0.06


def test_a_gap_of_two_and_a_half_deviations_is_found():
    assert different(np.random.default_rng(3).normal([[0], [2.5]], size=(TRIALS, 2, 5))).mean() >= 0.85


def test_the_interval_is_students():
    scores = np.array([1.0, 2.0, 6.0])
    assert stats.interval(scores) == pytest.approx(scipy_stats.ttest_1samp(scores, 0).confidence_interval())


@pytest.mark.parametrize("scores", [[3.0], [500.0] * 5, [0.0, 0.0], [0.1 + 0.2, 0.3]])
def test_no_interval_without_spread(scores):
    assert stats.interval(np.array(scores)) is None


@pytest.mark.parametrize(
    ("a", "b", "p"),
    [([5] * 5, [5] * 5, 1), ([5] * 5, [1] * 5, 2 / 252), ([5] * 2, [1] * 2, 2 / 6), ([5] * 2, [1] * 3, 1 / 10)],
)
def test_constant_groups_get_the_exact_permutation_test(a, b, p):
    assert stats.p_values([np.array(a, float), np.array(b, float)], [(0, 1)]) == pytest.approx([p])


def test_holm():
    assert stats.holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_improvement_counts_ties_half_and_weighs_envs_equally():
    a, b = [np.array([1.0, 3.0]), np.array([9.0] * 4)], [np.array([1.0, 2.0]), np.array([0.0])]
    assert stats.improvement(*a, *b) == pytest.approx((2.5 / 4 + 1) / 2)


def test_on_one_env_the_rank_test_is_mann_and_whitneys():
    a, b = np.array([1.0, 4, 4, 7, 9]), np.array([0.0, 1, 2, 4])
    expected = scipy_stats.mannwhitneyu(a, b, use_continuity=False, method="asymptotic").pvalue
    assert stats.improvement_p_value([a], [b]) == pytest.approx(expected)


def test_the_bootstrap_keeps_to_its_strata():
    """Each env's seeds agree, so only mixing the envs could give a spread."""
    assert stats.stratified_interval(stats.interquartile_mean, [np.zeros(5), np.ones(5)]) is None
    low, high = stats.stratified_interval(stats.interquartile_mean, [np.arange(5.0), np.arange(5.0)])
    assert 0 < low < 2 < high < 4


def test_an_envs_scale_does_not_matter_across_envs():
    def ranking(scale):
        a = {"x": np.array([2.0, 4.0]), "y": scale * np.array([3.0, 4.0]) - 7}
        b = {"x": np.array([0.0, 1.0]), "y": scale * np.array([0.0, 2.0]) - 7}
        return {each.method: each.iqm for each in across_envs({"a": a, "b": b}).aggregates}

    assert ranking(1) == ranking(1000) == {"a": (0.75 + 1) / 2, "b": (0 + 0.25) / 2}


def test_reading_a_curve():
    curve = Curve(np.array([0, 10, 40]), np.array([0.0, 10, 10]))
    assert mean_height(curve, 0, 20) == (50 + 100) / 20
    assert (first_reaching(curve, 10), first_reaching(curve, 11)) == (10, math.inf)


def test_the_band_lines_up_seeds_that_log_at_different_steps():
    band = mean_band([Curve(np.array([0, 4, 8]), np.array([0.0, 4, 8])), Curve(np.array([2, 10]), np.array([4.0, 12]))])
    assert (band.steps.tolist(), band.mean.tolist()) == ([2, 4, 8], [3, 5, 9])
    assert band.high - band.mean == pytest.approx([12.7062] * 3, abs=1e-4)
