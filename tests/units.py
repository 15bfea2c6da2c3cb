"""Any env with Box observations in other units, and the built-in experts for it."""

import gymnasium as gym
import numpy as np

from drlrun.core.registry import register
from drlrun.envs import controllers

FACTORS = np.array([1e4, 1e-3, 57.3, 0.02])
SHIFTS = np.array([10, -5, 3, 8])  # in the plain units, where the features' spreads lie between 0.1 and 4


class InUnits(gym.Wrapper):
    """Unless `changed`, it leaves all alone, and only keeps the run off the compiled twin."""

    def __init__(self, env, changed=True, reward_factor=1.0):
        super().__init__(env)
        self.changed, self.reward_factor = changed, reward_factor
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, env.observation_space.shape)

    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        return self.converted(observation), info

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return self.converted(observation), reward * self.reward_factor, *rest

    def converted(self, observation):
        size = len(observation)
        return np.float32((observation + SHIFTS[:size]) * FACTORS[:size]) if self.changed else observation


@register("expert", "in_units")
def expert(observation):
    size = len(observation)
    return {4: controllers.cartpole, 3: controllers.pendulum}[size](observation / FACTORS[:size] - SHIFTS[:size])
