"""Distributions over a batch of actions. Unlike torch's, they take their noise as an argument and can be taped."""

import math
from collections.abc import Sequence
from typing import Protocol, Self

import torch
from torch import Tensor
from torch.nn.functional import softplus

from drlrun.maths.noise import Noise
from drlrun.maths.shapes import same_shape

IMPOSSIBLE = -1e30  # the logit or value of a masked action; finite, so that 0 × it is 0
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    def sample(self, noise: Noise) -> Tensor: ...
    def mode(self) -> Tensor: ...
    def log_prob(self, actions: Tensor) -> Tensor: ...
    def entropy(self) -> Tensor: ...
    def kl(self, other: Self) -> Tensor:
        """KL(self ‖ other)"""


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """values[i, indices[i]] for each row i."""
    same_shape(values[..., 0], indices)
    return values.gather(-1, indices.unsqueeze(-1)).squeeze(-1)


class Categorical:
    def __init__(self, logits: Tensor) -> None:
        self.logits = logits
        self.log_probs = logits.log_softmax(-1)

    def sample(self, noise: Noise) -> Tensor:
        return (self.log_probs + noise.gumbel(*self.logits.shape)).argmax(-1)

    def mode(self) -> Tensor:
        return self.logits.argmax(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return pick(self.log_probs, actions)

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)

    def kl(self, other: Self) -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(-1)


class MultiCategorical:
    """Independent choices, whose logits lie side by side."""

    def __init__(self, logits: Tensor, counts: Sequence[int]) -> None:
        self.choices = [Categorical(piece) for piece in logits.split(list(counts), -1)]

    def sample(self, noise: Noise) -> Tensor:
        return torch.stack([choice.sample(noise) for choice in self.choices], -1)

    def mode(self) -> Tensor:
        return torch.stack([choice.mode() for choice in self.choices], -1)

    def log_prob(self, actions: Tensor) -> Tensor:
        pairs = zip(self.choices, actions.unbind(-1), strict=True)
        return torch.stack([choice.log_prob(action) for choice, action in pairs]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([choice.entropy() for choice in self.choices]).sum(0)

    def kl(self, other: Self) -> Tensor:
        return torch.stack([p.kl(q) for p, q in zip(self.choices, other.choices, strict=True)]).sum(0)


class Gaussian:
    """With a diagonal covariance. Samples are reparameterised, so gradients flow through them."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self.mean, self.log_std = mean, log_std.expand_as(mean)
        self.std = log_std.exp()

    def sample(self, noise: Noise) -> Tensor:
        return self.mean + self.std * noise.normal(*self.mean.shape)

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, actions: Tensor) -> Tensor:
        same_shape(actions, self.mean)
        return (-0.5 * ((actions - self.mean) / self.std).square() - self.log_std - HALF_LOG_TWO_PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + HALF_LOG_TWO_PI + 0.5).sum(-1)

    def kl(self, other: Self) -> Tensor:
        spread = (self.std.square() + (self.mean - other.mean).square()) / other.std.square()
        return (other.log_std - self.log_std + 0.5 * spread - 0.5).sum(-1)


class SquashedGaussian:
    """a = tanh(u) with Gaussian u."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self.unsquashed = Gaussian(mean, log_std)

    def sample(self, noise: Noise) -> Tensor:
        return self.unsquashed.sample(noise).tanh()

    def mode(self) -> Tensor:
        return self.unsquashed.mean.tanh()

    def sample_with_log_prob(self, noise: Noise) -> tuple[Tensor, Tensor]:
        """log π(a) = log N(u) − Σ log(1 − tanh² u), in a form that stays finite where tanh saturates."""
        u = self.unsquashed.sample(noise)
        log_slope = 2 * (math.log(2) - u - softplus(-2 * u))
        return u.tanh(), self.unsquashed.log_prob(u) - log_slope.sum(-1)


class Deterministic:
    def __init__(self, actions: Tensor) -> None:
        self.actions = actions

    def sample(self, noise: Noise) -> Tensor:
        return self.actions

    def mode(self) -> Tensor:
        return self.actions
