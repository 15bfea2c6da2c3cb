"""Prioritised replay (Schaul et al., 2016): rows are drawn in proportion to how wrong their last estimate was."""

import itertools

import torch
from torch import Tensor, nn

from drlrun.maths.noise import Noise

FAN_OUT = 16  # a shallow tree, since each level costs the same few tensor operations
FLOOR = 1e-6  # added to each error, so that every row can still be drawn


class Priorities(nn.Module):
    """A sum tree. Each level, from the root's children down to the rows, is a slice of `nodes`."""

    nodes: Tensor
    highest: Tensor

    def __init__(self, capacity: int, exponent: float) -> None:
        super().__init__()
        self.exponent = exponent
        sizes: list[int] = []
        while not sizes or capacity > 1:
            capacity = -(-capacity // FAN_OUT)
            sizes.insert(0, capacity * FAN_OUT)
        self.sizes = tuple(sizes)
        self.register_buffer("nodes", torch.zeros(sum(sizes)))
        self.register_buffer("highest", torch.tensor(1.0))

    @property
    def levels(self) -> tuple[Tensor, ...]:
        return self.nodes.split(self.sizes)

    def draw(self, count: int, noise: Noise) -> Tensor:
        """Rows, with P(i) = p_i / Σ_k p_k."""
        rows = self.nodes.new_zeros(count, dtype=torch.int64)
        # Fresh noise at each level: a remainder carried down could, by rounding, land on an empty row.
        for level, uniform in zip(self.levels, noise.uniform(len(self.sizes), count, 1), strict=True):
            sums = level.view(-1, FAN_OUT)[rows].cumsum(1)
            rows = rows * FAN_OUT + (sums < uniform * sums[:, -1:]).sum(1)
        return rows

    def weights(self, rows: Tensor, correction: Tensor | float) -> Tensor:
        """w_i ∝ P(i)^−β, with 1 for the largest in the batch. At β = 1 they undo the uneven drawing."""
        priorities = self.levels[-1][rows]
        return (priorities.amin() / priorities) ** correction

    def revise(self, rows: Tensor, errors: Tensor) -> None:
        """p_i = (|δ_i| + ε)^α"""
        priorities = (errors.detach().abs() + FLOOR) ** self.exponent
        self.highest.copy_(torch.maximum(self.highest, priorities.amax()))
        self.assign(rows, priorities)

    def assign(self, rows: Tensor, priorities: Tensor) -> None:
        self.levels[-1].index_copy_(0, rows, priorities.expand_as(rows))
        for children, parents in itertools.pairwise(reversed(self.levels)):
            rows = rows // FAN_OUT
            parents.index_copy_(0, rows, children.view(-1, FAN_OUT)[rows].sum(1))
