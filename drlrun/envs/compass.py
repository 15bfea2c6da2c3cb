"""A family of tasks that cannot be told apart by looking, so that only adapting to one can solve it."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

TURN = 0.8  # radians


class Compass(gym.Env):
    """A boat starts on a random heading, which it observes. At each step it turns right, holds on, or turns left.

    The reward is its progress along `bearing`, which it does not observe. Over all bearings, any policy averages 0.
    """

    observation_space = gym.spaces.Box(-math.pi, math.pi, (1,))
    action_space = gym.spaces.Discrete(3, start=-1)

    def __init__(self, bearing: float = 0.0) -> None:
        self.bearing = float(bearing)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.heading = self.np_random.uniform(-math.pi, math.pi)
        return np.array([self.heading], np.float32), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.heading = math.remainder(self.heading + TURN * int(action), math.tau)
        return np.array([self.heading], np.float32), math.cos(self.heading - self.bearing), False, False, {}


gym.register("Compass-v0", "drlrun.envs.compass:Compass", max_episode_steps=12)
