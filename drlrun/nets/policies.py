"""Policies: `policy(observations)` is a distribution over actions, and `policy.greedy` its mode."""

from typing import Any

import torch
from torch import Tensor, nn

from drlrun.envs.actions import Actions
from drlrun.envs.batch import Envs
from drlrun.envs.memory import Remembering
from drlrun.maths.distributions import (
    Categorical,
    Deterministic,
    Distribution,
    Gaussian,
    MultiCategorical,
    SquashedGaussian,
)
from drlrun.nets.features import Features
from drlrun.nets.network import Architecture, Network
from drlrun.tape import on_arrays, tape


class Policy(nn.Module):
    features: Features
    encoder: Any

    def forward(self, observations: Tensor) -> Any:
        raise NotImplementedError

    def greedy(self, observations: Tensor) -> Tensor:
        return self(observations).mode()

    @tape
    @torch.no_grad()
    def remember(self, observations: Tensor) -> Tensor:
        """If `features.memory_size` is not 0: the memory at the end of the next rows."""
        return self.encoder.remember(self.features(observations))


class StochasticPolicy(Network, Policy):
    """Categorical over discrete actions. Over a Box, Gaussian with a learned spread that is the same in every state."""

    def __init__(self, architecture: Architecture, initial_std: float = 1.0) -> None:
        super().__init__(architecture, architecture.actions.width)
        self.actions = architecture.actions
        with torch.no_grad():  # start close to uniform, or to a mean of zero
            self.head.weight.mul_(0.01)
            self.head.bias.zero_()
        if self.actions.continuous:
            self.log_std = nn.Parameter(torch.full(self.actions.shape, initial_std).log())

    def forward(self, observations: Tensor) -> Distribution:
        outputs = self.outputs(observations)
        if self.actions.continuous:
            return Gaussian(outputs, self.log_std)
        return choices(self.features.masked(observations, outputs), self.actions)


class SquashedPolicy(Network, Policy):
    """A Gaussian, with a spread that depends on the state, through tanh."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 2 * architecture.actions.width)

    def forward(self, observations: Tensor) -> SquashedGaussian:
        mean, log_std = self.outputs(observations).chunk(2, dim=1)
        return SquashedGaussian(mean, log_std.clamp(-10, 2))


class DeterministicPolicy(Network, Policy):
    """a = tanh(μ(s))"""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, architecture.actions.width)

    def forward(self, observations: Tensor) -> Deterministic:
        return Deterministic(self.outputs(observations).tanh())


class QPolicy(Network, Policy):
    """Q(s, ·) over Discrete actions, and the policy that is greedy in it."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, architecture.actions.width)

    def q(self, observations: Tensor) -> Tensor:
        return self.features.masked(observations, self.outputs(observations))

    def forward(self, observations: Tensor) -> Deterministic:
        return Deterministic(self.q(observations).argmax(1))


def choices(logits: Tensor, actions: Actions) -> Distribution:
    return Categorical(logits) if actions.kind == "Discrete" else MultiCategorical(logits, actions.counts)


def with_memory(envs: Envs, policy: Policy) -> Envs:
    """The envs as this policy must see them."""
    size = policy.features.memory_size
    return Remembering(envs, size, on_arrays(policy.remember)) if size else envs
