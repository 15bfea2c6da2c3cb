"""Methods judged over several envs at once, as in Agarwal et al. (2021), "... the Statistical Precipice"."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from drlrun.analysis import stats
from drlrun.core.errors import UsageError, require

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

    def profile(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The share of runs at or above each level, with the low and high ends of its pointwise interval."""
        share = partial(stats.share_reaching, levels)
        exact = share(*self.strata)
        return exact, *(stats.stratified_bootstrap(share, self.strata) or (exact, exact))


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
    referenced: bool  # whether the user gave those
    aggregates: list[Aggregate]  # highest first
    improvements: list[Improvement]
    left_out: list[str]  # methods with scores on one env only

    @property
    def scale(self) -> str:
        low, high = ("the low reference", "the high one") if self.referenced else ("an env's lowest run", "its highest")
        return f"0 is {low}, 1 {high}"


def featured(pairs: list[Any]) -> list[Any]:
    """All of a few ranked pairs; of many, the leader's."""
    return pairs if len(pairs) <= MAX_PAIRS else [pair for pair in pairs if pair.a is pairs[0].a]


def across_envs(
    scores: dict[str, dict[str, np.ndarray]], references: Mapping[str, Any] | None = None
) -> AcrossEnvs | None:
    """From method -> env -> scores. Only envs that every method ran on count; None if that leaves nothing to rank."""
    methods = {method: by_env for method, by_env in scores.items() if len(by_env) > 1}
    envs = sorted(set.intersection(*map(set, methods.values()))) if len(methods) > (0 if references else 1) else []
    if len(envs) < 2:
        require(not references, "Reference scores serve to rank across envs, but the methods do not share two envs.")
        return None
    pooled = {env: np.concatenate([by_env[env] for by_env in methods.values()]) for env in envs}
    ranges = {
        env: _reference(references, env) if references else (float(pooled[env].min()), float(pooled[env].max()))
        for env in envs
    }
    aggregates = [
        Aggregate(method, [_normalise(by_env[env], *ranges[env]) for env in envs]) for method, by_env in methods.items()
    ]
    aggregates.sort(key=lambda aggregate: -aggregate.iqm)
    pairs = list(itertools.combinations(aggregates, 2))
    adjusted = stats.holm(np.array([stats.improvement_p_value(a.strata, b.strata) for a, b in pairs]))
    improvements = [Improvement(a, b, float(p)) for (a, b), p in zip(pairs, adjusted, strict=True)]
    return AcrossEnvs(ranges, bool(references), aggregates, improvements, [m for m in scores if m not in methods])


def _reference(references: Mapping[str, Any], env: str) -> stats.Interval:
    remedy = f"Give the scores that count as 0 and 1, as in `{env}: [20, 500]`."
    require(env in references, f"There are no reference scores for {env}. {remedy}")
    try:
        low, high = np.array(references[env], float).reshape(2).tolist()
    except (TypeError, ValueError):
        raise UsageError(f"The reference scores for {env} are not two numbers. {remedy}") from None
    sound = math.isfinite(high - low) and stats.has_spread(np.array([low, high]))
    require(sound, f"The reference scores for {env} must be finite, and differ. {remedy}")
    return low, high


def _normalise(scores: np.ndarray, low: float, high: float) -> np.ndarray:
    """Where all runs tie, each is the best."""
    return (scores - low) / (high - low) if stats.has_spread(np.array([low, high])) else np.ones(len(scores))
