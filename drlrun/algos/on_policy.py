"""What the policy-gradient algorithms share: a fresh batch, the chosen estimator, and a critic if it needs one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.errors import require
from drlrun.core.settings import Count, Positive
from drlrun.data.minibatches import minibatches
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import advantages, value_targets
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import EstimatorConfig
from drlrun.maths.losses import explained_variance, squared_error
from drlrun.nets.network import Value
from drlrun.nets.optimizer import Optimizer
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
    episodes_per_batch: Count
    steps_per_batch: Count | None

    def unused(self) -> dict[str, str]:
        return {"algo.episodes_per_batch": "algo.steps_per_batch sizes the batch"} if self.steps_per_batch else {}


@dataclass(frozen=True, kw_only=True)
class CriticFitConfig(OnPolicyConfig):
    value_lr: Positive
    value_epochs: Count
    value_batch_size: Count


class Estimates(NamedTuple):
    observations: Tensor
    actions: Tensor
    log_probs: Tensor  # under the policy that collected them
    advantages: Tensor
    value_targets: Tensor


class OnPolicy(Agent):
    uses_estimator = True
    needs_advantages: ClassVar[bool] = True  # or only their sum, the gradient

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        assert blueprint.estimator
        self.estimator: EstimatorConfig = blueprint.estimator
        self.critic = Value(self.architecture) if "critic" in self.estimator.needs else None
        self.whole_episodes = isinstance(self.config, EpisodesConfig) or "episodes" in self.estimator.needs
        self.estimate = self.tape_if_fixed(self._estimate)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        config, estimator = blueprint.algo, blueprint.estimator
        assert estimator
        require(
            not (cls.needs_advantages and "gradient" in estimator.needs),
            f"{config.name} needs an advantage for each step, and the {estimator.baseline} baseline gives none.",
        )
        if "other_episodes" in estimator.needs and isinstance(config, EpisodesConfig):
            require(
                config.steps_per_batch or config.episodes_per_batch > 1,
                f"The {estimator.baseline} baseline compares episodes, so algo.episodes_per_batch must be 2 or more.",
            )

    @classmethod
    def unused(cls, blueprint: Blueprint) -> dict[str, str]:
        assert blueprint.estimator
        unused = {} if blueprint.spaces.actions.continuous else {"algo.initial_std": "the actions are discrete"}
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
        """A flat batch. If the estimator needs whole episodes, a rollout grows until they have ended."""
        config = self.blueprint.algo
        fewest = 2 if "other_episodes" in self.estimator.needs else 1
        if not self.whole_episodes:
            batch = self.collect_steps(config.rollout_steps).flat()
        elif isinstance(config, RolloutConfig):
            batch = self.collect_episodes(fewest, config.rollout_steps * self.blueprint.env.num_envs)
        elif config.steps_per_batch:
            batch = self.collect_episodes(fewest, config.steps_per_batch)
        else:
            batch = self.collect_episodes(config.episodes_per_batch)
        return self.scaled(batch)

    def sample(self, batch: Transitions) -> Sample:
        return Sample(batch, self.estimator, self.config.gamma, self.policy, self.critic)

    def tape_if_fixed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """For a method that takes a whole batch, whose shape is only fixed when it is a rollout."""
        return method if self.whole_episodes else tape(method)

    def _estimate(self, batch: Transitions) -> tuple[Estimates, Metrics]:
        sample = self.sample(batch)
        with torch.no_grad():
            log_probs = self.policy(batch.observations).log_prob(batch.actions)
        targets = value_targets(sample) if self.critic else torch.zeros_like(log_probs)
        metrics = {"value/explained_variance": explained_variance(sample.values, targets)} if self.critic else {}
        return Estimates(batch.observations, batch.actions, log_probs, advantages(sample), targets), metrics


class Labelled(NamedTuple):
    observations: Tensor
    targets: Tensor


class CriticFit(nn.Module):
    """Regression of the critic on a batch's value targets, for algorithms that train it apart from the policy."""

    def __init__(self, agent: OnPolicy) -> None:
        super().__init__()
        self.config: CriticFitConfig = agent.blueprint.algo
        self.critic, self.noise = agent.critic, agent.learning_noise
        if self.critic:
            self.optimizer: Optimizer = agent.make_optimizer(self.critic, lr=self.config.value_lr)

    def forward(self, sample: Sample) -> Metrics:
        if not self.critic:
            return {}
        rows = Labelled(sample.batch.observations, value_targets(sample))
        explained = explained_variance(sample.values, rows.targets)
        for _ in range(self.config.value_epochs):
            losses = self.update.scan(minibatches(rows, self.config.value_batch_size, self.noise))
        return {"loss/value": losses, "value/explained_variance": explained}

    @tape
    def update(self, rows: Labelled) -> Tensor:
        assert self.critic
        loss = squared_error(self.critic(rows.observations), rows.targets)
        self.optimizer.minimize(loss)
        return loss
