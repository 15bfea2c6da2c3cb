"""A family of tasks that cannot be told apart by looking, so that only adapting to one can solve it."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

TURN = 0.8  # radians


class Compass(gym.Env):
    """A boat starts on a random heading. At each step it turns right, holds on, or turns left.

    It observes its heading and then `decoys` dials that show noise.
    The reward is its progress along `bearing`, which it does not observe. Over all bearings, any policy averages 0.
    """

    action_space = gym.spaces.Discrete(3, start=-1)

    def __init__(self, bearing: float = 0.0, decoys: int = 5) -> None:
        self.observation_space = gym.spaces.Box(-math.pi, math.pi, (1 + decoys,))
        self.decoys = decoys
        self.bearing = float(bearing)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.heading = self.np_random.uniform(-math.pi, math.pi)
        return self._dials(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.heading = math.remainder(self.heading + TURN * int(action), math.tau)
        return self._dials(), math.cos(self.heading - self.bearing), False, False, {}

    def _dials(self) -> np.ndarray:
        return np.array([self.heading, *self.np_random.uniform(-math.pi, math.pi, self.decoys)], np.float32)


gym.register("Compass-v0", "drlrun.envs.compass:Compass", max_episode_steps=12)
