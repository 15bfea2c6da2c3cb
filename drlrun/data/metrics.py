"""What an agent reports for the log: numbers by tag. The log gets each tag's mean."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

Metrics = dict[str, Tensor]


def joined(several: Iterable[Metrics | None]) -> Metrics:
    """All the numbers of each tag, in one tensor."""
    merged: Metrics = {}
    for metrics in filter(None, several):
        again = {tag: torch.cat([_row(merged[tag]), _row(metrics[tag])]) for tag in merged.keys() & metrics.keys()}
        merged |= metrics | again
    return merged


def mean(numbers: Tensor | float) -> float:
    """A plugin may also report plain numbers, lists of them, or arrays."""
    tensor = numbers if isinstance(numbers, Tensor) else torch.as_tensor(numbers, dtype=torch.float64)
    values = [tensor.item()] if tensor.numel() == 1 else tensor.flatten().tolist() or [math.nan]
    return sum(values) / len(values)


def _row(numbers: Tensor | float) -> Tensor:
    return torch.as_tensor(numbers).flatten()
