"""PPO's way to improve a policy on a batch, for every algorithm that has rewards to give it."""

from dataclasses import dataclass

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import Estimates, OnPolicy, RolloutConfig
from drlrun.core.settings import Count, NonNegative, Positive
from drlrun.data.minibatches import passes
from drlrun.data.transitions import Transitions
from drlrun.maths.losses import approximate_kl, clipped_surrogate, squared_error
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class ProximalConfig(RolloutConfig):
    epochs: Count
    batch_size: Count
    clip: Positive
    entropy_weight: NonNegative
    value_weight: NonNegative


class Proximal(OnPolicy):
    config: ProximalConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.optimizer = self.make_optimizer(self.policy, self.critic)
        self.batch_size = min(self.config.batch_size, self.config.rollout_steps * blueprint.env.num_envs)

    def improve(self, batch: Transitions) -> Metrics:
        estimates, metrics = self.estimate(batch)
        for minibatches in passes(estimates, self.batch_size, self.learning_noise, self.config.epochs):
            metrics |= self.update.scan(minibatches)
        return metrics

    @tape
    def update(self, batch: Estimates) -> Metrics:
        distribution = self.policy(batch.observations)
        log_ratios = distribution.log_prob(batch.actions) - batch.log_probs
        policy_loss = -clipped_surrogate(log_ratios.exp(), batch.advantages, self.config.clip)
        entropy = distribution.entropy().mean()

        metrics = {"loss/policy": policy_loss, "policy/entropy": entropy, "policy/kl": approximate_kl(log_ratios)}
        loss = policy_loss - self.config.entropy_weight * entropy
        if self.critic:
            metrics["loss/value"] = squared_error(self.critic(batch.observations), batch.value_targets)
            loss = loss + self.config.value_weight * metrics["loss/value"]
        return metrics | {"gradient/norm": self.optimizer.minimize(loss)}
