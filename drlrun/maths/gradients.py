"""Gradients as one flat vector, the form in which formulas write them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def flat_gradient(scalar: Tensor, parameters: Sequence[Tensor], **options: Any) -> Tensor:
    """∇ scalar as one vector. `options` are those of `torch.autograd.grad`."""
    gradients = torch.autograd.grad(scalar, parameters, materialize_grads=True, **options)
    return torch.cat([gradient.reshape(-1) for gradient in gradients])
