"""The formulas of Q-learning. Q(s, ·) is given as [row, action]."""

import torch
from torch import Tensor

from drlrun.maths.shapes import same_shape


def sums_until_stop(rewards: Tensor, stops: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """Σ_{k<m} γ^k r_k along each row, and m: the steps up to and including the first that `stops`."""
    same_shape(rewards, stops)
    counted = stops.cumsum(1) == stops.long()
    discounts = gamma ** torch.arange(rewards.shape[1], device=rewards.device)
    return (counted * discounts * rewards).sum(1), counted.sum(1)


def dueling(values: Tensor, advantages: Tensor) -> Tensor:
    """Q(s, a) = V(s) + A(s, a) − mean_b A(s, b)"""
    same_shape(values, advantages[:, 0])
    return values[:, None] + advantages - advantages.mean(1, keepdim=True)
