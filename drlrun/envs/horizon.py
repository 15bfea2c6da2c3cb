"""A time limit that is part of the task."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np


class FiniteHorizon(gym.Wrapper):
    """Terminates at the limit, and observes (the env's observation, the fraction of time left) to stay Markov."""

    def __init__(self, env: gym.Env, limit: int) -> None:
        super().__init__(env)
        self.limit = self.left = limit
        self.observation_space = gym.spaces.Tuple((env.observation_space, gym.spaces.Box(0, 1, (1,))))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.left = self.limit
        return self._timed(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.left -= 1
        if self.left == 0:
            terminated, truncated = True, False
        return self._timed(observation), reward, terminated, truncated, info

    def _timed(self, observation: Any) -> tuple[Any, np.ndarray]:
        return observation, np.array([self.left / self.limit], np.float32)
