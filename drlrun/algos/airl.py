"""Adversarial inverse RL (Fu et al., 2018), with PPO's update for the policy."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.demonstrations import demonstrations
from drlrun.algos.inverse import Inverse, InverseConfig
from drlrun.algos.proximal import Proximal, ProximalConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, Positive
from drlrun.data.transitions import Transitions
from drlrun.maths.inverse import discriminator_loss, shaped
from drlrun.nets.network import Value
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class AIRLConfig(ProximalConfig, InverseConfig):
    reward_lr: Positive
    reward_updates: Count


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
class AIRL(Inverse, Proximal):
    """A discriminator built on a reward tells the expert's steps from the policy's, and the policy earns that reward."""

    config: AIRLConfig
    dataset_fields = ("next_observations", "terminated")

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.demonstrated = Moves.of(demonstrations(blueprint))
        self.potential = Value(self.architecture)
        self.reward_optimizer = self.make_optimizer(self.reward, self.potential, lr=self.config.reward_lr)
        self.rewarded = self.tape_if_fixed(self._rewarded)

    def learn(self) -> Metrics:
        batch = self.collect()
        metrics = self.discriminate.scan(self.draw(self.demonstrated), self.draw(Moves.of(batch)))
        return metrics | self.improve(self.rewarded(batch))

    def logits(self, moves: Moves) -> tuple[Tensor, Tensor]:
        """log D − log(1 − D) = f(s, a, s′) − log π(a|s), since D = exp f / (exp f + π)."""
        rewards = self.reward(moves.observations, moves.actions, moves.next_observations)
        potentials = self.potential(moves.observations), self.potential(moves.next_observations)
        with torch.no_grad():
            log_probs = self.policy(moves.observations).log_prob(moves.actions)
        return shaped(rewards, *potentials, moves.terminated, self.config.gamma) - log_probs, rewards

    @tape
    def discriminate(self, expert: Moves, own: Moves) -> Metrics:
        (expert_logits, expert_rewards), (own_logits, own_rewards) = self.logits(expert), self.logits(own)
        loss = discriminator_loss(expert_logits, own_logits)
        size = expert_rewards.square().mean() + own_rewards.square().mean()
        self.reward_optimizer.minimize(loss + self.config.reward_penalty * size / 2)
        return {"loss/discriminator": loss, "reward/expert": expert_rewards.mean(), "reward/own": own_rewards.mean()}

    def draw(self, moves: Moves) -> Moves:
        """The minibatches of one round, as [minibatch, row]."""
        rows = self.learning_noise.integers(len(moves.actions), self.config.reward_updates, self.config.batch_size)
        return Moves(*(field[rows] for field in moves))

    def _rewarded(self, batch: Transitions) -> Transitions:
        with torch.no_grad():
            return batch._replace(rewards=self.logits(Moves.of(batch))[0])
