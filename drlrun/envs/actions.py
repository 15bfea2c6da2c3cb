"""Actions in the agent's units (indices from 0, or about [-1, 1]), and their translation for the env."""

import numpy as np
from gymnasium import spaces

from drlrun.core.errors import UsageError

ALL_KINDS = ("Discrete", "Box", "MultiDiscrete", "MultiBinary")
NO_BOUND = 1e30  # envs often write the largest float for "unbounded"


class Actions:
    """An env's action is `offset + scale * action`, clipped to its bounds.

    The agent's action is an int64 scalar for Discrete spaces, an int64 vector for the other discrete ones,
    and a float32 vector for a Box.
    """

    def __init__(self, space: spaces.Space) -> None:
        match space:
            case spaces.Box():
                self.kind, low, high = "Box", space.low, space.high
            case spaces.Discrete():
                self.kind, low, high = "Discrete", np.array(space.start), np.array(space.start + space.n - 1)
            case spaces.MultiDiscrete():
                self.kind, low, high = "MultiDiscrete", space.start, space.start + space.nvec - 1
            case spaces.MultiBinary():
                self.kind, low, high = "MultiBinary", np.zeros(space.shape), np.ones(space.shape)
            case _:
                raise UsageError(
                    f"{type(space).__name__} actions are not supported. Wrap the env to take {', '.join(ALL_KINDS)}."
                )
        self.space, self.env_shape, self.env_dtype = space, low.shape, np.dtype(space.dtype)
        self.low, self.high = (bound.astype(np.float64).ravel() for bound in (low, high))
        self.continuous = self.kind == "Box"
        self.shape = () if self.kind == "Discrete" else self.low.shape
        self.dtype = np.dtype(np.float32 if self.continuous else np.int64)

        bounded = np.maximum(abs(self.low), abs(self.high)) < NO_BOUND
        self.bounded = bool(bounded.all())
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        self.offset = (low + high) / 2 if self.continuous else low
        self.scale = (high - low) / 2 if self.continuous else np.ones_like(low)
        self.counts = () if self.continuous else tuple(int(count) for count in high - low + 1)
        self._unchanged = self.kind == "Discrete" and self.offset[0] == 0 and self.env_dtype == self.dtype

    @property
    def width(self) -> int:
        """How many numbers describe an action to a network: one per dimension, or one per category."""
        return len(self.low) if self.continuous else sum(self.counts)

    def to_env(self, actions: np.ndarray) -> np.ndarray:
        """A batch of the agent's actions, in the env's units, shape and dtype."""
        if self._unchanged:
            return actions
        scaled = np.minimum(np.maximum(self.offset + self.scale * actions, self.low), self.high)
        if self.env_dtype.kind != "f":
            scaled = scaled.round()
        return scaled.astype(self.env_dtype).reshape(len(actions), *self.env_shape)

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        """The inverse of `to_env`."""
        flat = np.reshape(actions, (len(actions), *self.shape))
        return ((flat - self.offset) / np.where(self.scale == 0, 1, self.scale)).astype(self.dtype)
