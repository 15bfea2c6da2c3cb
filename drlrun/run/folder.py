"""Writing in a run's folder, which one process does at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from drlrun.config.schema import RunConfig, to_plain
from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.core.files import write_text
from drlrun.core.records import config_text


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only process that writes in the folder. The system drops the lock however the process ends."""
    lock = filelock.FileLock(folder / layout.LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UsageError(f"{folder} is in use by another drlrun. Wait for it to end, or stop it first.") from None
    except OSError as error:
        raise UsageError(f"Cannot write in {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def require_idle(folder: Path) -> None:
    with locked(folder):
        pass


def write_config(config: RunConfig, folder: Path) -> None:
    write_text(folder / layout.CONFIG, config_text(to_plain(config)))
