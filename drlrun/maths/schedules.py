"""Schedules are functions of progress: the fraction of `total_steps` taken so far."""

import math
from typing import Literal

import torch
from torch import Tensor

Schedule = Literal["constant", "linear", "cosine"]


def decay(schedule: Schedule, progress: Tensor) -> Tensor:
    """A factor that starts at 1 and, unless constant, ends at 0."""
    match schedule:
        case "constant":
            return torch.ones_like(progress)
        case "linear":
            return 1 - progress
        case "cosine":
            return (1 + (math.pi * progress).cos()) / 2


def ramp(start: float, end: float, fraction: float, progress: Tensor) -> Tensor:
    """From `start` to `end` in a line over the first `fraction` of the run, then level."""
    done = (progress / fraction).clamp(max=1) if fraction else torch.ones_like(progress)
    return start + (end - start) * done


def multiples_passed(period: int, before: int, after: int) -> int:
    """How often something with this period falls due in the steps (before, after]."""
    return after // period - before // period
