"""A run from start to end: claim its folder, build its agent, train, and record how it went."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drlrun.config.schema import RunConfig, to_plain
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.records import read_result
from drlrun.core.text import printable
from drlrun.run import checkpoints
from drlrun.run.build import build_agent
from drlrun.run.changes import differences, undoing_changes
from drlrun.run.checkpoints import Checkpoint
from drlrun.run.devices import device_info, on_device
from drlrun.run.folder import locked, write_config
from drlrun.run.generators import seed_globals
from drlrun.run.inputs import keep_inputs, load_inputs
from drlrun.run.loop import Callback, Loop, Reporter
from drlrun.run.recipe import write_recipe
from drlrun.run.results import Record, code_sha256, provenance, update_result
from drlrun.run.signals import HeldSignals
from drlrun.run.state import weights_sha256
from drlrun.run.stored import load_config
from drlrun.run.transfer import report_start, starting_weights
from drlrun.tape import History, blas_info, engine, use_threads, warm_up
from drlrun.trackers.consent import allow_tracking
from drlrun.trackers.mirrors import Mirrors


def create(config: RunConfig, folder: Path) -> None:
    """Make a run that has not started: a folder that holds its config."""
    with locked(folder):
        _claim(config, folder)


def train(
    config: RunConfig, folder: Path, progress: Reporter | None = None, callbacks: Sequence[Callback] = ()
) -> dict[str, Any]:
    """Train in a new folder, and return the contents of result.json."""
    with on_device(config):
        inputs = load_inputs(config, folder) | {"weights": starting_weights(config)}
        with locked(folder):
            _claim(config, folder)
            if config.trackers:
                allow_tracking(folder)
            return _run(config, folder, inputs, None, progress, callbacks)


def resume(folder: Path, progress: Reporter | None = None, callbacks: Sequence[Callback] = ()) -> dict[str, Any]:
    """Continue from the latest sound checkpoint, or from the start. A finished run is left as it is."""
    config = load_config(folder)
    with locked(folder):
        result = read_result(folder)
        if result.get("status") == "finished":
            return result
        with undoing_changes(folder), on_device(config):
            start = checkpoints.latest(folder, in_memory=False)
            inputs = load_inputs(config, folder) | ({} if start else {"weights": starting_weights(config)})
            return _run(config, folder, inputs, start, progress, callbacks)


def mark_failed(folder: Path, error: str) -> None:
    """Record a failure that a run could not record itself, such as being killed, unless another process has it now."""
    with contextlib.suppress(UsageError), locked(folder):
        if read_result(folder).get("status") != "finished":
            update_result(folder, status="failed", error=error)


def _claim(config: RunConfig, folder: Path) -> None:
    taken = [name for name in (layout.CONFIG, layout.RESULT, layout.METRICS) if (folder / name).exists()]
    require(
        not taken and not checkpoints.saved(folder),
        f"{folder} already holds a run. Choose another folder, or continue that run with `drlrun resume`.",
    )
    write_config(config, folder)


def _run(
    config: RunConfig,
    folder: Path,
    inputs: dict[str, Any],
    start: Checkpoint | None,
    progress: Reporter | None,
    callbacks: Sequence[Callback],
) -> dict[str, Any]:
    mirrors = Mirrors(config.trackers, folder)
    with contextlib.closing(mirrors), HeldSignals() as signals, engine(config.engine), History() as history:
        use_threads(config.threads)
        if config.engine == "tape":
            warm_up()  # the first run on a machine compiles here, which is not training
        platform = provenance() | device_info() | {"blas": blas_info(), "code_sha256": code_sha256(config)}
        if start:
            _note_changes(read_result(folder) | start.header["config"], platform | to_plain(config))
        with Record(folder, platform, signals) as record, contextlib.ExitStack() as stack:
            if not start:
                record.begin()
            keep_inputs(config, folder, inputs)
            seed_globals(config.seed)
            agent = build_agent(config, **inputs)
            stack.callback(agent.experience.close)
            record.outcome |= {"unit": agent.unit, "solved_return": agent.blueprint.spaces.solved_return}
            if inputs.get("weights"):
                report_start(config, folder, agent.policy, inputs["weights"])
            loop = Loop(config, folder, agent, start, history, [mirrors.check, *callbacks])
            stack.callback(loop.close)
            stack.callback(lambda: record.outcome.update(loop.counts()))
            write_recipe(config, folder, agent.blueprint.spaces)
            if start:
                record.begin()  # only now, so that a resume which cannot start changes nothing
            else:
                loop.save()
            loop.run(progress, signals)
            record.outcome["weights_sha256"] = weights_sha256(agent)
            if loop.finished:
                record.outcome |= {"status": "finished"} | loop.evaluations.outcome()
                record.outcome["stopped"] = loop.stopped
    return read_result(folder)


def _note_changes(before: dict[str, Any], now: dict[str, Any]) -> None:
    """Name other libraries, another CPU, or edits to config.yaml."""
    changes = [f"{key} {change}" for key, change in differences(before, now).items() if key != "git_commit"]
    if changes:
        logging.getLogger("drlrun").warning(
            "Changed since the checkpoint: %s. The result may differ from an uninterrupted run's.",
            printable(", ".join(changes), 1000),
        )
