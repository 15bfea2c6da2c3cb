"""Observations shifted and scaled by their running mean and standard deviation."""

import torch
from torch import Tensor, nn

CLIP = 10.0


class Normalizer(nn.Module):
    """What it observes takes effect only at `refresh`, so the policy that learns is the one that acted."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("shift", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.shift) * self.scale).clamp(-CLIP, CLIP)

    def observe(self, values: Tensor) -> None:
        """Merge in the moments of a [row, size] batch."""
        values = values.double()
        self.count.add_(len(values))
        share, gap = len(values) / self.count, values.mean(0) - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * gap.square()) + share * values.var(0, correction=0))
        self.mean.add_(share * gap)

    def refresh(self) -> None:
        self.shift.copy_(self.mean)
        self.scale.copy_((self.variance + 1e-8).rsqrt())
