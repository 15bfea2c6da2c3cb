"""The one form in which algorithms see experience."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Transitions(NamedTuple):
    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor  # the true one, also at the end of an episode
    terminated: Tensor  # the task ended, so there is no future value
    truncated: Tensor  # only the data ends here, so the future value still counts

    @classmethod
    def from_arrays(cls, arrays: Iterable[np.ndarray]) -> "Transitions":
        observations, actions, rewards, *rest = arrays
        return cls(*map(torch.as_tensor, (observations, actions, rewards.astype(np.float32), *rest)))

    @property
    def ends(self) -> Tensor:
        return self.terminated | self.truncated

    def take(self, rows: Tensor | slice) -> "Transitions":
        return Transitions(*(field[rows] for field in self))

    def flat(self) -> "Transitions":
        """From [time, env] to one env's steps after another's, each truncated where the rollout cut it."""
        truncated = torch.cat([self.truncated[:-1], ~self.terminated[-1:]])
        return Transitions(*(field.transpose(0, 1).flatten(0, 1) for field in self._replace(truncated=truncated)))
