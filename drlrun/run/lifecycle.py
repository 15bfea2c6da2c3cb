"""A run from start to end: claim its folder, build its agent, train, and record how it went."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from drlrun.config.schema import RunConfig, parse, to_plain
from drlrun.core import layout
from drlrun.core.errors import RunError, UsageError, require
from drlrun.core.files import write_text
from drlrun.core.records import config_text, flatten, read_result
from drlrun.core.text import printable
from drlrun.run import checkpoints
from drlrun.run.build import build_agent
from drlrun.run.checkpoints import Checkpoint
from drlrun.run.devices import device_info, on_device
from drlrun.run.generators import seed_globals
from drlrun.run.inputs import keep_inputs, load_inputs
from drlrun.run.loop import Loop, Reporter
from drlrun.run.results import provenance, update_result
from drlrun.run.signals import HeldSignals
from drlrun.run.state import weights_sha256
from drlrun.run.stored import load_config
from drlrun.run.transfer import report_start, starting_weights
from drlrun.tape import blas_info, engine, use_threads, warm_up


def create(config: RunConfig, folder: Path) -> None:
    """Make a run that has not started: a folder that holds its config."""
    with locked(folder):
        _claim(config, folder)


def train(config: RunConfig, folder: Path, progress: Reporter | None = None) -> dict[str, Any]:
    """Train in a new folder, and return the contents of result.json."""
    with on_device(config):
        inputs = load_inputs(config, folder) | {"weights": starting_weights(config)}
        with locked(folder):
            _claim(config, folder)
            return _run(config, folder, inputs, None, progress)


def resume(folder: Path, progress: Reporter | None = None) -> dict[str, Any]:
    """Continue from the latest sound checkpoint, or from the start. A finished run is left as it is."""
    config = load_config(folder)
    with locked(folder):
        result = read_result(folder)
        if result.get("status") == "finished":
            return result
        start = checkpoints.latest(folder)
        with on_device(config):
            inputs = load_inputs(config, folder) | ({} if start else {"weights": starting_weights(config)})
            return _run(config, folder, inputs, start, progress)


def extend(folders: list[Path], total_steps: int) -> None:
    """Give runs a new length, for `resume` to reach. If one cannot take it, none is changed."""
    changed = {}
    for folder in folders:
        config = load_config(folder)
        if config.total_steps != total_steps:
            require_idle(folder)
            changed[folder] = parse(to_plain(config) | {"total_steps": total_steps})
            reached = checkpoints.last_step(folder)
            require(total_steps > reached, f"{folder} is already at step {reached:,}: total_steps must be more.")
    for folder, config in changed.items():
        with locked(folder):
            update_result(folder, status="interrupted", eval_return=None)  # first: no kill may leave it "finished"
            _write_config(config, folder)


def move(folders: list[Path], device: str) -> None:
    """Have runs go on from their checkpoints on another device."""
    for folder in folders:
        with locked(folder):
            _write_config(dataclasses.replace(load_config(folder), device=device), folder)


def require_idle(folder: Path) -> None:
    with locked(folder):
        pass


def mark_failed(folder: Path, error: str) -> None:
    """Record a failure that a run could not record itself, such as being killed, unless another process has it now."""
    with contextlib.suppress(UsageError), locked(folder):
        update_result(folder, status="failed", error=error)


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


def _claim(config: RunConfig, folder: Path) -> None:
    taken = [name for name in (layout.CONFIG, layout.RESULT, layout.METRICS) if (folder / name).exists()]
    require(
        not taken and not checkpoints.saved(folder),
        f"{folder} already holds a run. Choose another folder, or continue that run with `drlrun resume`.",
    )
    _write_config(config, folder)


def _write_config(config: RunConfig, folder: Path) -> None:
    write_text(folder / layout.CONFIG, config_text(to_plain(config)))


def _run(
    config: RunConfig, folder: Path, inputs: dict[str, Any], start: Checkpoint | None, progress: Reporter | None
) -> dict[str, Any]:
    with HeldSignals() as signals, engine(config.engine):
        use_threads(config.threads)
        if config.engine == "tape":
            warm_up()  # the first run on a machine compiles here, which is not training
        if start:
            _note_changes(read_result(folder) | start.header["config"], _platform() | to_plain(config))
        with _recording(folder, signals) as outcome, contextlib.ExitStack() as stack:
            keep_inputs(config, folder, inputs)
            seed_globals(config.seed)
            agent = build_agent(config, **inputs)
            stack.callback(agent.experience.close)
            outcome |= {"unit": agent.unit, "solved_return": agent.blueprint.spaces.solved_return}
            if inputs.get("weights"):
                report_start(config, folder, agent.policy, inputs["weights"])
            loop = stack.enter_context(contextlib.closing(Loop(config, folder, agent, start)))
            stack.callback(lambda: outcome.update(loop.counts()))
            if start:
                start.arrays.clear()  # or a second copy of the replay buffer would stay in memory
            else:
                loop.save()
            loop.run(progress, signals)
            outcome["weights_sha256"] = weights_sha256(agent)
            if loop.finished:
                outcome |= {"status": "finished", "eval_return": loop.evaluations.scores["latest"]}
    return read_result(folder)


@contextlib.contextmanager
def _recording(folder: Path, signals: HeldSignals) -> Iterator[dict[str, Any]]:
    """Mark the run as running, and afterwards write the outcome that the block has filled in, or its error."""
    unknown = {"eval_return": None, "weights_sha256": None, "error": None}
    earlier_seconds = update_result(folder, status="running", **unknown, **_platform())["wall_seconds"]
    began = time.perf_counter() - earlier_seconds
    outcome: dict[str, Any] = {"status": "interrupted"}
    try:
        yield outcome
    except BaseException as error:
        stopped = error is signals.stop or isinstance(error, KeyboardInterrupt)
        if not stopped:
            outcome |= {"status": "failed", "error": _explain(error)}
        with contextlib.suppress(RunError):  # on a full disk, the first error is the one to show
            update_result(folder, **outcome, wall_seconds=time.perf_counter() - began)
        if isinstance(error, SystemExit) and not stopped:  # or sys.exit(0) would pass for success
            raise RunError(outcome["error"]) from error
        raise
    update_result(folder, **outcome, wall_seconds=time.perf_counter() - began)


def _explain(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"The env or a plugin called sys.exit({error.code!r})."
    return str(error) if isinstance(error, RunError | UsageError) else f"{type(error).__name__}: {error}"


def _platform() -> dict[str, Any]:
    return provenance() | device_info() | {"blas": blas_info()}


def _note_changes(before: dict[str, Any], now: dict[str, Any]) -> None:
    """Name other libraries, another CPU, or edits to config.yaml."""
    before, now = flatten(before), flatten(now)
    del now["total_steps"], now["git_commit"], now["device"]  # `gpu` says what `device` came to
    changes = [f"{key} {before[key]} → {now[key]}" for key in now if before.get(key, now[key]) != now[key]]
    if changes:
        logging.getLogger("drlrun").warning(
            "Changed since the checkpoint: %s. The result may differ from an uninterrupted run's.",
            printable(", ".join(changes), 1000),
        )
