"""An env in a process of its own, so that several slow ones can step at the same time."""

import contextlib
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing import util
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import gymnasium as gym

from drlrun.core import processes
from drlrun.core.errors import RunError, UsageError
from drlrun.envs.ids import Knowledge
from drlrun.envs.make import make_env
from drlrun.envs.old_api import explained
from drlrun.envs.settings import EnvConfig
from drlrun.envs.streams import generators, seed_generators

CLOSE_SECONDS = 10  # that an env gets to close itself


class RemoteEnv(gym.Env):
    """Each request is sent at once and answered later, so that all copies work at the same time."""

    def __init__(self, config: EnvConfig, streams: tuple[str, ...], seed: int) -> None:
        # Not a daemon, which could not start a simulator's process in its turn.
        self.process, self.pipe = processes.start(_serve, config, Knowledge.of(config.names), streams, seed)
        self.busy = True  # making its env
        self._end = util.Finalize(self, _end, (self.process, self.pipe), exitpriority=0)  # also if nobody closes it

    def wait_until_made(self) -> None:
        self.observation_space, self.action_space = self._receive()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.apply(_reset, seed)

    def start_step(self, action: Any) -> None:
        self._send(None, action)

    def step(self, action: Any) -> Any:
        if not self.busy:
            self.start_step(action)
        return self._receive()

    def apply(self, function: Callable[..., Any], *args: Any) -> Any:
        """`function(env, *args)`, in the env's process."""
        self._send(function, args)
        return self._receive()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # the pipe is closed already
            if self.busy and not self.pipe.poll(0.1):  # stuck, so it would never see the pipe close
                processes.kill(self.process)
        self._end()

    def _send(self, *request: Any) -> None:
        self.busy = True
        with contextlib.suppress(ConnectionError):  # `_receive` says why
            self.pipe.send(request)

    def _receive(self) -> Any:
        try:
            failure, answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            raise RunError("An env's process died. Run with env.subprocesses=false to see why.") from None
        self.busy = False
        if failure:
            raise failure
        return answer


def _end(process: BaseProcess, pipe: Connection) -> None:
    pipe.close()
    try:
        process.join(CLOSE_SECONDS)
    finally:
        processes.kill(process)


def _reset(env: gym.Env, seed: int) -> Any:
    seed_generators(seed, generators())
    return env.reset(seed=seed)


def _serve(pipe: Connection, config: EnvConfig, knowledge: Knowledge, streams: tuple[str, ...], seed: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the run still needs its envs while it saves
    threading.Thread(target=_end_after_parent, name="drlrun watchdog", daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            knowledge.adopt()
            seed_generators(seed, generators())  # or forks would all draw the same numbers
            with explained(), contextlib.closing(make_env(config, streams)) as env:
                pipe.send((None, (env.observation_space, env.action_space)))
                while (request := _next_request(pipe)) is not None:
                    function, argument = request
                    pipe.send((None, function(env, *argument) if function else env.step(argument)))
        except (RunError, UsageError) as error:
            pipe.send((error, None))
        except Exception:
            pipe.send((RuntimeError(f"The env failed in its process:\n{traceback.format_exc()}"), None))


def _next_request(pipe: Connection) -> Any:
    with contextlib.suppress(EOFError, ConnectionError):
        return pipe.recv()


def _end_after_parent() -> None:
    """An env that is stuck would not see that the run has been killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        time.sleep(CLOSE_SECONDS)
        processes.kill_descendants(os.getpid())
        os._exit(1)
