"""The natural gradient F⁻¹∇J, without ever forming the Fisher matrix F."""

from collections.abc import Callable

import torch
from torch import Tensor

Product = Callable[[Tensor], Tensor]

CONVERGED = 1e-12  # the squared residual, as a share of the first, below which only rounding is left


def conjugate_gradients(product: Product, b: Tensor, iterations: int) -> Tensor:
    """x with A x ≈ b, given v ↦ A v. Once converged it stands still, where stopping early could not be taped."""
    x, residual, direction = torch.zeros_like(b), b, b
    first_error = error = b.dot(b)
    for _ in range(iterations):
        bent = product(direction)
        curvature = direction.dot(bent)
        stalled = (error <= CONVERGED * first_error) | (curvature <= 0)
        length = torch.where(stalled, 0.0, error / curvature)
        x, residual = x + length * direction, residual - length * bent
        error, previous = residual.dot(residual), error
        direction = residual + torch.where(stalled, 0.0, error / previous) * direction
    return x


def step_size_for(kl_budget: Tensor | float, direction: Tensor, product: Product) -> Tensor:
    """α = √(2δ / xᵀFx), at which the second-order estimate of the step's KL is δ. It is 0 if x is."""
    curvature = direction.dot(product(direction))
    return torch.where(curvature > 0, (2 * kl_budget) ** 0.5 * curvature.rsqrt(), 0.0)
