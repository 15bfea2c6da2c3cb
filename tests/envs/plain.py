"""An env to subclass, and short ways to read a run."""

import gymnasium as gym
import numpy as np

from drlrun.core.records import read_metrics, read_result
from drlrun.tools.playback import Playback


class Plain(gym.Env):
    """Episodes of five steps. It shows `look()` and pays `pay(action)`."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (1,)), gym.spaces.Discrete(3)
    length = 5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.begin()
        return np.float32([self.look()]), self.info()

    def step(self, action):
        self.time += 1
        reward = self.pay(action)
        return np.float32([self.look()]), reward, self.time == self.length, False, self.info()

    def begin(self):
        pass

    def look(self):
        return self.time

    def pay(self, action):
        return 2.0

    def info(self):
        return {}


def score(folder):
    return read_result(folder)["eval_return"]


def weights(folder):
    return read_result(folder)["weights_sha256"]


def logged(folder, tag):
    return [row[tag] for row in read_metrics(folder) if tag in row]


def replayed(folder, episodes=None, seed=None):
    return Playback(folder, best=False, shifted=True).evaluate(episodes, seed, stochastic=False)


def at_once(progress):
    return True
