"""Importance weights over a flat batch of whole episodes. Products of many ratios overflow, so all is in logarithms."""

import math
from typing import Literal

import torch
from torch import Tensor

from drlrun.maths.returns import discounted_sums, first_steps

Importance = Literal["step", "trajectory", "per_decision"]

WIDEST = 1e13  # weights stay within this factor of 1, so that their quotients and squares fit in float32


def log_weights(log_ratios: Tensor, ends: Tensor, importance: Importance) -> Tensor:
    """log w_t, from ρ_t = π(a_t|s_t) / π_old(a_t|s_t). w_t is ρ_t, the whole episode's Π ρ_t′, or Π_{t′≤t} ρ_t′."""
    if importance == "step":
        return log_ratios
    from_here = discounted_sums(log_ratios.double(), ends, 1.0)
    whole = from_here[first_steps(ends)]
    return (whole if importance == "trajectory" else whole - from_here + log_ratios).to(log_ratios.dtype)


def clipped_weights(logarithms: Tensor, max_weight: float | None) -> Tensor:
    """min(w, max_weight)"""
    return logarithms.clamp(-math.log(WIDEST), math.log(max_weight or WIDEST)).exp()


def effective_sample_size(logarithms: Tensor) -> Tensor:
    """(Σ w)² / Σ w²: about how many unweighted samples these are worth."""
    return (2 * torch.logsumexp(logarithms, 0) - torch.logsumexp(2 * logarithms, 0)).exp()
