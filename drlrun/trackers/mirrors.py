"""The run's side of tracking: start each tracker's process, say if it fails, and give it a limited time to finish."""

import contextlib
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from drlrun.core.files import cache_folder
from drlrun.core.text import printable
from drlrun.trackers.consent import allow_tracking, may_track

PATIENCE_SECONDS = 30  # for a tracker to finish, once the run has ended
NO_REPORTING = {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


class Mirrors:
    def __init__(self, names: Sequence[str], folder: Path) -> None:
        self.running: list[_Mirror] = []
        if names and may_track(folder):
            allow_tracking(folder)  # a sweep's run gets its own id here
            for name in dict.fromkeys(names):
                try:
                    self.running.append(_Mirror(name, folder))
                except OSError as error:
                    _give_up(name, str(error))
        elif names:
            listed = ",".join(names)
            logging.getLogger("drlrun").warning(
                f"Nothing is sent to {listed}: {cache_folder()} has no note that you started this run. "
                f'If you want it tracked, resume it with "trackers=[{listed}]".'
            )

    def check(self, _row: object = None) -> None:
        for mirror in [mirror for mirror in self.running if mirror.process.poll() is not None]:
            self.running.remove(mirror)
            mirror.close(0)

    def close(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for mirror in self.running:
            mirror.hurry()
        for mirror in self.running:
            mirror.close(max(deadline - time.monotonic(), 0))


class _Mirror:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.output = name, tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "drlrun.trackers.follow", name, folder],  # -P: no module from this folder
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self.output,
            env=os.environ | NO_REPORTING,
            start_new_session=True,  # out of Ctrl-C's reach, so that it records the interruption
        )

    def hurry(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.write(b"\n")

    def close(self, seconds: float) -> None:
        with self.output, self.process:
            try:
                if status := self.process.wait(seconds):
                    self.output.seek(0)
                    *_, last = f"status {status}", *self.output.read().decode(errors="replace").strip().splitlines()
                    _give_up(self.name, last)
            except subprocess.TimeoutExpired:
                _give_up(self.name, f"it had not finished {PATIENCE_SECONDS} s after the run")
            finally:
                self.process.kill()


def _give_up(name: str, reason: str) -> None:
    logging.getLogger("drlrun").warning(
        "The %s tracker failed (%s). The run is unharmed, and its folder has every metric.",
        name,
        printable(reason, 400),
    )
