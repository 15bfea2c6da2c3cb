"""Baselines made from a batch of episodes. Leaving an episode's own data out keeps the gradient unbiased."""

import torch
from torch import Tensor

from drlrun.maths.shapes import same_shape


def mean_of_group(values: Tensor, groups: Tensor, leave_one_out: bool) -> Tensor:
    """For each value, the mean of the (other) values in its group, or 0 if there is none."""
    same_shape(values, groups)
    precise = values.double()
    counts = torch.bincount(groups)
    # With weights, `bincount` has no deterministic kernel on CUDA.
    sums, counts = precise.new_zeros(len(counts)).index_add(0, groups, precise)[groups], counts[groups]
    if leave_one_out:
        sums, counts = sums - precise, counts - 1
    return (sums / counts.clamp(min=1)).to(values.dtype)


def optimal_baseline(g: Tensor, h: Tensor, leave_one_out: bool, per_parameter: bool) -> Tensor:
    """b = E[g·h] / E[g·g] for each episode, from [episode, parameter] sums g = Σ g_t and h = Σ g_t target_t."""
    same_shape(g, h)
    products = torch.stack([g.double() * h.double(), g.double().square()], dim=1)
    if not per_parameter:
        products = products.sum(-1)
    totals = _sums_of_others(products) if leave_one_out else products.sum(0).expand_as(products)
    numerators, denominators = totals.unbind(1)
    return torch.where(denominators > 0, numerators / denominators, 0.0).to(g.dtype)


def _sums_of_others(rows: Tensor) -> Tensor:
    # Not "total less own": when one row dwarfs the others, that leaves only rounding error.
    padding = torch.zeros_like(rows[:1])
    before = torch.cat([padding, rows[:-1]]).cumsum(0)
    after = torch.cat([rows[1:], padding]).flip(0).cumsum(0).flip(0)
    return before + after
