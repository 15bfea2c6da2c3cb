"""Numbers shifted and scaled by their running mean and standard deviation."""

import torch
from torch import Tensor, nn

BOUND = 5.0  # in standard deviations: outliers approach it, and so keep their order
ROUNDING = 1e-10  # a spread below this share of the mean is the rounding error of a constant
CLASSIC_EPSILON, CLASSIC_CLIP = 1e-8, 10.0


class Normalizer(nn.Module):
    """Gives the same in any units, and 0 for an entry that has not varied yet. `classic` has the usual ε and clip.

    What it observes takes effect only at `refresh`, so the policy that learns is the one that acted. Until the first
    `refresh`, values pass as they are.
    """

    def __init__(self, *shape: int, classic: bool = False) -> None:
        super().__init__()
        self.count = nn.Buffer(torch.zeros((), dtype=torch.float64))
        self.mean = nn.Buffer(torch.zeros(shape, dtype=torch.float64))
        self.variance = nn.Buffer(torch.full(shape, float(classic), dtype=torch.float64))
        self.shift = nn.Buffer(torch.zeros(shape))
        self.scale = nn.Buffer(torch.ones(shape))
        self.bend = None if classic else nn.Buffer(torch.zeros(()))

    def forward(self, values: Tensor) -> Tensor:
        z = self.standardized(values)
        if self.bend is None:
            return z.clamp(-CLASSIC_CLIP, CLASSIC_CLIP)
        z = z.clamp(-1e6, 1e6)  # so that its square is finite
        return z * (1 + z * z * self.bend).rsqrt()

    def standardized(self, values: Tensor) -> Tensor:
        return (values - self.shift) * self.scale

    def restored(self, standardized: Tensor) -> Tensor:
        return self.shift + torch.where(self.scale > 0, standardized / self.scale, 0.0)

    def observe(self, values: Tensor) -> None:
        """Merge in the moments of a [row, size] batch."""
        values = values.double()
        self.count.add_(len(values))
        mean, variance = (moment.view_as(self.mean) for moment in (values.mean(0), values.var(0, correction=0)))
        share, gap = len(values) / self.count, mean - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * gap.square()) + share * variance)
        self.mean.add_(share * gap)

    def refresh(self) -> None:
        self.shift.copy_(self.mean)
        if self.bend is None:
            self.scale.copy_((self.variance + CLASSIC_EPSILON).rsqrt())
        else:
            varies = self.variance > (ROUNDING * self.mean).square() + torch.finfo(torch.float32).tiny ** 2
            self.scale.copy_(torch.where(varies, self.variance.rsqrt(), 0.0))
            self.bend.fill_(BOUND**-2)
