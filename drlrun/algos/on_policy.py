"""What the policy-gradient algorithms share: a fresh batch, the chosen estimator, and a critic if it needs one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.errors import require
from drlrun.core.settings import Count, Positive
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import advantages, value_targets
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import EstimatorConfig
from drlrun.maths.losses import explained_variance
from drlrun.nets.network import Value
from drlrun.nets.policies import Policy, StochasticPolicy
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class OnPolicyConfig(GradientConfig):
    initial_std: Positive


@dataclass(frozen=True, kw_only=True)
class RolloutConfig(OnPolicyConfig):
    rollout_steps: Count


@dataclass(frozen=True, kw_only=True)
class EpisodesConfig(OnPolicyConfig):
    episodes_per_batch: Count | None
    steps_per_batch: Count | None

    def unused(self) -> dict[str, str]:
        sizes = [key for key in ("steps_per_batch", "episodes_per_batch", "rollout_steps") if getattr(self, key, None)]
        return {f"algo.{key}": f"algo.{sizes[0]} sizes the batch" for key in sizes[1:]}


class WholeEpisodes(NamedTuple):
    """The size of a batch: at least this many episodes, and this many steps."""

    episodes: int
    steps: int


def whole_episodes(blueprint: Blueprint) -> WholeEpisodes | None:
    """None for rollouts of a fixed length. If the estimator needs whole episodes, one grows until they have ended."""
    assert blueprint.estimator
    config, needs = blueprint.algo, blueprint.estimator.needs
    fewest = 2 if "other_episodes" in needs else 1
    if isinstance(config, EpisodesConfig) and config.steps_per_batch:
        return WholeEpisodes(fewest, config.steps_per_batch)
    if isinstance(config, EpisodesConfig) and config.episodes_per_batch:
        require_episodes_to_compare(blueprint.estimator, config.episodes_per_batch)
        return WholeEpisodes(config.episodes_per_batch, 0)
    require(isinstance(config, RolloutConfig), "Size the batch with algo.episodes_per_batch or algo.steps_per_batch.")
    return WholeEpisodes(fewest, config.rollout_steps * blueprint.env.num_envs) if "episodes" in needs else None


def unused_spread(blueprint: Blueprint) -> dict[str, str]:
    return {} if blueprint.spaces.actions.continuous else {"algo.initial_std": "the actions are discrete"}


def require_episodes_to_compare(estimator: EstimatorConfig, episodes_per_batch: int) -> None:
    require(
        episodes_per_batch > 1 or "other_episodes" not in estimator.needs,
        f"The {estimator.baseline} baseline compares episodes: set algo.episodes_per_batch to 2 or more.",
    )


class Estimates(NamedTuple):
    observations: Tensor
    actions: Tensor
    log_probs: Tensor  # under the policy that collected them
    advantages: Tensor
    value_targets: Tensor


class OnPolicy(Agent):
    uses_estimator = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        assert blueprint.estimator
        self.estimator: EstimatorConfig = blueprint.estimator
        self.critic = Value(self.architecture) if "critic" in self.estimator.needs else None
        self.whole_episodes = whole_episodes(blueprint)
        self.estimate = self.tape_if_fixed(self._estimate)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        config, estimator = blueprint.algo, blueprint.estimator
        assert estimator
        require(
            not (cls.needs_advantages(config) and "gradient" in estimator.needs),
            f"{config.name} needs an advantage for each step, and the {estimator.baseline} baseline gives none. "
            "Choose estimator.baseline=optimal, or algo=reinforce.",
        )
        if not whole_episodes(blueprint):
            require(
                config.rollout_steps * blueprint.env.num_envs > 1 or not estimator.normalize,
                "A batch of one step has a normalised advantage of 0. Set estimator.normalize=false.",
            )

    @classmethod
    def needs_advantages(cls, config: Any) -> bool:
        """Or only their sum, the gradient."""
        return True

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        assert blueprint.estimator
        unused = super().unused(blueprint) | unused_spread(blueprint)
        if "critic" not in blueprint.estimator.needs:
            keys = [key for key in vars(blueprint.algo) if key.startswith("value_")]
            unused |= {f"algo.{key}": "the estimator uses no critic" for key in keys}
        return unused

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> Policy:
        return StochasticPolicy(blueprint.architecture(), blueprint.algo.initial_std)

    def value(self, observations: Tensor) -> Tensor | None:
        return self.critic(observations).detach() * self.reward_scale if self.critic else None

    def collect(self) -> Transitions:
        """A flat batch, with the rewards to learn from."""
        if self.whole_episodes:
            return self.scaled(self.collect_episodes(*self.whole_episodes))
        return self._flatten(self.collect_steps(self.blueprint.algo.rollout_steps))

    def sample(self, batch: Transitions) -> Sample:
        return Sample(batch, self.estimator, self.config.gamma, self.policy, self.critic)

    def tape_if_fixed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """For a method that takes a whole batch, whose shape is only fixed when it is a rollout."""
        return method if self.whole_episodes else tape(method)

    @tape
    def _flatten(self, rollout: Transitions) -> Transitions:
        return self.scaled(rollout.flat())

    def _estimate(self, batch: Transitions) -> tuple[Estimates, Metrics]:
        sample = self.sample(batch)
        with torch.no_grad():
            log_probs = self.policy(batch.observations).log_prob(batch.actions)
        targets = value_targets(sample) if self.critic else torch.zeros_like(log_probs)
        metrics = {"value/explained_variance": explained_variance(sample.values, targets)} if self.critic else {}
        return Estimates(batch.observations, batch.actions, log_probs, advantages(sample), targets), metrics
