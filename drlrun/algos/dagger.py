"""Dataset aggregation (Ross et al., 2011)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.registry import register
from drlrun.core.settings import Count, ExpertSource, Fraction
from drlrun.data.minibatches import update_at_random
from drlrun.maths.losses import negative_log_likelihood
from drlrun.maths.schedules import ramp
from drlrun.parts.demonstrations import NO_REWARD, Aggregate, Examples
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class DAggerConfig(GradientConfig):
    expert: ExpertSource
    batch_size: Count
    rollout_steps: Count
    updates_per_train: Count
    beta_start: Fraction
    beta_end: Fraction
    beta_fraction: Fraction

    def unused(self) -> dict[str, str]:
        return NO_REWARD


@register("algo", "dagger")
class DAgger(Agent):
    """The expert labels the states that the learner visits, so that it learns to recover from its own mistakes."""

    config: DAggerConfig

    def __init__(self, blueprint: Blueprint[DAggerConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.aggregate = Aggregate(blueprint.spaces)

    def learn(self) -> Metrics:
        config, new = self.config, self.visit_and_label()
        with self.modes(training=False):
            metrics = {"loss/held_out": new.loss(self.policy), "policy/beta": self.beta()}
        examples, count = self.aggregate.add(new), config.updates_per_train
        return metrics | update_at_random(self.update, examples, config.batch_size, self.learning_noise, count)

    def visit_and_label(self) -> Examples:
        """Each env step costs one label, and no more are asked for than total_steps needs."""
        left = math.ceil((self.blueprint.total_steps - self.steps) / self.blueprint.env.num_envs)
        visited = self.collect_steps(min(self.config.rollout_steps, left), self.ask_and_act)
        return Examples(visited.observations.flatten(0, 1), visited.extras["labels"].flatten(0, 1))

    def ask_and_act(self, observations: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        assert self.blueprint.expert
        labels = self.blueprint.expert(observations)
        return self.mix(observations, labels), {"labels": labels}

    def beta(self) -> Tensor:
        return ramp(self.config.beta_start, self.config.beta_end, self.config.beta_fraction, self.progress)

    @tape
    @torch.no_grad()
    def mix(self, observations: Tensor, labels: Tensor) -> Tensor:
        """The expert's action with probability β, and else the learner's greedy one, as it will act in the end."""
        follow_expert = self.acting_noise.chance(self.beta(), labels)
        return torch.where(follow_expert, labels, self.policy.greedy(observations))

    @tape
    def update(self, batch: Examples) -> Metrics:
        loss = negative_log_likelihood(self.policy(batch.observations), batch.actions)
        self.optimizer.minimize(loss)
        return {"loss/policy": loss}
