"""The off-policy policy gradient: several steps on one batch, whose policy is older at each, by importance sampling."""

from dataclasses import dataclass

import torch

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import OnPolicy, OnPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative, Positive
from drlrun.estimators.gradient import policy_gradient
from drlrun.estimators.reweighted import Reweighted, WeightLimit
from drlrun.maths.importance import Importance


@dataclass(frozen=True, kw_only=True)
class OffPolicyPGConfig(OnPolicyConfig):
    episodes_per_batch: Count | None
    steps_per_batch: Count | None
    epochs: Count
    importance: Importance
    max_weight: WeightLimit | None
    entropy_weight: NonNegative
    value_lr: Positive
    value_epochs: Count
    value_batch_size: Count

    def needs_advantages(self) -> bool:
        return False


@register("algo", "offpolicy_pg")
class OffPolicyPG(OnPolicy):
    """The policy gradient from episodes that an older policy played."""

    config: OffPolicyPGConfig

    def __init__(self, blueprint: Blueprint[OffPolicyPGConfig]) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy)
        config = self.config
        self.fit_critic = self.make_critic_fit(config.value_lr, config.value_epochs, config.value_batch_size)

    def learn(self) -> Metrics:
        config, batch = self.config, self.collect()
        with torch.no_grad(), self.modes(training=False):
            old_log_probs = self.policy(batch.observations).log_prob(batch.actions)
        for _ in range(config.epochs):
            sample = Reweighted.of(self.sample(batch), old_log_probs, config.importance, config.max_weight)
            gradient, metrics = policy_gradient(sample, config.entropy_weight)
            metrics["gradient/norm"] = self.optimizer.descend(-gradient)
        return metrics | sample.diagnostics() | self.fit_critic(batch)
