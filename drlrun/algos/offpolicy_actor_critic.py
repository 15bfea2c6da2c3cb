"""An actor-critic on replayed states. The stored actions came from older policies, so they train only the critic."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.off_policy import OffPolicy, OffPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import NonNegative, Positive, PositiveFraction, Range
from drlrun.maths.distributions import Categorical
from drlrun.maths.losses import squared_error
from drlrun.maths.returns import td_target
from drlrun.nets.critics import ActionValue
from drlrun.parts.target import Target
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class OffPolicyActorCriticConfig(OffPolicyConfig):
    value_lr: Positive
    tau: PositiveFraction
    action_samples: Annotated[int, Range(1, 64, "a whole number from 1 to 64")]
    entropy_weight: NonNegative


@register("algo", "offpolicy_actor_critic")
class OffPolicyActorCritic(OffPolicy):
    """Fits Q from replay, and steps along ∇ log π(a|s) Q(s, a) with fresh actions."""

    config: OffPolicyActorCriticConfig

    def __init__(self, blueprint: Blueprint[OffPolicyActorCriticConfig]) -> None:
        super().__init__(blueprint)
        self.critic = ActionValue(self.architecture)
        self.target = Target(self.critic)
        self.optimizer = self.make_optimizer(self.policy)
        self.critic_optimizer = self.make_optimizer(self.critic, lr=self.config.value_lr)

    @tape
    def update(self) -> Metrics:
        batch, count = self.sample(), self.config.action_samples
        with torch.no_grad():
            next_actions = self.policy(batch.next_observations).sample(self.learning_noise)
            next_q = self.target.network(batch.next_observations, next_actions)
        targets = td_target(batch.rewards, next_q, batch.terminated, self.config.gamma)
        q_loss = squared_error(self.critic(batch.observations, batch.actions), targets)
        self.critic_optimizer.minimize(q_loss)
        self.target.follow(self.critic, self.config.tau)

        distribution = self.policy(batch.observations)
        with torch.no_grad():
            fresh = [distribution.sample(self.learning_noise) for _ in range(count)]
            q = torch.stack([self.critic(batch.observations, actions) for actions in fresh])
            others = (q.sum(0) - q) / max(count - 1, 1)  # a baseline that does not depend on the action, or 0
        policy_loss = -(torch.stack([distribution.log_prob(actions) for actions in fresh]) * (q - others)).mean()
        entropy = distribution.entropy().mean()
        norm = self.optimizer.minimize(policy_loss - self.config.entropy_weight * entropy)
        return {"loss/q": q_loss, "loss/policy": policy_loss, "policy/entropy": entropy, "gradient/norm": norm}

    def value(self, observations: Tensor) -> Tensor:
        """Σ_a π(a|s) Q(s, a) where the actions can be listed, and else Q at the policy's mode."""
        distribution = self.policy(observations)
        if isinstance(distribution, Categorical):
            return (distribution.log_probs.exp() * self.critic.outputs(observations)).sum(1)
        return self.critic(observations, distribution.mode())
