"""The base of the policy-gradient algorithms: a fresh batch, the chosen estimator, and a critic if it needs one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.errors import require
from drlrun.core.settings import InitialSpread
from drlrun.data.transitions import Transitions, with_fields
from drlrun.estimators.gradient import advantages, value_targets
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import EstimatorConfig
from drlrun.maths.losses import explained_variance
from drlrun.nets.network import Value
from drlrun.nets.policies import Policy, StochasticPolicy
from drlrun.parts.batch_size import size_of_batch
from drlrun.parts.critic_fit import CriticFit
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class OnPolicyConfig(GradientConfig):
    """A subclass has one or more of the `alternatives`. The first that is set sizes the batch."""

    alternatives = ("steps_per_batch", "episodes_per_batch", "rollout_steps")

    initial_std: InitialSpread

    def needs_advantages(self) -> bool:
        """One for each step, or else only their sum, the gradient."""
        return True

    def unused(self) -> dict[str, str]:
        sizes = [key for key in self.alternatives if getattr(self, key, None)]
        return {f"algo.{key}": f"algo.{sizes[0]} sizes the batch" for key in sizes[1:]}


class Estimates(NamedTuple):
    """What `estimate` makes of a batch. The batch's extras follow these fields."""

    observations: Tensor
    actions: Tensor
    log_probs: Tensor  # under the policy that collected them
    advantages: Tensor
    value_targets: Tensor


class OnPolicy(Agent):
    config: OnPolicyConfig
    uses_estimator = takes_memory = scaled_values = True

    def __init__(self, blueprint: Blueprint[Any]) -> None:
        super().__init__(blueprint)
        assert blueprint.estimator
        self.estimator: EstimatorConfig = blueprint.estimator
        self.critic = Value(self.architecture) if "critic" in self.estimator.needs else None
        self.size = size_of_batch(self.config, self.estimator, blueprint.env.num_envs)

    @classmethod
    def make_policy(cls, blueprint: Blueprint[OnPolicyConfig]) -> Policy:
        return StochasticPolicy(blueprint.architecture(), blueprint.algo.initial_std)

    def collect(self) -> Transitions:
        """A batch from the current policy, with a row for each step and the rewards to learn from."""
        if self.size.rollout_steps:
            return self._flatten(self.collect_steps(self.size.rollout_steps))
        return self.scaled(self.collect_episodes(self.size.episodes, self.size.steps))

    def sample(self, batch: Transitions) -> Sample:
        """The batch as the estimator reads it, for `advantages` and `value_targets`."""
        return Sample(batch, self.estimator, self.config.gamma, self.policy, self._critic if self.critic else None)

    @tape
    def estimate(self, batch: Transitions) -> tuple[Estimates, Metrics]:
        """All that several updates on one batch need from the networks as they are now."""
        with self.modes(training=False):
            sample = self.sample(batch)
            with torch.no_grad():
                log_probs = self.policy(batch.observations).log_prob(batch.actions)
            targets = value_targets(sample) if self.critic else torch.zeros_like(log_probs)
            estimates = Estimates(batch.observations, batch.actions, log_probs, advantages(sample), targets)
        metrics = {"value/explained_variance": explained_variance(sample.values, targets)} if self.critic else {}
        return with_fields(estimates, batch.extras), metrics

    def make_critic_fit(self, lr: float, epochs: int, batch_size: int) -> Callable[[Transitions], Metrics]:
        """A function that fits the critic to a batch, apart from the policy. Without a critic it does nothing."""
        if not self.critic:
            return lambda batch: {}
        self.value_optimizer = self.make_optimizer(self.critic, lr=lr)
        return CriticFit(self.critic, self.value_optimizer, self.sample, self.learning_noise, epochs, batch_size)

    def value(self, observations: Tensor) -> Tensor | None:
        return self._critic(observations) if self.critic else None

    @classmethod
    def check(cls, blueprint: Blueprint[Any]) -> None:
        super().check(blueprint)
        config: OnPolicyConfig = blueprint.algo
        estimator, num_envs = blueprint.estimator, blueprint.env.num_envs
        assert estimator
        require(
            not (config.needs_advantages() and "gradient" in estimator.needs),
            f"{config.name} needs an advantage for each step, and the {estimator.baseline} baseline gives none. "
            "Choose estimator.baseline=optimal, or algo=reinforce.",
        )
        require(
            size_of_batch(config, estimator, num_envs).rollout_steps * num_envs != 1 or not estimator.normalize,
            "A batch of one step has a normalised advantage of 0. Set estimator.normalize=false.",
        )

    @classmethod
    def unused(cls, blueprint: Blueprint[Any]) -> dict[str, str]:
        assert blueprint.estimator
        unused = super().unused(blueprint)
        if not blueprint.spaces.actions.continuous:
            unused["algo.initial_std"] = "the actions are discrete"
        if "critic" not in blueprint.estimator.needs:
            keys = [key for key in vars(blueprint.algo) if key.startswith("value_")]
            unused |= {f"algo.{key}": "the estimator uses no critic" for key in keys}
        return unused

    def _critic(self, observations: Tensor) -> Tensor:
        assert self.critic
        with self.modes(training=False):
            return self.critic(observations)

    @tape
    def _flatten(self, rollout: Transitions) -> Transitions:
        return self.scaled(rollout.flat())
