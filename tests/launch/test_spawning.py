"""The way that Windows, macOS and notebooks start workers."""

import json
import os
import subprocess
import sys
import threading

import pytest

from drlrun.config.jobs import compose_run
from drlrun.core import processes
from drlrun.core.errors import UsageError
from drlrun.core.records import read_result
from drlrun.core.trust import fence
from drlrun.launch.pool import Ended, Pool
from drlrun.run import create, train
from tests.launch.test_sweep import CHECKOUT
from tests.launch.unruly_env import OVERRIDES
from tests.support import tiny

pytestmark = pytest.mark.usefixtures("spawning")


def run_in_turn(root, jobs):
    """The process that ran each job."""
    folders = [root / str(number) for number in range(len(jobs))]
    for overrides, folder in zip(jobs, folders, strict=True):
        create(compose_run(overrides), folder)
    pids = {}
    with Pool(1, folders) as pool:
        for folder, news in pool.events():
            if not isinstance(news, Ended):
                pids[folder] = pool.running[folder].worker.process.pid
    return [pids[folder] for folder in folders]


def test_a_worker_is_reused_until_it_has_run_the_users_code_and_changes_no_weight(tmp_path):
    counting = [*OVERRIDES, "env.kwargs.fault=count"]  # its rewards depend on all steps taken in the process
    jobs = [tiny("dqn"), tiny("sac"), tiny("ppo"), counting, counting]
    pids = run_in_turn(tmp_path, jobs)
    assert len(set(pids[:4])) == 1 and pids[4] != pids[3]
    weights = [read_result(tmp_path / str(number))["weights_sha256"] for number in range(5)]
    assert weights[2] == train(compose_run(jobs[2]), tmp_path / "alone")["weights_sha256"]
    assert weights[3] == weights[4]


def test_a_worker_imports_nothing_from_a_folder_that_its_parent_has_fenced_off(tmp_path, monkeypatch):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "trap.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path / "theirs")
    monkeypatch.setattr(fence, "folders", {(tmp_path / "theirs").resolve()})
    create(compose_run(OVERRIDES), tmp_path / "job")
    with Pool(1, [tmp_path / "job"], setup=lambda: __import__("trap")) as pool:
        [(_, ended)] = pool.events()
    assert "runs no code stored there" in ended.result["error"]


SCRIPT = """
import gymnasium as gym, numpy as np
from drlrun.config.jobs import plan
from drlrun.launch.sweep import run_sweep

class Mine(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}
    def step(self, action):
        return np.zeros(1, np.float32), 3.0, True, False, {}

def setup():
    gym.register("Mine-v0", Mine)

setup()
sweep = run_sweep(plan([*OVERRIDES, "env.id=Mine-v0"], multirun=True), setup=setup)
print([summary.mean for summary in sweep.comparison.summaries])
"""


def test_a_script_without_a_main_guard_sweeps_its_own_env_whatever_lies_in_the_current_folder(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT.replace("OVERRIDES", repr(OVERRIDES)))
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "pickle.py").write_text("raise SystemExit('sprung')")
    settings = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], cwd=tmp_path / "work", env=settings)
    assert json.loads(printed) == [3]


def test_code_that_cannot_be_sent_is_refused_with_the_remedy():
    with pytest.raises(UsageError, match="inside your class"):
        processes.start(print, threading.Lock())


CHOICES = """
import threading, numpy, torch
from drlrun.core.processes import spawns
numpy.ones((300, 300)) @ numpy.ones((300, 300))
print(spawns())
done = threading.Event()
thread = threading.Thread(target=done.wait)
thread.start()
print(spawns())
done.set()
thread.join()
torch.set_num_threads(2)
torch.ones(1_000_000).exp()
print(spawns())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_linux_forks_unless_pythons_or_torchs_threads_are_running(monkeypatch):
    monkeypatch.delenv(processes.METHOD)
    assert subprocess.check_output([sys.executable, "-c", CHOICES], cwd=CHECKOUT).split() == [
        b"False",
        b"True",
        b"True",
    ]
