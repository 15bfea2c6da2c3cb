"""Synchronous advantage actor-critic (Mnih et al., 2016)."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import OnPolicy, OnPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import advantages, value_targets
from drlrun.maths.losses import squared_error
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class A2CConfig(OnPolicyConfig):
    rollout_steps: Count
    entropy_weight: NonNegative
    value_weight: NonNegative


@register("algo", "a2c")
class A2C(OnPolicy):
    """One step of the policy and the critic together, on a short rollout of many envs."""

    config: A2CConfig

    def __init__(self, blueprint: Blueprint[A2CConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy, self.critic)

    def learn(self) -> Metrics:
        return self.update(self.collect())

    @tape
    def update(self, batch: Transitions) -> Metrics:
        sample, distribution = self.sample(batch), self.policy(batch.observations)
        policy_loss = -(distribution.log_prob(batch.actions) * advantages(sample)).mean()
        entropy = distribution.entropy().mean()

        metrics = {"loss/policy": policy_loss, "policy/entropy": entropy}
        loss = policy_loss - self.config.entropy_weight * entropy
        if self.critic:
            metrics["loss/value"] = squared_error(self.critic(batch.observations), value_targets(sample))
            loss = loss + self.config.value_weight * metrics["loss/value"]
        return metrics | {"gradient/norm": self.optimizer.minimize(loss)}
