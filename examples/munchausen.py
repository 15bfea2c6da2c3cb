"""Your own off-policy algorithm: Munchausen DQN (Vieillard et al., 2020), which adds α τ log π(a|s) to each reward.

drlrun train "plugins=[munchausen]" algo=munchausen total_steps=30000
"""

from dataclasses import dataclass

from torch import Tensor

from drlrun import register
from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.settings import Count, Fraction, Positive
from drlrun.maths.distributions import pick
from drlrun.maths.losses import squared_error
from drlrun.maths.returns import td_target
from drlrun.nets.policies import QPolicy
from drlrun.parts.target import Target
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class MunchausenConfig(OffPolicyConfig):
    alpha: Fraction = 0.9
    temperature: Positive = 0.03
    epsilon: Fraction = 0.1
    target_every: Count = 200


@register("algo", "munchausen")
class Munchausen(OffPolicy):
    """Soft Q-learning with a bonus for the actions that the policy already favours."""

    config: MunchausenConfig
    action_kinds = ("Discrete",)

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> QPolicy:
        return QPolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)  # makes self.replay, and the round that fills it and calls `update`
        self.optimizer = self.make_optimizer(self.policy)
        self.target = Target(self.policy)
        self.periodic[self.config.target_every] = lambda: self.target.follow(self.policy)

    @tape
    def act(self, observations: Tensor) -> Tensor:
        return self.explorer.epsilon_greedy(observations, self.policy.greedy(observations), self.config.epsilon)

    @tape
    def update(self) -> Metrics:
        batch, tau = self.sample(), self.config.temperature
        log_policy = (self.target.network.q(batch.observations) / tau).log_softmax(1)
        bonus = self.config.alpha * (tau * pick(log_policy, batch.actions)).clamp(min=-1)
        next_q = self.target.network.q(batch.next_observations)
        next_log_policy = (next_q / tau).log_softmax(1)
        next_values = (next_log_policy.exp() * (next_q - tau * next_log_policy)).sum(1)
        targets = td_target(batch.rewards + bonus, next_values, batch.terminated, self.config.gamma)

        loss = squared_error(pick(self.policy.q(batch.observations), batch.actions), targets)
        self.optimizer.minimize(loss)
        return {"loss/q": loss}

    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).amax(1)
