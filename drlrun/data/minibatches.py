"""Cutting a batch into minibatches of one size, and updating on each."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from drlrun.data.metrics import Metrics, joined
from drlrun.data.transitions import Rows, Transitions
from drlrun.maths.noise import Noise
from drlrun.tape import scan

BYTES_AT_ONCE = 2**19  # of shuffled copies: few calls for a small batch, and little memory for a large one
DRAWS_AT_ONCE = 25  # minibatches that are gathered together


def minibatches(rows: Rows, size: int, noise: Noise, epochs: int = 1) -> Rows:
    """Passes over a named tuple of [row, ...] tensors, as [minibatch, size, ...].

    Rows from a pass's start fill up its last minibatch, so none is dropped and no update rests on a lone leftover.
    """
    count = len(rows[0])
    orders = noise.permutations(epochs, count)
    order = (orders[:, torch.arange(count + -count % size) % count] if count % size else orders).flatten()
    return _mapped(rows, lambda field: field.index_select(0, order).view(-1, size, *field.shape[1:]))


def random_minibatches(rows: Rows, size: int, noise: Noise, count: int) -> Rows:
    """Rows drawn with replacement, as [minibatch, size, ...]."""
    drawn = noise.integers(len(rows[0]), count, size)
    return _mapped(rows, lambda field: field[drawn])


def update_in_epochs(update: Callable[[Rows], Metrics], rows: Rows, size: int, noise: Noise, epochs: int) -> Metrics:
    """In each epoch, shuffle the rows and call `update` on each minibatch."""
    together = BYTES_AT_ONCE // sum(field.nbytes for field in rows) or 1
    chunks = (minibatches(rows, size, noise, min(together, epochs - done)) for done in range(0, epochs, together))
    return joined(scan(update, chunk) for chunk in chunks)


def update_at_random(update: Callable[[Rows], Metrics], rows: Rows, size: int, noise: Noise, count: int) -> Metrics:
    """Call `update` on `count` random minibatches."""
    counts = (min(DRAWS_AT_ONCE, count - done) for done in range(0, count, DRAWS_AT_ONCE))
    return joined(scan(update, random_minibatches(rows, size, noise, some)) for some in counts)


def _mapped(rows: Any, function: Callable[[Tensor], Tensor]) -> Any:
    """Minibatches of whole episodes are plain transitions."""
    return rows.map(function) if isinstance(rows, Transitions) else type(rows)(*map(function, rows))
