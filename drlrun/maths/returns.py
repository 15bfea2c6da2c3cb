"""Returns over a flat batch: stretches of consecutive steps, where `ends` marks the last step of each.

`next_values` is V(s′) of the true next observation. It counts unless the step `terminated`.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from drlrun.maths.shapes import same_shape


def discounted_sums(terms: Tensor, ends: Tensor, discount: float) -> Tensor:
    """y_t = Σ_{k≥0} discount^k · x_{t+k}, up to the end of t's stretch."""
    same_shape(terms, ends)
    sums, weights = terms, discount * (~ends).to(terms.dtype)
    # Each round doubles how far ahead the sums reach: log₂(length) rounds in place of a loop over time.
    for reach in (2**k for k in range((len(terms) - 1).bit_length())):
        sums, weights = sums.addcmul(weights, _ahead(sums, reach)), weights * _ahead(weights, reach)
    return sums


def td_target(rewards: Tensor, next_values: Tensor, terminated: Tensor, gamma: float | Tensor) -> Tensor:
    """r + γ V(s′)"""
    same_shape(rewards, next_values, terminated)
    return rewards + gamma * torch.where(terminated, 0.0, next_values)


def n_step_return(
    rewards: Tensor, next_values: Tensor, terminated: Tensor, ends: Tensor, gamma: float, n: int
) -> Tensor:
    """G_t^(n) = r_t + γ G_{t+1}^(n−1), with G^(1) = r + γ V(s′), which also holds at an end."""
    returns = one_step = td_target(rewards, next_values, terminated, gamma)
    same_shape(rewards, ends)
    for _ in range(min(n, len(rewards)) - 1):
        returns = torch.where(ends, one_step, rewards + gamma * _ahead(returns, 1))
    return returns


def lambda_return(
    rewards: Tensor, next_values: Tensor, terminated: Tensor, ends: Tensor, gamma: float, lam: float
) -> Tensor:
    """G_t = r_t + γ ((1 − λ) V(s′) + λ G_{t+1}). Less V(s_t), this is GAE: Σ_k (γλ)^k δ_{t+k}."""
    same_shape(next_values, ends)
    bootstrapped = torch.where(ends, next_values, (1 - lam) * next_values)
    return discounted_sums(td_target(rewards, bootstrapped, terminated, gamma), ends, gamma * lam)


def episode_numbers(ends: Tensor) -> Tensor:
    """Which stretch each step belongs to, from 0."""
    return ends.long().cumsum(0) - ends.long()


def first_steps(ends: Tensor) -> Tensor:
    """For each step, the index of the first step of its stretch."""
    starts = torch.cat([ends.new_ones(1), ends[:-1]])
    return starts.nonzero()[:, 0][episode_numbers(ends)]


def times(ends: Tensor) -> Tensor:
    """Each step's t within its stretch."""
    return torch.arange(len(ends), device=ends.device) - first_steps(ends)


def _ahead(values: Tensor, steps: int) -> Tensor:
    return pad(values, (-steps, steps))
