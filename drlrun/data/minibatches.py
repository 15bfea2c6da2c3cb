"""Shuffling a batch into minibatches of one size, as the tape needs."""

from typing import Any, TypeVar

import numpy as np
import torch

from drlrun.maths.noise import Noise

Rows = TypeVar("Rows", bound=tuple[Any, ...])


def minibatches(rows: Rows, size: int, noise: Noise) -> Rows:
    """One epoch over a named tuple of [row, ...] tensors, as [minibatch, size, ...].

    Rows from the start fill up the last minibatch, so none is dropped and no update rests on a lone leftover.
    """
    count = len(rows[0])
    order = torch.as_tensor(np.resize(noise.generator().permutation(count), count + -count % size))
    return type(rows)(*(field.index_select(0, order).unflatten(0, (-1, size)) for field in rows))
