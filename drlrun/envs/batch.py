"""Several copies of an env, stepped together. A finished one is reset at once, so every step is a real one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from drlrun.envs.info import InfoLog
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig


class Actor(Protocol):
    """Chooses an action for each row of observations: a tape, or an expert."""

    @property
    def numpy(self) -> Callable[[np.ndarray], np.ndarray]: ...


class Steps(NamedTuple):
    """Arrays of shape [time, env, ...] for `Envs.step` to fill."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray  # the true one, also at the end of an episode
    terminated: np.ndarray
    truncated: np.ndarray


class Envs:
    """What the collector drives: Gymnasium's envs, or their compiled twins."""

    tape_opaque = True

    observations: np.ndarray  # each copy's current row

    def __init__(self, config: EnvConfig, spaces: Spaces) -> None:
        self.count, self.spaces = config.num_envs, spaces
        self.info = InfoLog(config.log_info)
        self.steps = 0
        # `as_tensor` follows the default device, but takes five times as long, and a rollout may be one step.
        self._to_tensor = torch.from_numpy if torch.get_default_device().type == "cpu" else torch.as_tensor

    def __len__(self) -> int:
        return self.count

    def rollout(self, act: Actor, length: int) -> Sequence[Tensor]:
        """`length` steps of every copy, as the fields of `Steps`."""
        out, choose, everyone = self.empty(length), act.numpy, range(self.count)
        for t in range(length):
            self.step(choose(self.observations), out, t, everyone)
        return list(map(self._to_tensor, out))

    def empty(self, length: int) -> Steps:
        shape = (length, self.count)
        observations, actions = self.spaces.observations, self.spaces.actions
        return Steps(
            observations=np.zeros((*shape, observations.size), observations.dtype),
            actions=np.zeros((*shape, *actions.shape), actions.dtype),
            rewards=np.zeros(shape),
            next_observations=np.zeros((*shape, observations.size), observations.dtype),
            terminated=np.zeros(shape, bool),
            truncated=np.zeros(shape, bool),
        )

    def step(
        self, actions: np.ndarray, out: Steps, t: int, indices: Sequence[int], cap: int | None = None
    ) -> list[int]:
        """Step the copies in `indices` into row `t` of `out`. Returns those whose episode ended.

        An env with no time limit of its own is truncated at `cap` steps.
        """
        raise NotImplementedError

    def state(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        """Returns the copies that could not be restored, and start fresh episodes."""
        raise NotImplementedError

    def close(self) -> None:
        pass
