"""Changing what a stored run goes on with. The change is taken back if the run then cannot start."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drlrun.config.schema import CHANGEABLE, RunConfig, parse, to_plain
from drlrun.config.values import Values, nest, only, without
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.files import write_text
from drlrun.core.records import flatten, read_result, write_result
from drlrun.run import checkpoints
from drlrun.run.devices import require_device
from drlrun.run.folder import locked, require_idle, write_config
from drlrun.run.results import BEFORE, NO_SCORE, update_result
from drlrun.run.stored import load_config
from drlrun.trackers.consent import allow_tracking


def change(folders: list[Path], changes: Values) -> list[Path]:
    """Returns the runs that then have work left for `resume`. If one run cannot take the changes, none is changed."""
    for key in changes:
        require(
            key in CHANGEABLE,
            f"Cannot resume with {key}: a run keeps its config, apart from {', '.join(CHANGEABLE)}. "
            "To go on from its policy with other settings, train with init_from=RUN.",
        )
    asked = folders if only(changes, "total_steps", "stop") else [f for f in folders if not _finished(f)]
    configs = {folder: _changed_config(folder, changes) for folder in asked}
    limits = {folder: _limit_reached(folder, config) for folder, config in configs.items()}
    unfinished = [folder for folder in asked if not limits[folder]]
    for folder, limit in limits.items():
        require(
            unfinished or limit == "total_steps",
            f"{folder} has reached its {limit}, so it would stop again at once. Give a higher one, or {limit}=null.",
        )
    if unfinished and changes:
        for folder, config in configs.items():  # those that stay finished too, so that a group keeps one config
            if config.trackers and "trackers" in changes:
                allow_tracking(folder)
            _write(folder, config, limits[folder])
    return unfinished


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


def differences(stored: dict[str, Any], now: dict[str, Any]) -> dict[str, str]:
    """What a resume may not change and yet has, as "old → new". A key that an older run lacks has not changed."""
    stored, now = flatten(stored), without(flatten(now), *CHANGEABLE)
    return {key: f"{stored[key]} → {value}" for key, value in now.items() if stored.get(key, value) != value}


def _finished(folder: Path) -> bool:
    return read_result(folder).get("status") == "finished"


def _changed_config(folder: Path, changes: Values) -> RunConfig:
    before = load_config(folder)
    config, reached = parse(nest(to_plain(before), changes)), checkpoints.last_step(folder)
    require_device(config.device)
    require_idle(folder)
    require(
        config.total_steps == before.total_steps or config.total_steps > reached,
        f"{folder} is already at step {reached:,}: total_steps must be more.",
    )
    return config


def _limit_reached(folder: Path, config: RunConfig) -> str | None:
    """The key that keeps a finished run from going on."""
    if not _finished(folder):
        return None
    result = read_result(folder)
    stop = config.stop.reached(result["eval_return"], result["train_seconds"])
    return stop or ("total_steps" if result["steps"] >= config.total_steps else None)


def _write(folder: Path, config: RunConfig, limit: str | None) -> None:
    with locked(folder):
        if limit:
            update_result(folder, stopped=None if limit == "total_steps" else limit)
        elif result := read_result(folder):  # first: no kill may leave it "finished"
            before = result.get(BEFORE) or {"result": result, "config": (folder / layout.CONFIG).read_text("utf-8")}
            update_result(folder, status="interrupted", stopped=None, **NO_SCORE, **{BEFORE: before})
        write_config(config, folder)
