"""Jobs side by side on this machine, each in a fresh fork of this process.

A fork starts with every import done, shares nothing with the jobs before it, and can die without harming the others.
"""

import contextlib
import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

from drlrun.core.errors import RunError
from drlrun.core.records import read_result
from drlrun.launch.worker import GRACE_SECONDS, LOG, STOP_SIGNALS, preload, work
from drlrun.run import Progress, mark_failed
from drlrun.run.signals import HeldSignals

POLL_SECONDS = 0.1

Result = dict[str, Any]
Event = tuple[Path, Progress | str | Result]  # a job's progress, a notice from it, or at its end its result.json


@dataclass
class _Job:
    folder: Path
    process: BaseProcess
    pipe: Connection
    kill_at: float | None = None  # set once it has been told to stop


class Pool:
    """Inside the `with` block, Ctrl-C and SIGTERM let the running jobs save; the signal is raised on leaving."""

    def __init__(self, workers: int, folders: Iterable[Path] = ()) -> None:
        self.workers = workers
        self.waiting = deque(folders)
        self.running: dict[Path, _Job] = {}
        self.signals = HeldSignals()

    def __enter__(self) -> Self:
        preload()
        self._lifeline = os.pipe()
        self.signals.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Jobs are left only after an error here, when they get time to save, or a second signal, when they do not."""
        for job in self.running.values():
            job.process.terminate()
        for job in self.running.values():
            job.process.join(0 if self.signals.stop else GRACE_SECONDS)
            job.process.kill()
            job.process.join()
        for descriptor in self._lifeline:
            os.close(descriptor)
        self.signals.__exit__(kind)

    def events(self) -> Iterator[Event]:
        """Run until no job is left. The caller may add to `waiting` on the way."""
        while True:
            self._start_or_stop()
            if not self.running:
                return
            jobs = list(self.running.values())
            wait([end for job in jobs for end in (job.pipe, job.process.sentinel)], POLL_SECONDS)
            for job in jobs:
                ended = not job.process.is_alive()
                yield from ((job.folder, message) for message in _received(job.pipe))
                if ended:
                    yield job.folder, self._reap(job)
                elif job.kill_at is not None and time.monotonic() > job.kill_at:
                    job.process.kill()

    def stop(self, folder: Path) -> None:
        """Tell a job to save itself and end."""
        job = self.running[folder]
        if job.kill_at is None:
            job.kill_at = time.monotonic() + GRACE_SECONDS
            job.process.terminate()

    def _start_or_stop(self) -> None:
        while self.waiting and len(self.running) < self.workers and not self.signals.stop:
            self._start(self.waiting.popleft())
        for folder in self.running if self.signals.stop else ():
            self.stop(folder)

    def _start(self, folder: Path) -> None:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=work, args=(folder, theirs, self._lifeline, self.workers))
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # until the child has dropped our handlers
        try:
            process.start()
            self.running[folder] = _Job(folder, process, ours)
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _reap(self, job: _Job) -> Result:
        del self.running[job.folder]
        code, log = job.process.exitcode or 0, job.folder / LOG
        job.process.close()
        job.pipe.close()
        if log.exists() and log.stat().st_size == 0:
            log.unlink()
        status = read_result(job.folder).get("status")
        told_to_stop = job.kill_at is not None or self.signals.stop
        if not told_to_stop and (status in (None, "running") or (code < 0 and status != "finished")):
            with contextlib.suppress(RunError):  # a full disk
                mark_failed(job.folder, _cause_of_death(code))
        return read_result(job.folder)


def _received(pipe: Connection) -> Iterator[Progress | str]:
    with contextlib.suppress(EOFError, OSError):
        while pipe.poll():
            yield pipe.recv()


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its process ended with status {code} before the run did."
    hint = " If nobody sent it, memory ran out: lower hydra.launcher.jobs." if code == -signal.SIGKILL else ""
    return f"Its process was killed by signal {-code} ({signal.strsignal(-code)}).{hint}"
