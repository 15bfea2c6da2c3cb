"""The cross-entropy method: distributions over plans that narrow around their best samples.

Plans are [row, candidate, decision, width], where `width` numbers describe one action.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

SMOOTHING = 0.01  # keeps a choice that no elite made from being ruled out for good


def elite_weights(scores: Tensor, count: int) -> Tensor:
    """Equal weights, summing to 1, on each row's `count` highest scores and any that tie with them."""
    is_elite = ((scores[:, None, :] > scores[:, :, None]).float().sum(2) < count).float()
    return is_elite / is_elite.sum(1, keepdim=True)


def weighted_mean(plans: Tensor, weights: Tensor) -> Tensor:
    return (weights[:, :, None, None] * plans).sum(1, keepdim=True)


def resample_numbers(plans: Tensor, weights: Tensor, normals: Tensor) -> Tensor:
    """a = clip(μ + σε, −1, 1), with the weighted plans' mean and spread."""
    mean = weighted_mean(plans, weights)
    return (mean + weighted_mean((plans - mean).square(), weights).sqrt() * normals).clamp(-1, 1)


def choice_logits(plans: Tensor, weights: Tensor) -> Tensor:
    """The log of each choice's share among weighted one-hot plans."""
    return (weighted_mean(plans, weights) + SMOOTHING).log()


def one_hot_maxima(scores: Tensor, counts: Sequence[int]) -> Tensor:
    """For choices whose scores lie side by side, 1 at the highest of each."""
    pieces = scores.split(list(counts), -1)
    return torch.cat(
        [x.argmax(-1, keepdim=True) == torch.arange(x.shape[-1], device=x.device) for x in pieces], -1
    ).float()
