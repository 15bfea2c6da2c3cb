"""How much an on-policy algorithm collects for one iteration."""

from typing import NamedTuple

from drlrun.core.errors import require
from drlrun.core.settings import Settings
from drlrun.estimators.settings import EstimatorConfig


class BatchSize(NamedTuple):
    """A rollout of so many steps in each env; or else whole episodes, at least so many and so long in all."""

    rollout_steps: int = 0
    episodes: int = 0
    steps: int = 0


def size_of_batch(algo: Settings, estimator: EstimatorConfig, num_envs: int) -> BatchSize:
    """If the estimator needs whole episodes, a rollout grows until they have ended."""
    keys, fewest = vars(algo), 2 if "other_episodes" in estimator.needs else 1
    if steps := keys.get("steps_per_batch"):
        return BatchSize(episodes=fewest, steps=steps)
    if episodes := keys.get("episodes_per_batch"):
        require(
            episodes >= fewest,
            f"The {estimator.baseline} baseline compares episodes: set algo.episodes_per_batch to 2 or more.",
        )
        return BatchSize(episodes=episodes)
    require(keys.get("rollout_steps"), "Size the batch with algo.episodes_per_batch or algo.steps_per_batch.")
    if "episodes" in estimator.needs:
        return BatchSize(episodes=fewest, steps=keys["rollout_steps"] * num_envs)
    return BatchSize(keys["rollout_steps"])
