"""Getting stored runs ready to go on."""

from dataclasses import replace
from pathlib import Path

from drlrun import run
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.records import read_result
from drlrun.run.devices import require_device
from drlrun.run.fence import fence_off


def reopen(path: Path, total_steps: int | None = None, device: str | None = None) -> list[Path]:
    """The runs at or under `path` that have work left, after any new length or device has been given to them."""
    folders = layout.find_runs(path)
    require(folders, f"There is no run in {path}. Give the folder that `drlrun train` printed.")
    for folder in folders:  # all of them first: one's config could name another's files
        fence_off(folder)
    for folder in folders if total_steps else _unfinished(folders):  # before anything is changed
        config = run.load_config(folder)
        require_device(replace(config, device=device or config.device).device)
    if total_steps:
        run.extend(folders, total_steps)
    unfinished = _unfinished(folders)
    if device:
        run.move(unfinished, device)
    for folder in unfinished:
        run.require_idle(folder)
    return unfinished


def _unfinished(folders: list[Path]) -> list[Path]:
    return [folder for folder in folders if read_result(folder).get("status") != "finished"]
