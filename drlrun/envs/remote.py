"""An env in a process of its own, so that several slow ones can step at the same time."""

import contextlib
import multiprocessing
import signal
import traceback
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym

from drlrun.core.errors import RunError
from drlrun.envs.make import make_env
from drlrun.envs.settings import EnvConfig


class RemoteEnv(gym.Env):
    """`start_step` sets a step going, and `step` then waits for its result."""

    def __init__(self, config: EnvConfig) -> None:
        self.pipe, far_end = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=_serve, args=(config, far_end, self.pipe), daemon=True)
        self.process.start()
        far_end.close()
        self.stepping = False
        self.observation_space, self.action_space = self._receive()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.pipe.send(("reset", seed))
        return self._receive()

    def start_step(self, action: Any) -> None:
        self.pipe.send(("step", action))
        self.stepping = True

    def step(self, action: Any) -> Any:
        if not self.stepping:
            self.start_step(action)
        self.stepping = False
        return self._receive()

    def close(self) -> None:
        with self.pipe, contextlib.suppress(OSError):
            self.pipe.send(("close", None))
        self.process.join()

    def _receive(self) -> Any:
        try:
            failure, answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise RunError("An env's process died. Run with env.subprocesses=false to see why.") from None
        if failure:
            raise RuntimeError(f"The env failed in its process:\n{failure}")
        return answer


def _serve(config: EnvConfig, pipe: Connection, far_end: Connection) -> None:
    far_end.close()  # so that the pipe breaks, and this process ends, if the run is killed
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the run still needs its envs while it saves
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            with contextlib.closing(make_env(config)) as env:
                pipe.send((None, (env.observation_space, env.action_space)))
                while (request := pipe.recv())[0] != "close":
                    command, argument = request
                    pipe.send((None, env.step(argument) if command == "step" else env.reset(seed=argument)))
        except Exception:
            pipe.send((traceback.format_exc(), None))
