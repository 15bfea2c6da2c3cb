"""Online Q-learning (Watkins, 1989): act, then take one gradient step on that one transition."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.registry import register
from drlrun.core.settings import Fraction
from drlrun.data.transitions import Transitions
from drlrun.maths.distributions import pick
from drlrun.maths.losses import squared_error
from drlrun.maths.returns import td_target
from drlrun.maths.schedules import ramp
from drlrun.nets.policies import QPolicy
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class OnlineQConfig(GradientConfig):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction


@register("algo", "online_q")
class OnlineQ(Agent):
    """Q-learning with no replay and no target network."""

    config: OnlineQConfig
    policy: QPolicy
    action_kinds = ("Discrete",)
    scaled_values = True

    @classmethod
    def make_policy(cls, blueprint: Blueprint[OnlineQConfig]) -> QPolicy:
        return QPolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[OnlineQConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)

    def epsilon(self) -> Tensor:
        return ramp(self.config.epsilon_start, self.config.epsilon_end, self.config.epsilon_fraction, self.progress)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.explorer.epsilon_greedy(observations, self.policy.greedy(observations), self.epsilon())

    def learn(self) -> Metrics:
        return self.update(self.collect_steps(1))

    @tape
    def update(self, step: Transitions) -> Metrics:
        """Q(s, a) moves toward r + γ max_a′ Q(s′, a′)."""
        batch = self.scaled(step.flat())
        targets = td_target(batch.rewards, self.value(batch.next_observations), batch.terminated, self.config.gamma)
        q = pick(self.policy.q(batch.observations), batch.actions)
        loss = squared_error(q, targets)
        norm = self.optimizer.minimize(loss)
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": norm, "policy/epsilon": self.epsilon()}

    @torch.no_grad()
    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).amax(1)
