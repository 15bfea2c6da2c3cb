"""The policies of the value-based algorithms, beside the plain `QPolicy`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from drlrun.maths.distributions import Deterministic
from drlrun.maths.noise import Noise
from drlrun.maths.q_values import dueling
from drlrun.nets.network import Architecture
from drlrun.nets.policies import Policy, QPolicy, choices


class DuelingQPolicy(QPolicy):
    """One head for the state's value and one for the actions' advantages (Wang et al., 2016)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.value_head = nn.Linear(self.encoder.width, 1)

    def q(self, observations: Tensor) -> Tensor:
        hidden = self.encoder(self.features(observations))
        return self.features.masked(observations, dueling(self.value_head(hidden).squeeze(1), self.head(hidden)))


class FixedPolicy(Policy):
    """A given function from observations to a distribution, or else the uniform policy. It has no weights to learn."""

    def __init__(self, architecture: Architecture, given: Callable[[Tensor], Any] | None) -> None:
        super().__init__()
        self.features, self.actions, self.given = architecture.features, architecture.actions, given

    def forward(self, observations: Tensor) -> Any:
        if self.given:
            return self.given(observations)
        zeros = torch.zeros(observations.shape[0], self.actions.width, device=observations.device)
        if self.actions.continuous:
            return UniformBox(zeros)
        return choices(self.features.masked(observations, zeros), self.actions)


class UniformBox(Deterministic):
    """Within 1 of the middle, which stands in for its mode."""

    def sample(self, noise: Noise) -> Tensor:
        return self.actions + 2 * noise.uniform(*self.actions.shape) - 1
