"""Proximal policy optimisation (Schulman et al., 2017)."""

from dataclasses import dataclass

import torch

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import Estimates, OnPolicy, OnPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative, Positive
from drlrun.data.metrics import joined
from drlrun.data.minibatches import update_in_epochs
from drlrun.maths.losses import approximate_kl, squared_error
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class PPOConfig(OnPolicyConfig):
    rollout_steps: Count
    epochs: Count
    estimate_every: Count | None
    batch_size: Count
    clip: Positive
    entropy_weight: NonNegative
    value_weight: NonNegative


@register("algo", "ppo")
class PPO(OnPolicy):
    """Several epochs on each rollout, with no reward for moving the policy far from the one that collected it."""

    config: PPOConfig

    def __init__(self, blueprint: Blueprint[PPOConfig]) -> None:
        super().__init__(blueprint)  # makes the policy π(a|s) and the critic V(s)
        self.optimizer = self.make_optimizer(self.policy, self.critic)
        self.batch_size = min(self.config.batch_size, self.config.rollout_steps * blueprint.env.num_envs)

    def learn(self) -> Metrics:
        config = self.config
        rollout = self.collect()  # by the current policy, which becomes π_old
        batch, metrics = self.estimate(rollout)  # each step's log π_old(a|s), advantage and target for V
        updates, every = [], config.estimate_every or config.epochs
        for done in range(0, config.epochs, every):
            if done:  # the critic has learned since, so its advantages are better; π_old stays
                batch = self.estimate(rollout)[0]._replace(log_probs=batch.log_probs)
            epochs = min(every, config.epochs - done)
            updates.append(update_in_epochs(self.update, batch, self.batch_size, self.learning_noise, epochs))
        return metrics | joined(updates)

    @tape
    def update(self, batch: Estimates) -> Metrics:
        """One step on a minibatch, up E[min(ρA, clip(ρ, 1 − ε, 1 + ε) A)] with ρ = π(a|s) / π_old(a|s)."""
        config, distribution = self.config, self.policy(batch.observations)
        log_ratios = distribution.log_prob(batch.actions) - batch.log_probs
        ratios = log_ratios.exp()
        plain = ratios * batch.advantages
        clipped = ratios.clamp(1 - config.clip, 1 + config.clip) * batch.advantages
        policy_loss = -torch.minimum(plain, clipped).mean()
        entropy = distribution.entropy().mean()

        metrics = {"loss/policy": policy_loss, "policy/entropy": entropy, "policy/kl": approximate_kl(log_ratios)}
        loss = policy_loss - config.entropy_weight * entropy
        if self.critic:  # some estimators need none
            metrics["loss/value"] = squared_error(self.critic(batch.observations), batch.value_targets)
            loss = loss + config.value_weight * metrics["loss/value"]
        return metrics | {"gradient/norm": self.optimizer.minimize(loss)}
