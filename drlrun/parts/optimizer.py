"""Adam and plain gradient descent on one flat vector of weights. Their state is tensors, so they can be taped."""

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


class Optimizer(nn.Module):
    """A parameter belongs to one optimiser only."""

    weights: Tensor
    count: Tensor
    momentum: Tensor
    squares: Tensor

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: Callable[[], Tensor | float],
        method: Method = "adam",
        max_grad_norm: float | None = None,
    ) -> None:
        super().__init__()
        self.trained = tuple(parameter for parameter in parameters if parameter.requires_grad)
        self.learning_rate, self.method, self.max_grad_norm = learning_rate, method, max_grad_norm
        self.register_buffer("weights", flatten(self.trained), persistent=False)
        self.register_buffer("count", torch.tensor(0))
        if method == "adam":
            self.register_buffer("momentum", torch.zeros_like(self.weights))
            self.register_buffer("squares", torch.zeros_like(self.weights))

    def minimize(self, loss: Tensor) -> Tensor:
        """One step down the loss. Returns the gradient's norm before clipping."""
        return self.descend(flat_gradient(loss, self.trained))

    def descend(self, gradient: Tensor) -> Tensor:
        norm = gradient.dot(gradient).sqrt()
        if self.max_grad_norm:
            gradient = gradient * (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
        self.count.add_(1)
        if self.method == "adam":
            self._adam(gradient)
        else:
            self.weights.sub_(self.learning_rate() * gradient)
        return norm

    def _adam(self, gradient: Tensor) -> None:
        """θ ← θ − α m̂ / (√v̂ + ε), with both bias corrections moved onto scalars."""
        count = self.count.double()
        first, second = (1 - BETA1**count).float(), (1 - BETA2**count).sqrt().float()
        step_size, epsilon = self.learning_rate() * second / first, EPSILON * second
        self.momentum.lerp_(gradient, 1 - BETA1)
        self.squares.lerp_(gradient * gradient, 1 - BETA2)
        self.weights.addcmul_(-step_size, self.momentum / (self.squares.sqrt() + epsilon))
