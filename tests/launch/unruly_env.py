"""An env that misbehaves as told."""

import contextlib
import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Unruly(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)
    steps = 0
    child = None

    def __init__(self, fault="none", reward=1.0):
        self.fault, self.reward = fault, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if self.fault == "raise":
            raise ValueError("boom")
        if self.fault == "exit":
            sys.exit(0)
        if self.fault == "vanish":
            os._exit(0)
        if self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "print":
            os.write(1, b"chatter\n")
        if self.fault == "diverge" and Path(os.environ["UNRULY_ONCE_THERE_IS"]).exists():
            return np.zeros(1, np.float32), 1e38, False, False, {}
        if self.fault == "disk" and os.environ.get("UNRULY_FULL"):
            raise OSError(errno.ENOSPC, "No space left on device")
        if self.fault == "count":
            Unruly.steps += 1
            return np.zeros(1, np.float32), Unruly.steps % 7, False, False, {}
        if self.fault == "child" and not self.child:
            self.child = multiprocessing.Process(target=int)
            self.child.start()
            self.child.join()
        if self.fault in ("terminate_task", "kill_task"):  # a cluster's task is the worker's parent
            with contextlib.suppress(ProcessLookupError):
                os.kill(
                    multiprocessing.parent_process().pid, signal.SIGKILL if "kill" in self.fault else signal.SIGTERM
                )
            self.fault = "none"
        if self.fault == "hang":
            sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
            print("stuck")
            sleeper.wait()
        if self.fault == "slow" and os.environ.get("UNRULY_SLOW"):
            time.sleep(0.1)
        return np.zeros(1, np.float32), self.reward, False, False, {}


gym.register("Unruly-v0", Unruly, max_episode_steps=4)

OVERRIDES = [
    "algo=ppo",
    "env.id=tests.launch.unruly_env:Unruly-v0",
    "env.num_envs=1",
    "env.probe=false",
    "algo.rollout_steps=8",
    "algo.batch_size=8",
    "algo.epochs=1",
    "eval.episodes=1",
    "eval.every=16",
    "engine=eager",  # recording would take longer than these few steps
    "total_steps=32",
]
