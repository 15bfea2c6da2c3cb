import sys

import gymnasium as gym
import pytest

from drlrun.core.trust import fence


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
