"""Code as a notebook's cell or a script holds it: in no module that could be imported."""

SOURCE = """
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import torch

import drlrun
from drlrun.algos.ppo import PPO, PPOConfig
from drlrun.nets.encoders import Encoder
from drlrun.tape import tape


class Walk(gym.Env):
    observation_space, action_space = gym.spaces.Box(-np.inf, np.inf, (2,)), gym.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.np_random.normal(size=2).astype(np.float32), {}

    def step(self, action):
        self.time += 1
        return self.np_random.normal(size=2).astype(np.float32), self.pay, self.time == 5, False, {}


class Shifted(gym.ObservationWrapper):
    def observation(self, observation):
        return observation + 1


@dataclass(frozen=True, kw_only=True)
class BoostConfig(PPOConfig):
    boosts: tuple[float, ...] = (2.0,)


class Boosted(PPO):
    config: BoostConfig

    @tape
    def update(self, batch):
        return super().update(batch._replace(advantages=batch.advantages + sum(self.config.boosts)))


@drlrun.register("network", "wave")
class Wave(Encoder):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.layer, self.width = torch.nn.Linear(inputs.size, 4), 4

    def forward(self, features):
        return self.layer(features).sin()
"""
SMALL = {"algo": {"rollout_steps": 10, "epochs": 1}, "env.num_envs": 1, "total_steps": 40, "eval.episodes": 2}


def run_cell():
    names = {"__name__": "__main__"}
    exec(SOURCE, names)
    return names["Walk"], names["Boosted"], names["Wave"]
