"""Adversarial inverse RL (Fu et al., 2018), with PPO's update for the policy."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.demonstrations import demonstrations
from drlrun.algos.inverse import Inverse, InverseConfig
from drlrun.algos.proximal import Proximal, ProximalConfig
from drlrun.core.registry import register
from drlrun.core.settings import Count, Positive
from drlrun.data.transitions import Transitions
from drlrun.maths.inverse import clipped_log_prob, shaped, surprise
from drlrun.nets.network import Value
from drlrun.tape import tape

OFFSET_GAIN = 10  # Adam moves a lone number far more slowly than a network's output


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
    """A discriminator built on a reward tells the expert's steps from the policy's. The policy earns its logit."""

    config: AIRLConfig
    dataset_fields = ("next_observations", "terminated")

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.demonstrated = Moves.of(demonstrations(blueprint))
        self.potential = Value(self.architecture)
        self.offset = nn.Parameter(torch.tensor(0.0))
        parts = self.reward, self.potential, nn.ParameterList([self.offset])
        self.reward_optimizer = self.make_optimizer(*parts, lr=self.config.reward_lr)
        self.rewarded = self.tape_if_fixed(self._rewarded)

    def learn(self) -> Metrics:
        batch = self.collect()
        metrics = self.discriminate.scan(self.draw(self.demonstrated), self.draw(Moves.of(batch)))
        return metrics | self.improve(self.rewarded(batch))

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

    def draw(self, moves: Moves) -> Moves:
        """The minibatches of one round, as [minibatch, row]."""
        rows = self.learning_noise.integers(len(moves.actions), self.config.reward_updates, self.config.batch_size)
        return Moves(*(field[rows] for field in moves))

    @torch.no_grad()
    def _rewarded(self, batch: Transitions) -> Transitions:
        rewards = self.reward(batch.observations, batch.actions, batch.next_observations)
        return batch._replace(rewards=self.logits(Moves.of(batch), rewards))
