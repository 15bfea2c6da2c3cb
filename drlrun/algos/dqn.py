"""Deep Q-learning (Mnih et al., 2015)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, Fraction
from drlrun.maths.distributions import pick
from drlrun.maths.losses import huber_error
from drlrun.maths.returns import td_target
from drlrun.maths.schedules import multiples_passed, ramp
from drlrun.nets.network import Target
from drlrun.nets.policies import QPolicy, random_actions
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class DQNConfig(OffPolicyConfig):
    target_every: Count
    double: bool
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction


@register("algo", "dqn")
class DQN(OffPolicy):
    """Q-learning from a replay buffer, toward a target network."""

    config: DQNConfig
    action_kinds = ("Discrete",)

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.target = Target(self.policy)

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> QPolicy:
        return QPolicy(blueprint.architecture())

    def epsilon(self) -> Tensor:
        return ramp(self.config.epsilon_start, self.config.epsilon_end, self.config.epsilon_fraction, self.progress)

    @tape
    def act(self, observations: Tensor) -> Tensor:
        explore = self.acting_noise.uniform(len(observations)) < self.epsilon()
        random = random_actions(self.architecture, observations, self.acting_noise)
        return torch.where(explore, random, self.policy.greedy(observations))

    @tape
    def update(self) -> Metrics:
        batch = self.sample()
        with torch.no_grad():
            next_q = self.target.network.q(batch.next_observations)
            next_actions = self.policy.greedy(batch.next_observations) if self.config.double else next_q.argmax(1)
            targets = td_target(batch.rewards, pick(next_q, next_actions), batch.terminated, self.config.gamma)
        q = pick(self.policy.q(batch.observations), batch.actions)
        loss = huber_error(q, targets)
        norm = self.optimizer.minimize(loss)
        return {"loss/q": loss, "value/q": q.mean(), "policy/epsilon": self.epsilon(), "gradient/norm": norm}

    def after_collecting(self, steps_before: int) -> None:
        if multiples_passed(self.config.target_every, steps_before, self.steps):
            self.copy_to_target()

    @tape
    def copy_to_target(self) -> None:
        self.target.follow(self.policy)

    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).detach().amax(1) * self.reward_scale
