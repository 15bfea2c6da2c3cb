"""The statistics behind a comparison, as pure functions of per-seed scores.

scipy.stats is imported where it is used: it takes half a second, which a sweep over seeds alone need not pay.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

LEVEL = 0.95
ALPHA = 0.05
RESAMPLES = 2000
BATCH = 250  # resamples in memory at once

Interval = tuple[float, float]
Strata = Sequence[np.ndarray]  # one array of scores per env


def has_spread(scores: np.ndarray) -> bool:
    """Whether the scores differ by more than rounding."""
    return len(scores) > 1 and bool(np.ptp(scores) > 1e-12 * np.abs(scores).max())


def margin(scores: np.ndarray) -> np.ndarray:
    """Half the width of Student's t interval for the mean over the first axis: t(n − 1) · s / √n."""
    n = len(scores)
    return special.stdtrit(n - 1, (1 + LEVEL) / 2) * scores.std(axis=0, ddof=1) / math.sqrt(n)


def interval(scores: np.ndarray) -> Interval | None:
    """The t interval of the mean. Scores without spread say nothing about its width, so they get none."""
    if not has_spread(scores):
        return None
    return float(scores.mean() - margin(scores)), float(scores.mean() + margin(scores))


def p_values(samples: Sequence[np.ndarray], pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """Welch's two-sided test of equal means, for each pair of indices into samples of two scores or more."""
    if not pairs:
        return np.empty(0)
    from scipy import stats

    moments = np.array([(sample.mean(), sample.std(ddof=1), len(sample)) for sample in samples])
    first, second = np.transpose(pairs)
    result = stats.ttest_ind_from_stats(*moments[first].T, *moments[second].T, equal_var=False).pvalue
    constant = np.array([not has_spread(sample) for sample in samples])
    for index in np.flatnonzero(constant[first] & constant[second]):
        result[index] = _p_without_spread(samples[first[index]], samples[second[index]])
    return result


def _p_without_spread(a: np.ndarray, b: np.ndarray) -> float:
    """The exact permutation test of two constant samples. Welch's would divide by zero, and be sure at two seeds."""
    if not has_spread(np.array([a[0], b[0]])):
        return 1.0
    as_extreme = 2 if len(a) == len(b) else 1
    return as_extreme / math.comb(len(a) + len(b), len(a))


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjustment: the chance of any false verdict among all the tests together stays below ALPHA."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def interquartile_mean(*strata: np.ndarray) -> np.ndarray:
    """The mean of the middle half of all envs' scores, along the last axis."""
    from scipy import stats

    return stats.trim_mean(np.concatenate(strata, axis=-1), 0.25, axis=-1)


def share_reaching(levels: np.ndarray, *strata: np.ndarray) -> np.ndarray:
    """The performance profile: for each level, along the first axis, P(a run on a random env scores at least that)."""
    return np.mean([np.less_equal.outer(levels, scores).mean(axis=-1) for scores in strata], axis=0)


def improvement(*strata: np.ndarray) -> np.ndarray:
    """P(a run of a beats a run of b) on a random env, ties counting half. The strata are a's, then b's."""
    envs = len(strata) // 2
    signs = (np.sign(a[..., :, None] - b[..., None, :]) for a, b in zip(strata[:envs], strata[envs:], strict=True))
    return (1 + np.mean([sign.mean(axis=(-2, -1)) for sign in signs], axis=0)) / 2


def improvement_p_value(a: Strata, b: Strata) -> float:
    """A stratified rank-sum test of improvement = ½, from its variance when seeds are shuffled within each env.

    With a handful of seeds the bootstrap's interval is too narrow to base a verdict on.
    """
    variance = 0.0
    for ours, theirs in zip(a, b, strict=True):
        pooled = np.concatenate([ours, theirs])
        centred_ranks = np.sign(pooled[:, None] - pooled).sum(axis=1) / 2
        variance += centred_ranks.var(ddof=1) / (len(pooled) * len(ours) * len(theirs)) / len(a) ** 2
    return float(2 * special.ndtr(-abs(improvement(*a, *b) - 0.5) / math.sqrt(variance))) if variance else 1.0


def stratified_bootstrap(statistic: Callable[..., np.ndarray], strata: Strata) -> tuple[np.ndarray, np.ndarray] | None:
    """The percentile interval from resampling seeds within each env. None if an env has only one."""
    if min(map(len, strata)) < 2:
        return None
    rng = np.random.default_rng(0)  # the same runs always give the same report
    batches = ([rng.choice(scores, (BATCH, len(scores))) for scores in strata] for _ in range(RESAMPLES // BATCH))
    draws = np.concatenate([statistic(*batch) for batch in batches], axis=-1)
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=-1)
    return low, high


def stratified_interval(statistic: Callable[..., np.ndarray], strata: Strata) -> Interval | None:
    """That interval for a single number. None where the resamples have no spread."""
    ends = stratified_bootstrap(statistic, strata)
    return (float(ends[0]), float(ends[1])) if ends and has_spread(np.array(ends)) else None
