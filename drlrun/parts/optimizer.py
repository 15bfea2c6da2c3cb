"""Adam and plain gradient descent on one flat vector of weights. Their state is tensors, so they can be taped."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from drlrun.maths.gradients import flat_gradient

Method = Literal["adam", "sgd"]
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def flatten(parameters: Sequence[Tensor]) -> Tensor:
    """Move the parameters into one vector, through which they can all be changed at once."""
    flat = torch.cat([parameter.detach().reshape(-1) for parameter in parameters])
    for parameter, piece in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        parameter.data = piece.view_as(parameter)
    return flat


def stretches(parameters: Sequence[Tensor]) -> list[Tensor]:
    """Their memory, in order. Those that lie one after another, as `flatten` leaves them, make one vector."""
    found: list[Tensor] = []
    for tensor in (parameter.data for parameter in parameters):
        if found and _follows(tensor, found[-1]):
            found[-1] = found[-1].as_strided([found[-1].numel() + tensor.numel()], [1])
        else:
            found.append(tensor)
    return found


def _follows(tensor: Tensor, earlier: Tensor) -> bool:
    adjacent = tensor.storage_offset() == earlier.storage_offset() + earlier.numel()
    together = tensor.untyped_storage() is earlier.untyped_storage()
    return adjacent and together and tensor.is_contiguous() and earlier.is_contiguous()


class Optimizer(nn.Module):
    """It steps its parameters wherever they lie now, since another optimiser may have moved those that it shares.

    One that is frozen later stays still for as long as it is.
    """

    count: Tensor
    momentum: Tensor
    squares: Tensor

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: Callable[[], Tensor | float],
        method: Method = "adam",
        max_grad_norm: float | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__()
        self.trained = tuple(parameter for parameter in parameters if parameter.requires_grad)
        self.learning_rate, self.method, self.max_grad_norm = learning_rate, method, max_grad_norm
        self.weight_decay = weight_decay
        weights = flatten(self.trained)
        self.register_buffer("count", torch.tensor(0))
        if method == "adam":
            self.register_buffer("momentum", torch.zeros_like(weights))
            self.register_buffer("squares", torch.zeros_like(weights))

    @property
    def weights(self) -> Tensor:
        """All its parameters as one vector, through which they can be changed."""
        first, *others = stretches(self.trained)
        return flatten(self.trained) if others or not first.is_contiguous() else first.view(-1)

    def minimize(self, loss: Tensor) -> Tensor:
        """One step down the loss. Returns the gradient's norm before clipping."""
        inputs = [x if x.requires_grad else x.detach().requires_grad_() for x in self.trained]  # a stand-in gets zeros
        return self.descend(flat_gradient(loss, inputs))

    def descend(self, gradient: Tensor) -> Tensor:
        norm = gradient.dot(gradient).sqrt()
        if self.max_grad_norm:
            gradient = gradient * (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
        self.count.add_(1)
        if self.weight_decay:  # apart from the gradient, as in AdamW
            for weights, _ in self._beside_weights(gradient):
                weights.mul_(1 - self.learning_rate() * self.weight_decay)
        if self.method == "adam":
            self._adam(gradient)
        else:
            for weights, step in self._beside_weights(self.learning_rate() * gradient):
                weights.sub_(step)
        return norm

    def _adam(self, gradient: Tensor) -> None:
        """θ ← θ − α m̂ / (√v̂ + ε), with both bias corrections moved onto scalars."""
        count = self.count.double()
        first, second = (1 - BETA1**count).float(), (1 - BETA2**count).sqrt().float()
        step_size, epsilon = self.learning_rate() * second / first, EPSILON * second
        self.momentum.lerp_(gradient, 1 - BETA1)
        self.squares.lerp_(gradient * gradient, 1 - BETA2)
        for weights, direction in self._beside_weights(self.momentum / (self.squares.sqrt() + epsilon)):
            weights.addcmul_(-step_size, direction)

    def _beside_weights(self, vector: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each stretch of weights that is not frozen, with its part of the vector."""
        groups = itertools.groupby(self.trained, lambda parameter: parameter.requires_grad)
        places = [(place, moves) for moves, group in groups for place in stretches([*group])]
        pieces = vector.split([place.numel() for place, _ in places])
        return [(place, piece.view_as(place)) for (place, moves), piece in zip(places, pieces, strict=True) if moves]


def count_steps(optimizer: torch.optim.Optimizer) -> None:
    """Give one of torch's optimisers the `count` that ours have."""
    count = vars(optimizer)["count"] = torch.tensor(0)

    def add(*_: object) -> None:
        count.add_(1)

    optimizer.register_step_post_hook(add)
