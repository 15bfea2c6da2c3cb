"""Shuffling a batch into minibatches of one size, as the tape needs."""

from collections.abc import Iterator
from typing import Any, TypeVar

import torch

from drlrun.maths.noise import Noise

Rows = TypeVar("Rows", bound=tuple[Any, ...])

BYTES_AT_ONCE = 2**19  # of shuffled copies: few calls for a small batch, and little memory for a large one


def minibatches(rows: Rows, size: int, noise: Noise, epochs: int = 1) -> Rows:
    """Passes over a named tuple of [row, ...] tensors, as [minibatch, size, ...].

    Rows from a pass's start fill up its last minibatch, so none is dropped and no update rests on a lone leftover.
    """
    count = len(rows[0])
    orders = noise.permutations(epochs, count)
    order = (orders[:, torch.arange(count + -count % size) % count] if count % size else orders).flatten()
    return type(rows)(*(field.index_select(0, order).view(-1, size, *field.shape[1:]) for field in rows))


def passes(rows: Rows, size: int, noise: Noise, epochs: int) -> Iterator[Rows]:
    """The same minibatches, a few epochs at a time."""
    together = BYTES_AT_ONCE // sum(field.nbytes for field in rows) or 1
    for done in range(0, epochs, together):
        yield minibatches(rows, size, noise, min(together, epochs - done))
