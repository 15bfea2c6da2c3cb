"""Jobs side by side on this machine, in worker processes that can die without harming the others.

A forked worker starts with every import done, so each job gets a fresh one. A spawned worker takes seconds to start, so
it goes on to the next job, unless its job failed or ran the user's code.
"""

import contextlib
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

from drlrun.core import processes
from drlrun.core.errors import RunError
from drlrun.core.records import read_result
from drlrun.core.trust import fence
from drlrun.envs import single
from drlrun.launch.worker import GRACE_SECONDS, LOG, STOP, Ending, Setup, Terms, preload, serve
from drlrun.run import Progress, mark_failed
from drlrun.run.signals import HeldSignals

POLL_SECONDS = 0.1
MOST_AWAITED = 60  # handles that Windows can wait on at once; any others are polled


@dataclass(frozen=True)
class Ended:
    result: dict[str, Any]  # as in result.json, but failed even if that file could not or should not say so
    disk_error: bool = False


Event = tuple[Path, Progress | str | Ended]  # a job's folder, and its progress, a notice from it, or its end


@dataclass
class _Worker:
    process: BaseProcess
    pipe: Connection

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # it has died, as `events` will find
            self.pipe.send(message)

    def received(self) -> Iterator[Progress | str | Ending]:
        with contextlib.suppress(EOFError, OSError):
            while self.pipe.poll():
                yield self.pipe.recv()


@dataclass
class _Job:
    worker: _Worker
    stopped: bool = False
    ending: Ending | None = None
    kill_at: float = float("inf")

    def hurry(self) -> None:
        self.kill_at = min(self.kill_at, time.monotonic() + GRACE_SECONDS)


class Pool:
    """Inside the `with` block, Ctrl-C and SIGTERM let the running jobs save; the signal is raised on leaving.

    Each worker calls `setup` before its job. It may be a function from a notebook's cell, and refer to classes there.
    """

    def __init__(self, workers: int, folders: Iterable[Path] = (), setup: Setup | None = None) -> None:
        self.workers, self.setup = workers, setup
        self.waiting = deque(folders)
        self.running: dict[Path, _Job] = {}
        self.idle: list[_Worker] = []
        self.signals = HeldSignals()

    def __enter__(self) -> Self:
        preload()
        self.signals.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, *_: object) -> None:
        """Jobs are left only after an error here, when they get time to save, or a second signal, when they do not."""
        workers = [*self.idle, *(job.worker for job in self.running.values())]
        deadline = time.monotonic() + (0 if error and error is self.signals.stop else GRACE_SECONDS)
        with contextlib.ExitStack() as stack:
            stack.callback(self.signals.__exit__, kind)
            for worker in workers:
                worker.pipe.close()  # which tells it to end
                stack.callback(processes.kill, worker.process)
            for worker in workers:
                worker.process.join(max(deadline - time.monotonic(), 0))

    def events(self) -> Iterator[Event]:
        """Run until no job is left. The caller may add to `waiting` on the way."""
        while True:
            self._start_or_stop()
            if not self.running:
                return
            wait(self._handles()[:MOST_AWAITED], POLL_SECONDS)
            for folder, job in list(self.running.items()):
                yield from ((folder, news) for news in self._news(folder, job))

    def stop(self, folder: Path) -> None:
        """Tell a job to save itself and end."""
        job = self.running[folder]
        if not job.stopped:
            job.stopped = True
            job.hurry()
            job.worker.send(STOP)

    def _start_or_stop(self) -> None:
        while self.waiting and len(self.running) < self.workers and not self.signals.stop:
            single.release()  # or this process would hold the one copy that a job needs
            folder, worker = self.waiting.popleft(), self._free_worker()
            self.running[folder] = _Job(worker)
            worker.send(folder)
        for folder in self.running if self.signals.stop else ():
            self.stop(folder)

    def _free_worker(self) -> _Worker:
        self.idle = [worker for worker in self.idle if worker.process.is_alive()]
        if self.idle:
            return self.idle.pop()
        return _Worker(*processes.start(serve, Terms(self.workers, self.setup, fence.folders, processes.spawns())))

    def _handles(self) -> list[Any]:
        """A worker that is on its way out may have closed its pipe, which would end every wait at once."""
        jobs = self.running.values()
        return [*(job.worker.process.sentinel for job in jobs), *(job.worker.pipe for job in jobs if not job.ending)]

    def _news(self, folder: Path, job: _Job) -> Iterator[Progress | str | Ended]:
        process = job.worker.process
        alive = process.is_alive()
        for message in job.worker.received():
            if isinstance(message, Ending):
                job.ending = message
                job.hurry()
            else:
                yield message
        if job.ending and job.ending.ready:
            self.idle.append(job.worker)
            yield self._end(folder, job.ending)
        elif not alive:
            job.worker.pipe.close()
            harmless = job.stopped or self.signals.stop or read_result(folder).get("status") == "finished"
            yield self._end(folder, job.ending or Ending(None if harmless else _cause_of_death(process.exitcode or 0)))
        elif time.monotonic() > job.kill_at:
            processes.kill(process)

    def _end(self, folder: Path, ending: Ending) -> Ended:
        del self.running[folder]
        with contextlib.suppress(OSError):
            if (folder / LOG).stat().st_size == 0:
                (folder / LOG).unlink()
        result = read_result(folder)
        if ending.error and result.get("error") != ending.error:
            result |= {"status": "failed", "error": ending.error, "eval_return": None}
            with contextlib.suppress(RunError):  # a full disk
                mark_failed(folder, ending.error)
        return Ended(result, ending.disk_error)


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its process ended with status {code} before the run did."
    hint = " If nobody sent it, memory ran out: lower hydra.launcher.jobs." if code == -9 else ""
    return f"Its process was killed by signal {-code} ({signal.strsignal(-code)}).{hint}"
