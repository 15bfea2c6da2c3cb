"""Random numbers as a pure function of a counter (SplitMix64), so that they are taped and saved like any tensor."""

import math

import torch
from torch import Tensor, nn

# SplitMix64's constants, as signed 64-bit numbers. Products wrap around.
INCREMENT = 0x9E3779B97F4A7C15 - 2**64
MIXERS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))


class Noise(nn.Module):
    position: Tensor

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.register_buffer("position", torch.tensor(seed))

    def restart(self, seed: int) -> None:
        self.position.fill_(seed)

    def bits(self, *shape: int) -> Tensor:
        count = math.prod(shape)
        z = self.position + torch.arange(1, count + 1, device=self.position.device) * INCREMENT
        self.position.copy_(z[-1])
        for shift, multiplier in MIXERS:
            z = (z ^ _high_bits(z, shift)) * multiplier
        return (z ^ _high_bits(z, 31)).view(shape)

    def uniform(self, *shape: int) -> Tensor:
        """Strictly between 0 and 1, so its logarithm is finite."""
        return (_high_bits(self.bits(*shape), 41).float() + 0.5) * 2.0**-23

    def normal(self, *shape: int) -> Tensor:
        radius, angle = self.uniform(2, *shape)
        return (-2 * radius.log()).sqrt() * (2 * math.pi * angle).cos()

    def gumbel(self, *shape: int) -> Tensor:
        """Added to logits, it makes their argmax a draw from their softmax."""
        return -(-self.uniform(*shape).log()).log()

    def chance(self, probability: Tensor | float, rows: Tensor) -> Tensor:
        """For each of `rows`, true with this probability, in a shape that broadcasts over them."""
        return self.uniform(len(rows), *[1] * (rows.dim() - 1)) < probability

    def integers(self, high: Tensor | int, *shape: int) -> Tensor:
        """From 0 to `high` − 1."""
        return _high_bits(self.bits(*shape), 1) % high

    def permutations(self, count: int, length: int) -> Tensor:
        """[count, length], each a shuffle of 0 to `length` − 1. Not for use on the tape."""
        shuffler = torch.Generator().manual_seed(int(self.position))
        self.position.add_(INCREMENT)
        orders = [torch.randperm(length, generator=shuffler, device="cpu") for _ in range(count)]
        return torch.stack(orders).to(self.position.device)


class CorrelatedNoise(Noise):
    """Standard normals of one shape that drift, ε ← ρε + √(1 − ρ²) ξ, so that exploration keeps its direction."""

    last: Tensor

    def __init__(self, seed: int, correlation: float, *shape: int) -> None:
        super().__init__(seed)
        self.correlation = correlation
        self.register_buffer("last", super().normal(*shape))

    def normal(self, *shape: int) -> Tensor:
        fresh = math.sqrt(1 - self.correlation**2) * super().normal(*shape)
        return self.last.copy_(self.correlation * self.last + fresh)


class StickyNoise(Noise):
    """Gumbel draws of one shape, each row of which stays as it was with probability `stickiness`.

    A uniform choice that is made with them repeats the one before, for as long as that is allowed.
    """

    def __init__(self, seed: int, stickiness: float, *shape: int) -> None:
        super().__init__(seed)
        self.stickiness = stickiness
        self.last = nn.Buffer(super().gumbel(*shape))

    def gumbel(self, *shape: int) -> Tensor:
        return self.last.copy_(torch.where(self.chance(self.stickiness, self.last), self.last, super().gumbel(*shape)))


def _high_bits(z: Tensor, shift: int) -> Tensor:
    """An unsigned right shift."""
    return (z >> shift) & (2 ** (64 - shift) - 1)
