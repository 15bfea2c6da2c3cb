"""Giving stored runs a new length or device. The change is taken back if the run then cannot start."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drlrun.config.schema import RunConfig, parse, to_plain
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.files import write_text
from drlrun.core.records import read_result, write_result
from drlrun.run import checkpoints
from drlrun.run.folder import locked, require_idle, write_config
from drlrun.run.results import BEFORE, update_result
from drlrun.run.stored import load_config


def extend(folders: list[Path], total_steps: int) -> None:
    """For `resume` to reach. If one run cannot take it, none is changed."""
    changed = {}
    for folder in folders:
        config = load_config(folder)
        if config.total_steps != total_steps:
            require_idle(folder)
            changed[folder] = parse(to_plain(config) | {"total_steps": total_steps})
            reached = checkpoints.last_step(folder)
            require(total_steps > reached, f"{folder} is already at step {reached:,}: total_steps must be more.")
    for folder, config in changed.items():
        _change(folder, config)


def move(folders: list[Path], device: str) -> None:
    for folder in folders:
        _change(folder, parse(to_plain(load_config(folder)) | {"device": device}))


@contextlib.contextmanager
def undoing_changes(folder: Path) -> Iterator[None]:
    """Around a resume. Once the run has begun, its result no longer says what it was before."""
    try:
        yield
    except Exception:
        before: dict[str, Any] | None = read_result(folder).get(BEFORE)
        if before:
            write_text(folder / layout.CONFIG, before["config"])
            write_result(folder, before["result"])
        raise


def _change(folder: Path, config: RunConfig) -> None:
    with locked(folder):
        if result := read_result(folder):  # first: no kill may leave it "finished"
            before = result.get(BEFORE) or {"result": result, "config": (folder / layout.CONFIG).read_text("utf-8")}
            update_result(folder, status="interrupted", eval_return=None, **{BEFORE: before})
        write_config(config, folder)
