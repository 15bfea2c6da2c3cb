"""What happens inside a process that runs a pool's jobs."""

import contextlib
import errno
import functools
import gc
import logging
import multiprocessing
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from multiprocessing.connection import Connection
from pathlib import Path

from drlrun.core.errors import RunError, UsageError
from drlrun.core.records import read_config
from drlrun.run import Progress, provenance, resume
from drlrun.run.fence import fence_off
from drlrun.tape import blas_info, divide_cores, warm_up

LOG = "output.log"
STOP = "stop"  # from the pool, which otherwise sends only folders
REPORT_SECONDS = 0.2
GRACE_SECONDS = 30  # for a job to save itself once it is told to stop
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)

Setup = Callable[[], object]


@dataclass(frozen=True)
class Terms:
    """What every job of a worker runs under."""

    workers: int  # that share the machine
    setup: Setup | None
    fenced: set[Path]  # runs from which it may import nothing
    reuse: bool


@dataclass(frozen=True)
class Ending:
    """A job's last message."""

    error: str | None = None
    disk_error: bool = False  # which says nothing about the job's settings
    ready: bool = False  # the worker will take another job


@functools.cache
def preload() -> None:
    """Load or compile once in the parent what each worker would otherwise. No code of the user's runs here."""
    warm_up()
    provenance()
    blas_info()


def serve(pool: Connection, terms: Terms) -> None:
    """Run each folder that the pool sends, and send back its `Progress`, its notices (as text) and its `Ending`."""
    gc.freeze()  # or the collector would scan all that is imported, and a fork would copy every page of it
    threading.Thread(target=_end_after_parent, name="drlrun watchdog", daemon=True).start()
    logging.getLogger("drlrun").handlers = [_Forwarder(pool)]
    divide_cores(terms.workers)
    for folder in terms.fenced:
        fence_off(folder)
    with contextlib.suppress(EOFError, OSError):  # the pool has closed, or is gone
        while True:
            if (folder := pool.recv()) != STOP:
                ending = _run(folder, pool, terms)
                pool.send(ending)
                if not ending.ready:
                    return
                gc.collect()  # the job's replay buffer, before the next one makes its own


def _run(folder: Path, pool: Connection, terms: Terms) -> Ending:
    try:
        _print_into(_new_log(folder))
        if terms.setup:
            terms.setup()
        if not _told_to_stop(pool):
            resume(folder, _Reporter(pool))
        if not terms.reuse or terms.setup or _runs_outside_code(folder):
            return Ending()
        _print_into(Path(os.devnull))  # Windows cannot remove or move a folder with a file open in it
        return Ending(ready=True)
    except (KeyboardInterrupt, SystemExit):
        return Ending()
    except Exception as error:
        explained = isinstance(error, RunError | UsageError)
        _log(f"error: {error}" if explained else traceback.format_exc())
        return Ending(str(error) if explained else f"{type(error).__name__}: {error}", _is_disk_error(error))


def _runs_outside_code(folder: Path) -> bool:
    """Such code may leave state in its modules, which would change the next job."""
    config = read_config(folder)
    sources = re.findall(r"([^'\"]+):\w", repr([config["env"]["id"], config["env"]["wrappers"]]))  # MODULE:Name
    foreign = [source for source in sources if not source.startswith(("drlrun.", "gymnasium."))]
    return bool(foreign or config["plugins"] or entry_points(group="drlrun.plugins"))


def _is_disk_error(error: BaseException | None) -> bool:
    if isinstance(error, OSError) and error.errno in DISK_ERRORS:
        return True
    return error is not None and _is_disk_error(error.__cause__ or error.__context__)


def _end_after_parent() -> None:
    """A job sees for itself that the pool is gone, and saves. This ends one that is stuck."""
    if parent := multiprocessing.parent_process():
        parent.join()
        time.sleep(GRACE_SECONDS)
        os._exit(1)


def _new_log(folder: Path) -> Path:
    if (folder / LOG).is_symlink():  # in a folder from someone else, it could point anywhere
        (folder / LOG).unlink()
    return folder / LOG


def _print_into(path: Path) -> None:
    """Whatever an env prints, from C too, would tear the sweep's display."""
    with path.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    stream = open(1, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    sys.stdout = sys.stderr = stream


def _log(text: str) -> None:
    with contextlib.suppress(OSError):  # a full disk
        print(text, file=sys.stderr)


def _send(pool: Connection, message: object) -> None:
    with contextlib.suppress(OSError):  # the pool is gone, and the job must still get to save itself
        pool.send(message)


def _told_to_stop(pool: Connection) -> bool:
    """While a job runs, the pipe can only bring `STOP`, or break."""
    try:
        return pool.poll()
    except OSError:
        return True


class _Reporter:
    """Sends every evaluation, which a search may prune on, and else only as much as a display can show."""

    def __init__(self, pool: Connection) -> None:
        self.pool, self.next_at = pool, 0.0
        self.eval_step: int | None = None

    def __call__(self, progress: Progress) -> bool:
        if progress.eval_step == self.eval_step and time.monotonic() < self.next_at:
            return False
        self.eval_step, self.next_at = progress.eval_step, time.monotonic() + REPORT_SECONDS
        _send(self.pool, progress)
        return _told_to_stop(self.pool)


class _Forwarder(logging.Handler):
    def __init__(self, pool: Connection) -> None:
        super().__init__()
        self.pool = pool

    def emit(self, record: logging.LogRecord) -> None:
        _log(record.getMessage())
        _send(self.pool, record.getMessage())
