"""What an agent reports for the log: numbers by tag. The log gets each tag's mean."""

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


def _row(numbers: Tensor | float) -> Tensor:
    return torch.as_tensor(numbers).flatten()
