import itertools
import sys

import gymnasium as gym
import pytest

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.trust import fence
from drlrun.envs.ids import hand_over
from tests.support import tiny_algo


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder to work in. What is imported or registered from it is forgotten afterwards."""
    folder, registered = tmp_path / "project", set(gym.registry)
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(fence, "folders", set())
    monkeypatch.setattr("drlrun.core.trust.cache_folder", lambda: tmp_path / "cache")
    yield folder
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__dict__", {}).get("__file__")):
            del sys.modules[name]
    for name in set(gym.registry) - registered:
        if "/" not in name and "NoFrameskip" not in name and "toy_envs" not in str(gym.registry[name].entry_point):
            del gym.registry[name]


@pytest.fixture
def train(tmp_path):
    """Train a small PPO on an env, and return its folder. A later override replaces an earlier; `KEY=` drops it."""
    numbers = itertools.count()

    def start(env, *overrides, progress=None):
        name = env if isinstance(env, str) else hand_over(env)
        usual = *tiny_algo("ppo"), f"env.id={name}", "env.num_envs=2", "total_steps=96", "engine=eager", "eval.every=48"
        folder = tmp_path / f"run{next(numbers)}"
        latest = {override.partition("=")[0]: override for override in (*usual, *overrides)}
        run.train(compose_run([text for text in latest.values() if not text.endswith("=")]), folder, progress)
        return folder

    return start
