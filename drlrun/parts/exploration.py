"""Trying actions that the policy would not take."""

from dataclasses import dataclass

import torch
from torch import Tensor

from drlrun.maths.noise import Noise
from drlrun.nets.network import Architecture
from drlrun.nets.policies import choices


@dataclass(frozen=True)
class Explorer:
    architecture: Architecture
    noise: Noise

    def random(self, observations: Tensor) -> Tensor:
        """Uniform over the legal actions, in the agent's units."""
        actions = self.architecture.actions
        if actions.continuous:
            return 2 * self.noise.uniform(len(observations), actions.width) - 1
        logits = torch.zeros(len(observations), actions.width, device=observations.device)
        return choices(self.architecture.features.masked(observations, logits), actions).sample(self.noise)

    def epsilon_greedy(self, observations: Tensor, greedy: Tensor, epsilon: Tensor | float) -> Tensor:
        """Each greedy action, or with probability ε a random one."""
        is_random = self.noise.chance(epsilon, greedy)
        return torch.where(is_random, self.random(observations), greedy)
