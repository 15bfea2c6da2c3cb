"""Soft actor-critic (Haarnoja et al., 2018), with the temperature tuned to hold the policy's entropy."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.registry import register
from drlrun.core.seeds import child_seed
from drlrun.core.settings import Count, Fraction, Positive, PositiveFraction
from drlrun.maths.losses import squared_error
from drlrun.maths.noise import CorrelatedNoise
from drlrun.maths.returns import td_target
from drlrun.nets.critics import Critics
from drlrun.nets.policies import SquashedPolicy
from drlrun.parts.target import Target
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class SACConfig(OffPolicyConfig):
    critics: Count
    tau: PositiveFraction
    noise_correlation: Fraction
    temperature: Positive
    tune_temperature: bool


@register("algo", "sac")
class SAC(OffPolicy):
    """Maximises return plus entropy, off-policy."""

    config: SACConfig
    action_kinds = ("Box",)
    needs_bounded_actions = True

    @classmethod
    def make_policy(cls, blueprint: Blueprint[SACConfig]) -> SquashedPolicy:
        return SquashedPolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[SACConfig]) -> None:
        super().__init__(blueprint)
        config, width = self.config, blueprint.spaces.actions.width
        self.critics = Critics(self.architecture, config.critics)
        self.target_critics = Target(self.critics)
        self.log_temperature = nn.Parameter(torch.tensor(config.temperature).log())
        self.target_entropy = -width

        self.optimizer = self.make_optimizer(self.critics)
        self.policy_optimizer = self.make_optimizer(self.policy)
        self.temperature_optimizer = self.make_optimizer(self.log_temperature, decays=False)
        seed = child_seed(blueprint.seed, "exploration")
        self.exploration = CorrelatedNoise(seed, config.noise_correlation, blueprint.env.num_envs, width)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.policy(observations).sample(self.exploration)

    @tape
    def update(self) -> Metrics:
        batch, temperature = self.sample(), self.log_temperature.detach().exp()

        # The critics move toward y = r + γ (min_i Q′_i(s′, a′) − α log π(a′|s′)), with a′ from the policy.
        with torch.no_grad():
            next_actions, log_probs = self.policy(batch.next_observations).sample_with_log_prob(self.learning_noise)
            next_q = self.target_critics.network.least(batch.next_observations, next_actions)
            targets = td_target(batch.rewards, next_q - temperature * log_probs, batch.terminated, self.config.gamma)
        q = self.critics(batch.observations, batch.actions)
        q_loss = squared_error(q, targets.expand_as(q))
        metrics = {"loss/q": q_loss, "value/q": q.mean(), "gradient/norm": self.optimizer.minimize(q_loss)}

        # The policy climbs min_i Q_i(s, a) − α log π(a|s), through actions that are differentiable in its weights.
        actions, log_probs = self.policy(batch.observations).sample_with_log_prob(self.learning_noise)
        policy_loss = (temperature * log_probs - self.critics.least(batch.observations, actions)).mean()
        self.policy_optimizer.minimize(policy_loss)

        # The temperature α rises while the entropy is below its target.
        entropy = -log_probs.detach().mean()
        if self.config.tune_temperature:
            self.temperature_optimizer.minimize(self.log_temperature * (entropy - self.target_entropy))
        self.target_critics.follow(self.critics, self.config.tau)
        return metrics | {"loss/policy": policy_loss, "policy/entropy": entropy, "policy/temperature": temperature}

    def value(self, observations: Tensor) -> Tensor:
        return self.critics.least(observations, self.policy.greedy(observations))
