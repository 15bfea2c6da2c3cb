"""Policy iteration from samples: collect ε-greedily, fit Q^π, and make the policy greedy in it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Fraction
from drlrun.maths.distributions import pick
from drlrun.maths.losses import squared_error
from drlrun.maths.returns import td_target
from drlrun.maths.schedules import ramp
from drlrun.nets.policies import QPolicy
from drlrun.parts.target import Target
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class FittedPolicyIterationConfig(OffPolicyConfig):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction


@register("algo", "fitted_policy_iteration")
class FittedPolicyIteration(OffPolicy):
    """Each round fits Q to r + γ Q(s′, π(s′)) with π held still. The next π is greedy in that fit."""

    config: FittedPolicyIterationConfig
    policy: QPolicy
    action_kinds = ("Discrete",)

    @classmethod
    def make_policy(cls, blueprint: Blueprint[FittedPolicyIterationConfig]) -> QPolicy:
        return QPolicy(blueprint.architecture())

    def __init__(self, blueprint: Blueprint[FittedPolicyIterationConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        self.evaluated = Target(self.policy)  # π
        self.periodic[self.config.train_every] = self.improve

    def epsilon(self) -> Tensor:
        return ramp(self.config.epsilon_start, self.config.epsilon_end, self.config.epsilon_fraction, self.progress)

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.explorer.epsilon_greedy(observations, self.policy.greedy(observations), self.epsilon())

    def improve(self) -> None:
        """Policy improvement: π becomes greedy in the latest Q."""
        self.evaluated.follow(self.policy)

    @tape
    def update(self) -> Metrics:
        """Policy evaluation. Older steps serve too, since the target asks π for the next action."""
        batch = self.sample()
        with torch.no_grad():
            next_actions = self.evaluated.network.greedy(batch.next_observations)
            next_q = pick(self.policy.q(batch.next_observations), next_actions)
        q = pick(self.policy.q(batch.observations), batch.actions)
        loss = squared_error(q, td_target(batch.rewards, next_q, batch.terminated, self.config.gamma))
        norm = self.optimizer.minimize(loss)
        return {"loss/q": loss, "value/q": q.mean(), "gradient/norm": norm, "policy/epsilon": self.epsilon()}

    def value(self, observations: Tensor) -> Tensor:
        return self.policy.q(observations).amax(1)
