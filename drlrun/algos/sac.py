"""Soft actor-critic (Haarnoja et al., 2018), with the temperature tuned to hold the policy's entropy."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.continuous import ContinuousConfig, ContinuousControl
from drlrun.core.registry import register
from drlrun.core.settings import Positive
from drlrun.nets.policies import SquashedPolicy
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class SACConfig(ContinuousConfig):
    temperature: Positive
    tune_temperature: bool


@register("algo", "sac")
class SAC(ContinuousControl):
    """Maximises return plus entropy, off-policy."""

    config: SACConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.log_temperature = nn.Parameter(torch.tensor(self.config.temperature).log())
        self.temperature_optimizer = self.make_optimizer(nn.ParameterList([self.log_temperature]))
        self.target_entropy = -blueprint.spaces.actions.width

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> SquashedPolicy:
        return SquashedPolicy(blueprint.architecture())

    @tape
    def act(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            return self.policy(observations).sample(self.exploration)

    @tape
    def update(self) -> Metrics:
        batch, temperature = self.sample(), self.log_temperature.detach().exp()
        with torch.no_grad():
            next_actions, log_probs = self.policy(batch.next_observations).sample_with_log_prob(self.learning_noise)
            next_q = self.target_critics.network.least(batch.next_observations, next_actions)
        metrics = self.fit_critics(batch, next_q - temperature * log_probs)

        actions, log_probs = self.policy(batch.observations).sample_with_log_prob(self.learning_noise)
        policy_loss = (temperature * log_probs - self.critics.least(batch.observations, actions)).mean()
        self.policy_optimizer.minimize(policy_loss)

        entropy = -log_probs.detach().mean()
        if self.config.tune_temperature:
            self.temperature_optimizer.minimize(self.log_temperature * (entropy - self.target_entropy))
        self.target_critics.follow(self.critics, self.config.tau)
        return metrics | {"loss/policy": policy_loss, "policy/entropy": entropy, "policy/temperature": temperature}
