"""Whether this user asked for a run to be tracked. A stored config cannot say so, as it may be someone else's.

A tracked folder holds a random token, and the user's cache notes the tokens that are theirs.
"""

import contextlib
import hashlib
import secrets
from pathlib import Path

from drlrun.core import layout
from drlrun.core.errors import RunError
from drlrun.core.files import cache_folder, write_text


def allow_tracking(folder: Path) -> None:
    """Of a run, or of every run that a sweep or a search makes."""
    with contextlib.suppress(OSError, RunError):  # the run then says that it is not tracked
        if not record_id(folder):
            write_text(folder / layout.TRACKED, secrets.token_hex(16))
        _note(folder).parent.mkdir(parents=True, exist_ok=True)
        _note(folder).touch()


def may_track(run: Path) -> bool:
    return any(record_id(folder) and _note(folder).exists() for folder in (run, *run.resolve().parents))


def record_id(folder: Path) -> str:
    """The run's id in every tracker, or "" if it has none. A hash, so that a stranger cannot choose it."""
    token = folder / layout.TRACKED
    with contextlib.suppress(OSError):
        if token.is_file():
            with token.open("rb") as file:
                return hashlib.sha256(file.read(64)).hexdigest()[:24]
    return ""


def _note(folder: Path) -> Path:
    return cache_folder() / "tracked" / record_id(folder)
