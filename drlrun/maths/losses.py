"""Losses, each a mean over a batch, and the statistics logged beside them."""

import torch
from torch import Tensor

from drlrun.maths.distributions import Distribution
from drlrun.maths.shapes import same_shape


def squared_error(predictions: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """E[w (prediction − target)²], with no gradient through the target."""
    same_shape(predictions, targets)
    return _weighted_mean((predictions - targets.detach()).square(), weights)


def huber_error(predictions: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """E[w (½δ² if |δ| ≤ 1, else |δ| − ½)], with no gradient through the target."""
    same_shape(predictions, targets)
    return _weighted_mean(torch.nn.functional.huber_loss(predictions, targets.detach(), reduction="none"), weights)


def clipped_surrogate(ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """E[min(ρA, clip(ρ, 1 − ε, 1 + ε) A)], which PPO maximises."""
    same_shape(ratios, advantages)
    return torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()


def negative_log_likelihood(distribution: Distribution, actions: Tensor) -> Tensor:
    """−E[log π(a|s)]: the cross-entropy for discrete actions, and a squared error over a learned variance for a Box."""
    return -distribution.log_prob(actions).mean()


def approximate_kl(log_ratios: Tensor) -> Tensor:
    """KL(π_old ‖ π) ≈ E[ρ − 1 − log ρ], which is never negative."""
    return (log_ratios.exp() - 1 - log_ratios).mean()


def standardize(values: Tensor) -> Tensor:
    return (values - values.mean()) / (values.std(correction=0) + 1e-8)


def explained_variance(predictions: Tensor, targets: Tensor) -> Tensor:
    """1 − Var[target − prediction] / Var[target], or 0 when the targets do not vary."""
    same_shape(predictions, targets)
    variance = targets.var(correction=0)
    return torch.where(variance > 1e-12, 1 - (targets - predictions).var(correction=0) / variance, 0.0)


def _weighted_mean(values: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return values.mean()
    same_shape(values, weights)
    return (weights * values).mean()
