"""Methods judged over several envs at once, as in Agarwal et al. (2021), "... the Statistical Precipice"."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drlrun.analysis import stats

MAX_PAIRS = 10


@dataclass
class Aggregate:
    method: str
    strata: list[np.ndarray]  # normalised scores, one array for each env

    @cached_property
    def iqm(self) -> float:
        return float(stats.interquartile_mean(*self.strata))

    @cached_property
    def interval(self) -> stats.Interval | None:
        return stats.stratified_interval(stats.interquartile_mean, self.strata)


@dataclass
class Improvement:
    a: Aggregate
    b: Aggregate
    p: float  # adjusted for the number of pairs

    @property
    def probability(self) -> float:
        return float(stats.improvement(*self.a.strata, *self.b.strata))

    @cached_property
    def interval(self) -> stats.Interval | None:
        return stats.stratified_interval(stats.improvement, [*self.a.strata, *self.b.strata])

    @property
    def significant(self) -> bool:
        return self.p < stats.ALPHA

    @property
    def verdict(self) -> str:
        return "no clear difference" if not self.significant else "higher" if self.probability > 0.5 else "lower"


@dataclass
class AcrossEnvs:
    ranges: dict[str, stats.Interval]  # env -> the scores that map to 0 and 1
    aggregates: list[Aggregate]  # highest first
    improvements: list[Improvement]
    left_out: list[str]  # methods with scores on one env only


def featured(pairs: list[Any]) -> list[Any]:
    """All of a few ranked pairs; of many, the leader's."""
    return pairs if len(pairs) <= MAX_PAIRS else [pair for pair in pairs if pair.a is pairs[0].a]


def across_envs(scores: dict[str, dict[str, np.ndarray]]) -> AcrossEnvs | None:
    """From method -> env -> scores. Only envs that every method ran on count; None if that leaves nothing to rank."""
    methods = {method: by_env for method, by_env in scores.items() if len(by_env) > 1}
    envs = sorted(set.intersection(*map(set, methods.values()))) if len(methods) > 1 else []
    if len(envs) < 2:
        return None
    pooled = {env: np.concatenate([by_env[env] for by_env in methods.values()]) for env in envs}
    aggregates = [
        Aggregate(method, [_normalise(by_env[env], pooled[env]) for env in envs]) for method, by_env in methods.items()
    ]
    aggregates.sort(key=lambda aggregate: -aggregate.iqm)
    pairs = list(itertools.combinations(aggregates, 2))
    adjusted = stats.holm(np.array([stats.improvement_p_value(a.strata, b.strata) for a, b in pairs]))
    return AcrossEnvs(
        {env: (float(pooled[env].min()), float(pooled[env].max())) for env in envs},
        aggregates,
        [Improvement(a, b, float(p)) for (a, b), p in zip(pairs, adjusted, strict=True)],
        [method for method in scores if method not in methods],
    )


def _normalise(scores: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """0 is the env's worst run and 1 its best. Where all runs tie, each is the best."""
    return (scores - pooled.min()) / np.ptp(pooled) if stats.has_spread(pooled) else np.ones(len(scores))
