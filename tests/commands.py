"""Running commands in-process, as a user would type them."""

from drlrun.cli.main import main
from tests.support import tiny_algo

NOISY = "env.id=tests.toy_envs:Noisy-v0"
QUIZ = "env.id=tests.toy_envs:Quiz-v0"


def drlrun(*words):
    return main([str(word) for word in words])


def train(folder, *overrides):
    assert drlrun("train", f"hydra.run.dir={folder}", *overrides) == 0
    return folder


def brief_run(folder, *overrides):
    """A PPO run of a few updates, for its policy."""
    return train(folder, *tiny_algo("ppo"), "engine=eager", "total_steps=16", "eval.episodes=2", *overrides)
