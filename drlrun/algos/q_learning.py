"""What the algorithms that fit Q(s, ·) over Discrete actions share: targets, a gradient step, and ε-greedy acting."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.settings import Fraction
from drlrun.data.transitions import Transitions
from drlrun.maths.distributions import pick
from drlrun.maths.losses import squared_error
from drlrun.maths.q_values import q_target
from drlrun.maths.schedules import ramp
from drlrun.nets.policies import QPolicy, random_actions
from drlrun.tape import tape


class QLearning(Agent):
    action_kinds = ("Discrete",)

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)

    @classmethod
    def make_policy(cls, blueprint: Blueprint) -> QPolicy:
        return QPolicy(blueprint.architecture())

    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).detach().amax(1) * self.reward_scale

    @torch.no_grad()
    def targets(
        self, batch: Transitions, discounts: Tensor | float, valuer: QPolicy, chooser: QPolicy | None = None
    ) -> Tensor:
        """r + γ Q_valuer(s′, a′), where a′ is the chooser's action, or else the valuer's best."""
        next_actions = chooser.greedy(batch.next_observations) if chooser else None
        return q_target(batch.rewards, valuer.q(batch.next_observations), batch.terminated, discounts, next_actions)

    def taken_q(self, batch: Transitions) -> Tensor:
        return pick(self.policy.q(batch.observations), batch.actions)

    def regress(self, batch: Transitions, targets: Tensor) -> Metrics:
        """One step on the squared error of Q(s, a)."""
        q = self.taken_q(batch)
        return self.minimize(squared_error(q, targets), q)

    def minimize(self, loss: Tensor, q: Tensor) -> Metrics:
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": self.optimizer.minimize(loss)}

    def explore(self, observations: Tensor, actions: Tensor, epsilon: Tensor | float) -> Tensor:
        """Each action, or with probability ε a random one."""
        is_random = self.acting_noise.chance(epsilon, actions)
        return torch.where(is_random, random_actions(self.architecture, observations, self.acting_noise), actions)


@dataclass(frozen=True, kw_only=True)
class EpsilonGreedyConfig(GradientConfig):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction


class EpsilonGreedy(QLearning):
    config: EpsilonGreedyConfig

    def epsilon(self) -> Tensor:
        return ramp(self.config.epsilon_start, self.config.epsilon_end, self.config.epsilon_fraction, self.progress)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.explore(observations, self.policy.greedy(observations), self.epsilon())

    def minimize(self, loss: Tensor, q: Tensor) -> Metrics:
        return super().minimize(loss, q) | {"policy/epsilon": self.epsilon()}
