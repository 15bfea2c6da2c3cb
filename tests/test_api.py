import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import drlrun
from drlrun.core.errors import UsageError
from tests.support import tiny, tiny_algo


def test_train_then_load_the_policy_and_the_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = drlrun.train("env.id=tests.toy_envs:Quiz-v0", "total_steps=3000", "algo.rollout_steps=8", "algo.lr=0.01")
    assert run.result["eval_return"] == run.curve("eval/return").values[-1] == 1
    assert [found.folder for found in drlrun.load_results("outputs")] == [run.folder]
    assert [drlrun.load_policy(run)(state) for state in (5, 6, 7)] == [1, -1, 0]


def test_a_policy_takes_and_gives_the_envs_own_units(tmp_path, capsys):
    policy = drlrun.load_policy(drlrun.train(*tiny("sac"), f"hydra.run.dir={tmp_path}", quiet=True).folder, best=True)
    env = gym.make("Pendulum-v1")
    assert env.action_space.contains(policy(env.reset(seed=0)[0]))
    assert capsys.readouterr().out == ""
    with pytest.raises(UsageError, match="takes one observation"):
        policy(np.zeros((2, 3)))


def test_a_masking_policy_needs_the_info(tmp_path):
    overrides = *tiny_algo("ppo"), "env=taxi", "total_steps=16", "eval.episodes=1", f"hydra.run.dir={tmp_path}"
    policy = drlrun.load_policy(drlrun.train(*overrides))
    assert policy(3, {"action_mask": np.eye(6)[4]}) == 4
    with pytest.raises(UsageError, match="pass the env's info"):
        policy(3)


def test_results_load_without_torch():
    code = "import sys, drlrun; drlrun.load_results; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
