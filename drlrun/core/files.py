"""Writing files so that a kill or a full disk loses nothing."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from drlrun.core.errors import RunError

# Windows refuses to replace a file while a virus scanner or `compare` reads it, or to read it while it is replaced.
PAUSES = [0.005 * 2**attempt for attempt in range(10)] if sys.platform == "win32" else []

Answer = TypeVar("Answer")


def patiently(action: Callable[..., Answer], *args: Any) -> Answer:
    for seconds in PAUSES:
        with contextlib.suppress(PermissionError):
            return action(*args)
        time.sleep(seconds)
    return action(*args)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drlrun"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failure to write, which is the disk's fault and needs no traceback."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Could not write {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once all of it is on the disk."""
    partial = path.with_name(".partial")  # one name a folder, so that kills leave no pile of them
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            patiently(partial.replace, path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
