"""What a run's last score may hide. Each finding needs evidence that noise is unlikely to give."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drlrun.core.text import number

FEWEST_EPISODES = 10
FEWEST_ROWS = 5
SURE = 3  # standard errors
LAST_PART = 0.2  # of a run, which is compared with the part before it
STEEP = 0.05  # of all that a run gained: what it must have gained in its last part to be still climbing
TAGS = "train/return", "eval/return"  # of the two curves that are read

Play = Callable[[int], np.ndarray]  # the returns of the evaluation's first episodes, played in another way
Curve = list[tuple[int, float]]


class Gap(NamedTuple):
    """Between two ways of playing the same episodes."""

    mean: float
    error: float

    @classmethod
    def of(cls, ours: np.ndarray, theirs: np.ndarray) -> "Gap":
        count = min(len(ours), len(theirs))
        differences = ours[:count] - theirs[:count]
        return cls(differences.mean(), differences.std(ddof=1) / count**0.5)


def against_other_play(returns: np.ndarray, random: Play, sampled: Play | None, training: Curve) -> list[str]:
    """At most one sentence. `sampled` is given if `returns` are greedy ones of a policy that can sample."""
    if len(returns) < FEWEST_EPISODES:
        return []
    baseline = random(FEWEST_EPISODES)
    lead = Gap.of(returns, baseline)
    if lead.mean <= 2 * SURE * lead.error and len(returns) > FEWEST_EPISODES:  # few episodes mislead more often
        lead = Gap.of(returns, baseline := random(len(returns)))
    # Not clearly ahead, and with enough episodes to have shown a lead as large as the returns' own spread.
    spread = max(returns.std(ddof=1), baseline.std(ddof=1))
    no_better = lead.mean <= 2 * lead.error and (lead.mean <= 0 or lead.mean + 2 * lead.error <= spread)

    recent = _values(training, 1 - LAST_PART / 2, 1)
    if sampled and (no_better or (len(recent) and recent.mean() - returns.mean() > lead.mean / 2)):
        other = sampled(len(returns))
        loss = Gap.of(other, returns)
        if loss.mean > max(SURE * loss.error, lead.mean / 2) and _ahead(other, baseline):
            return [
                f"The policy returns {number(other.mean())} when it samples its actions, far more than when greedy. "
                "Sample when you use it, and score it with eval.stochastic=true. Or train longer, and check that the "
                "observation tells apart the states that need different actions."
            ]
    if no_better:
        return [
            f"The policy is no better than random actions, which return {number(baseline.mean())}. Try more "
            "total_steps, another algo, or a reward that shows progress before the goal is reached."
        ]
    return []


def still_climbing(training: Curve, evaluations: Curve) -> list[str]:
    """Training returns also rise as exploration fades, so the evaluations, if there were any, must rise too."""
    returns = np.array([value for _, value in training])
    if len(returns) < 3 or training[-1][0] < (1 - LAST_PART) * evaluations[-1][0]:
        return []
    size = max(1, round(LAST_PART * len(returns)))
    first, before, last = returns[:size], returns[-2 * size : -size], returns[-size:]
    gain, least = last.mean() - before.mean(), STEEP * (last.mean() - first.mean())
    if size < FEWEST_ROWS:  # too few to judge their noise
        steady = _always_rises(training) or (len(evaluations) >= FEWEST_ROWS and _always_rises(evaluations))
    else:
        steady = gain > SURE * np.hypot(before.std(ddof=1), last.std(ddof=1)) / size**0.5
    earlier, final = _values(evaluations, 0, 1.05 - LAST_PART), evaluations[-1][1]
    if len(earlier):
        confirmed = final - earlier.max() > least or final - earlier[len(earlier) // 2 :].mean() > 3 * least
    else:
        confirmed = final - last.mean() < gain
    if steady and gain > least > 0 and confirmed:
        return [
            f"The return was still climbing at the end. Try a longer run, with total_steps={2 * evaluations[-1][0]}."
        ]
    return []


def _always_rises(curve: Curve) -> bool:
    """Over its last five points, which noise does once in 120 times."""
    return bool((np.diff([value for _, value in curve[-FEWEST_ROWS:]]) > 0).all())


def _ahead(ours: np.ndarray, theirs: np.ndarray) -> bool:
    gap = Gap.of(ours, theirs)
    return gap.mean > SURE * gap.error


def _values(curve: Curve, start: float, end: float) -> np.ndarray:
    """Those between two fractions of the curve's length."""
    return np.array([value for step, value in curve if start * curve[-1][0] < step <= end * curve[-1][0]])
