"""What happens inside the process that is forked for one job."""

import contextlib
import functools
import gc
import logging
import os
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

from drlrun.core.errors import RunError, UsageError
from drlrun.core.records import read_result
from drlrun.run import Progress, mark_failed, provenance, resume
from drlrun.tape import blas_info, divide_cores, warm_up

LOG = "output.log"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
REPORT_SECONDS = 0.2
GRACE_SECONDS = 30  # for a job to save itself once it is told to stop


@functools.cache
def preload() -> None:
    """Load in the parent what every fork would otherwise load for itself.

    No code of the user's runs here, and torch starts no threads, which would not survive a fork.
    """
    warm_up()
    provenance()
    blas_info()
    gc.freeze()  # or each fork's collector would touch, and so copy, every page of Python objects


def work(folder: Path, parent: Connection, lifeline: tuple[int, int], workers: int) -> None:
    """Run the folder's job, sending its `Progress` and its notices (as text) to the parent."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    os.close(lifeline[1])
    threading.Thread(target=_end_with_parent, args=lifeline[:1], daemon=True).start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # after the thread starts: only this one may take them
    _print_into(folder / LOG)
    logging.getLogger("drlrun").handlers = [_Forwarder(parent)]
    divide_cores(workers)
    try:
        resume(folder, _Reporter(parent))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        explained = isinstance(error, RunError | UsageError)
        print(f"error: {error}" if explained else traceback.format_exc(), file=sys.stderr)
        if read_result(folder).get("status") != "failed":  # refused before it began, as when its dataset is gone
            mark_failed(folder, str(error) if explained else f"{type(error).__name__}: {error}")
        sys.exit(1)


def _end_with_parent(lifeline: int) -> None:
    """Only the parent holds the pipe's other end, so the read returns when it dies, even by SIGKILL."""
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _print_into(path: Path) -> None:
    """Whatever an env prints, from C too, would tear the sweep's display."""
    if path.is_symlink():  # in a folder from someone else, it could point anywhere
        path.unlink()
    log = path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
    for descriptor in (1, 2):
        os.dup2(log.fileno(), descriptor)
    sys.stdout = sys.stderr = log


def _send(parent: Connection, message: object) -> None:
    with contextlib.suppress(BrokenPipeError):  # the parent is gone, and the job must still get to save itself
        parent.send(message)


class _Reporter:
    """Sends every evaluation, which a search may prune on, and else only as much as a display can show."""

    def __init__(self, parent: Connection) -> None:
        self.parent, self.next_at = parent, 0.0
        self.eval_step: int | None = None

    def __call__(self, progress: Progress) -> None:
        if progress.eval_step != self.eval_step or time.monotonic() >= self.next_at:
            self.eval_step, self.next_at = progress.eval_step, time.monotonic() + REPORT_SECONDS
            _send(self.parent, progress)


class _Forwarder(logging.Handler):
    def __init__(self, parent: Connection) -> None:
        super().__init__()
        self.parent = parent

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)
        _send(self.parent, record.getMessage())
