import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.records import read_metrics, read_result


class Drifting(gym.Env):
    """Episodes of five steps with reward 1. Tests can act at any step of a training env through `on_step`."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Discrete(2)
    on_step = None
    starts = None

    def __init__(self, centre=0.0, reward=1.0, global_noise=False):
        self.centre, self.reward, self.global_noise = centre, reward, global_noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.first = self._observe(0)
        return self.first, {}

    def step(self, action):
        self.time += 1
        if Drifting.on_step and self.reward == 1:
            Drifting.on_step()
        if self.starts is not None and self.time == 1:
            self.starts.append((self.reward, float(self.first[0])))
        noise = random.random() + np.random.rand() + torch.rand(()).item() if self.global_noise else 0
        return self._observe(noise), self.reward, self.time == 5, False, {"time": self.time}

    def _observe(self, noise):
        return (self.centre + noise + self.np_random.normal(size=2)).astype(np.float32)


gym.register("Drifting-v0", Drifting)


@pytest.fixture
def drifting():
    yield Drifting
    Drifting.on_step = Drifting.starts = None


@pytest.fixture
def at_step(drifting):
    """Call `action` in the middle of the given env step of training."""

    def arrange(step, action):
        count = iter(range(1, 10**9))
        drifting.on_step = lambda: next(count) == step and action()

    return arrange


@pytest.fixture
def small():
    """PPO on Drifting in ten batches of 20 steps. Its evaluation envs give reward 2, which tells them apart."""
    batches = ["env.num_envs=1", "algo.rollout_steps=20", "algo.batch_size=10", "algo.epochs=1", "total_steps=200"]
    evaluation = ["eval.every=0", "eval.episodes=2", "eval.env_kwargs.reward=2"]
    return ["algo=ppo", "env.id=Drifting-v0", "env.probe=false", "engine=eager", *batches, *evaluation]


@pytest.fixture
def train(tmp_path):
    """Train in a folder of the given name, and return the folder. Of two overrides of one key, the later counts."""

    def start(name, *overrides, progress=None):
        latest = {override.partition("=")[0]: override for override in overrides}
        run.train(compose_run(list(latest.values())), tmp_path / name, progress)
        return tmp_path / name

    return start


@pytest.fixture
def outcome():
    """All that a run has produced, clock times aside."""

    def read(folder):
        result = {key: value for key, value in read_result(folder).items() if not key.endswith("_seconds")}
        rows = [{tag: x for tag, x in row.items() if not tag.startswith("time/")} for row in read_metrics(folder)]
        return result, rows

    return read


@pytest.fixture
def scalars():
    """A folder's curves as TensorBoard's own reader sees them."""

    def read(folder):
        events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
        return {tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]}

    return read
