"""The latest transitions, in a ring."""

from typing import Any

import numpy as np
import torch
from torch import nn

from drlrun.data.transitions import Transitions
from drlrun.envs.make import Spaces
from drlrun.maths.noise import Noise
from drlrun.tape import tape


class Replay(nn.Module):
    added: torch.Tensor

    def __init__(self, spaces: Spaces, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.register_buffer("added", torch.tensor(0))
        for name, (shape, dtype) in _fields(spaces).items():
            # NumPy's zeros take no memory until they are written.
            self.register_buffer(name, torch.from_numpy(np.zeros((capacity, *shape), dtype)), persistent=False)

    @staticmethod
    def bytes_needed(spaces: Spaces, capacity: int) -> int:
        return capacity * sum(np.empty(shape, dtype).nbytes for shape, dtype in _fields(spaces).values())

    @property
    def stored(self) -> Transitions:
        return Transitions(*(getattr(self, name) for name in Transitions._fields))

    @tape
    def add(self, rollout: Transitions) -> None:
        """Store a [time, env] rollout."""
        count = rollout.rewards.numel()
        rows = (self.added + torch.arange(count)[-self.capacity :]) % self.capacity
        for stored, new in zip(self.stored, rollout, strict=True):
            stored.index_copy_(0, rows, new.flatten(0, 1)[-self.capacity :])
        self.added.add_(count)

    def sample(self, count: int, noise: Noise) -> Transitions:
        return self.stored.take(noise.integers(self.added.clamp(max=self.capacity), count))

    def get_extra_state(self) -> dict[str, torch.Tensor]:
        """Only the rows in use are saved."""
        return self.stored.take(slice(int(self.added)))._asdict()

    def set_extra_state(self, state: Any) -> None:
        for name, rows in state.items():
            getattr(self, name)[: len(rows)] = rows


def _fields(spaces: Spaces) -> dict[str, tuple[tuple[int, ...], Any]]:
    observation = (spaces.observations.size,), spaces.observations.dtype
    action = spaces.actions.shape, spaces.actions.dtype
    layouts = observation, action, ((), np.float32), observation, ((), bool), ((), bool)
    return dict(zip(Transitions._fields, layouts, strict=True))
