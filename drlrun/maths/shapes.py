"""Broadcasting (B,) against (B, 1) gives a wrong loss that still goes down, so formulas check their shapes."""

from torch import Tensor


def same_shape(*tensors: Tensor) -> None:
    shapes = [tuple(tensor.shape) for tensor in tensors]
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError(f"These tensors must have the same shape, but have {shapes}.")
