"""Adversarial inverse RL (Fu et al., 2018), with PPO's update for the policy."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import Estimates, OnPolicy, OnPolicyConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, ExpertSource, Location, NonNegative, Positive
from drlrun.data.minibatches import random_minibatches, update_in_epochs
from drlrun.data.transitions import Transitions
from drlrun.maths.inverse import clipped_log_prob, shaped, surprise
from drlrun.maths.losses import approximate_kl, clipped_surrogate, squared_error
from drlrun.nets.network import Value
from drlrun.nets.rewards import Reward
from drlrun.parts.demonstrations import NO_REWARD, require_source, unused_source
from drlrun.tape import scan, tape

OFFSET_GAIN = 10  # Adam moves a lone number far more slowly than a network's output


@dataclass(frozen=True, kw_only=True)
class AIRLConfig(OnPolicyConfig):
    dataset: Location | None
    expert: ExpertSource | None
    expert_episodes: Count
    state_only: bool
    reward_penalty: NonNegative
    reward_lr: Positive
    reward_updates: Count
    rollout_steps: Count
    epochs: Count
    batch_size: Count
    clip: Positive
    entropy_weight: NonNegative
    value_weight: NonNegative

    def __post_init__(self) -> None:
        require_source(self.name, self.dataset, self.expert)

    def unused(self) -> dict[str, str]:
        return NO_REWARD | unused_source(self.dataset)


class Moves(NamedTuple):
    """Transitions without their rewards."""

    observations: Tensor
    actions: Tensor
    next_observations: Tensor
    terminated: Tensor

    @classmethod
    def of(cls, steps: Transitions) -> "Moves":
        return cls(*(getattr(steps, field) for field in cls._fields))


@register("algo", "airl")
class AIRL(OnPolicy):
    """A discriminator built on a reward tells the expert's steps from the policy's. The policy earns its logit."""

    config: AIRLConfig
    takes_memory = False
    dataset_fields = ("next_observations", "terminated")

    def __init__(self, blueprint: Blueprint[AIRLConfig]) -> None:
        super().__init__(blueprint)
        assert blueprint.dataset
        self.demonstrated = Moves.of(blueprint.dataset)
        self.reward = Reward(self.architecture, self.config.state_only)  # what `reward_from` reads
        self.potential = Value(self.architecture)
        self.offset = nn.Parameter(torch.tensor(0.0))

        self.optimizer = self.make_optimizer(self.policy, self.critic)
        discriminator = self.reward, self.potential, nn.ParameterList([self.offset])
        self.reward_optimizer = self.make_optimizer(*discriminator, lr=self.config.reward_lr)
        self.batch_size = min(self.config.batch_size, self.config.rollout_steps * blueprint.env.num_envs)

    def learn(self) -> Metrics:
        config, noise, rollout = self.config, self.learning_noise, self.collect()
        expert = random_minibatches(self.demonstrated, config.batch_size, noise, config.reward_updates)
        own = random_minibatches(Moves.of(rollout), config.batch_size, noise, config.reward_updates)
        discriminated = scan(self.discriminate, expert, own)

        batch, metrics = self.estimate(self.rewarded(rollout))
        return discriminated | metrics | update_in_epochs(self.update, batch, self.batch_size, noise, config.epochs)

    @tape
    def discriminate(self, expert: Moves, own: Moves) -> Metrics:
        """The offset joins every logit. It is the absorbing state's whole logit, since the reward there is 0."""
        gamma, offset = self.config.gamma, OFFSET_GAIN * self.offset
        rewards = [self.reward(moves.observations, moves.actions, moves.next_observations) for moves in (expert, own)]
        loss = surprise(self.logits(expert, rewards[0]) + offset, offset, expert.terminated, gamma)
        loss = loss + surprise(-self.logits(own, rewards[1]) - offset, -offset, own.terminated, gamma)
        size = (torch.cat(rewards) + offset).square().mean()
        self.reward_optimizer.minimize(loss + self.config.reward_penalty * size)
        return {"loss/discriminator": loss, "reward/expert": rewards[0].mean(), "reward/own": rewards[1].mean()}

    def logits(self, moves: Moves, rewards: Tensor) -> Tensor:
        """log D − log(1 − D) = f(s, a, s′) − log π(a|s), since D = exp f / (exp f + π)."""
        potentials = self.potential(moves.observations), self.potential(moves.next_observations)
        return shaped(rewards, *potentials, moves.terminated, self.config.gamma) - self.log_probs(moves)

    @torch.no_grad()
    def log_probs(self, moves: Moves) -> Tensor:
        """Noise that the env clips away must not count as entropy, or the policy's spread would grow without end."""
        distribution, space = self.policy(moves.observations), self.architecture.actions
        if space.continuous and space.bounded:
            return clipped_log_prob(distribution, moves.actions)
        return distribution.log_prob(moves.actions)

    @tape
    @torch.no_grad()
    def rewarded(self, batch: Transitions) -> Transitions:
        rewards = self.reward(batch.observations, batch.actions, batch.next_observations)
        return batch._replace(rewards=self.logits(Moves.of(batch), rewards))

    @tape
    def update(self, batch: Estimates) -> Metrics:
        config, distribution = self.config, self.policy(batch.observations)
        log_ratios = distribution.log_prob(batch.actions) - batch.log_probs
        metrics = {"loss/policy": -clipped_surrogate(log_ratios.exp(), batch.advantages, config.clip)}
        metrics |= {"policy/entropy": distribution.entropy().mean(), "policy/kl": approximate_kl(log_ratios)}
        loss = metrics["loss/policy"] - config.entropy_weight * metrics["policy/entropy"]
        if self.critic:
            metrics["loss/value"] = squared_error(self.critic(batch.observations), batch.value_targets)
            loss = loss + config.value_weight * metrics["loss/value"]
        return metrics | {"gradient/norm": self.optimizer.minimize(loss)}

    def value(self, observations: Tensor) -> None:
        """Its critic knows nothing of the env's rewards."""
