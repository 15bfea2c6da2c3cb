"""Getting stored runs ready to go on."""

from pathlib import Path

from drlrun import run
from drlrun.config.values import Values
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.run.fence import fence_off


def reopen(path: Path, changes: Values | None = None) -> list[Path]:
    """The runs at or under `path` that have work left, after any changes have been made to them."""
    folders = layout.find_runs(path)
    require(folders, f"There is no run in {path}. Give the folder that `drlrun train` printed.")
    for folder in folders:  # all of them first: one's config could name another's files
        fence_off(folder)
    return run.change(folders, changes or {})
