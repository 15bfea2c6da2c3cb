"""drlrun's functions for a notebook or a script. docs/python.md describes them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drlrun import run as runs
from drlrun.analysis.comparison import Comparison
from drlrun.analysis.gather import gather
from drlrun.analysis.runs import PathLike, Run, load_run
from drlrun.api.code import supply
from drlrun.api.keywords import Settings, as_overrides, single_values
from drlrun.api.policy import TrainedPolicy
from drlrun.api.score import Score
from drlrun.api.watching import Listener, RowCallback, sweep_watcher
from drlrun.api.workers import worker_setup
from drlrun.config.files import ConfigFiles
from drlrun.config.folders import run_folder
from drlrun.config.hydra_node import apply_settings
from drlrun.config.jobs import plan
from drlrun.config.typed import convert
from drlrun.config.values import Values, within
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.settings import Count, CountOrZero
from drlrun.display.hints import PYTHON
from drlrun.display.run import watch
from drlrun.launch.resume import reopen
from drlrun.launch.sweep import finish_sweep, run_sweep
from drlrun.run.inputs import check_inputs
from drlrun.run.stored import load_spaces
from drlrun.tools.playback import Playback
from drlrun.tools.rescore import EPISODES, SEED, compare_rescored, rescore

Stored = Comparison | PathLike
NO_CALLBACK = "A sweep's runs are in other processes, and take no callback. To end them early, set stop.score."


def train(
    *settings: Settings,
    callback: RowCallback | None = None,
    folder: PathLike | None = None,
    config_dirs: Sequence[PathLike] = (),
    quiet: bool = False,
    **keys: Any,
) -> Run:
    """Train one run, as in `train(env=MyEnv, algo="ppo", total_steps=50_000)`, and return it.

    Settings are keywords, dicts and "KEY=VALUE" strings. `callback` gets each row of metrics, and returns True to stop.
    """
    files, listener = _files(config_dirs), Listener(callback)
    overrides = as_overrides(settings, keys | _given({"hydra.run.dir": folder}), files, sweep=False)
    for override in overrides:
        require(not override.sweep, f"{override.key} is given several values. For a run of each, call drlrun.sweep.")
    planned = plan(overrides, files=files)
    require(not planned.multirun, "These settings describe a sweep. Call drlrun.sweep with them.")
    apply_settings(planned)
    config = planned.jobs[0].config
    check_inputs([config])
    path = run_folder(planned)
    with listener.watching(None if quiet else watch(config, path, hints=PYTHON)):
        runs.train(config, path, listener.progress, listener.callbacks)
    return load_run(path)


def sweep(
    *settings: Settings,
    jobs: int | None = None,
    folder: PathLike | None = None,
    config_dirs: Sequence[PathLike] = (),
    quiet: bool = False,
    **keys: Any,
) -> Comparison:
    """Train every combination on all cores, as in `sweep(algo=["ppo", "dqn"], seed=range(5))`, and compare the runs.

    `jobs` limits how many run at once.
    """
    require("callback" not in keys, NO_CALLBACK)
    files = _files(config_dirs)
    keys |= _given({"hydra.sweep.dir": folder, "hydra.launcher.jobs": jobs})
    planned = plan(as_overrides(settings, keys, files, sweep=True), multirun=True, files=files)
    apply_settings(planned)
    setup = worker_setup(job.config for job in planned.jobs)
    with sweep_watcher(quiet) as watcher:
        return run_sweep(planned, watcher, setup).comparison


def resume(
    run: Stored,
    *settings: Settings,
    callback: RowCallback | None = None,
    jobs: int | None = None,
    quiet: bool = False,
    **keys: Any,
) -> Any:
    """Go on with a run and return it, or with a sweep and return its comparison.

    It takes a new `total_steps`, `stop`, `device` or `trackers`, and as `env`, `algo` or `network` a cell's class.
    """
    path, listener = _folder(run), Listener(callback)
    require(not (path / layout.STUDY).exists(), f"{path} is a search. Go on with it in a shell, with `drlrun resume`.")
    found = gather(path)
    changes = supply(single_values(settings, keys), [each.config for each in found])
    if layout.is_run(path):
        if reopen(path, changes):
            with listener.watching(None if quiet else watch(runs.load_config(path), path, "Resuming", PYTHON)):
                runs.resume(path, listener.progress, listener.callbacks)
        elif not quiet:
            print("Nothing to resume: it has finished. Add total_steps=N to train for longer.")
        return load_run(path)
    require(not callback, NO_CALLBACK)
    workers = convert(Count | None, jobs, "jobs")
    setup = worker_setup(runs.load_config(each.folder) for each in found if changes or not each.finished)
    with sweep_watcher(quiet) as watcher:
        return finish_sweep(path, reopen(path, changes), workers, watcher, setup).comparison


def evaluate(
    run: Stored,
    *settings: Settings,
    episodes: int | None = None,
    seed: int | None = None,
    stochastic: bool = False,
    best: bool = False,
    **keys: Any,
) -> Any:
    """Play a run's policy and return its `Score`, or play all of a sweep's on the same episodes and compare them.

    It takes `env.kwargs` and `env.max_episode_steps`, and as `env` a cell's class or another env with the same spaces.
    """
    found = gather([each.folder for each in gather(run)])  # as they are now
    episodes, seed = convert(Count | None, episodes, "episodes"), convert(CountOrZero | None, seed, "seed")
    changes = supply(single_values(settings, keys), [each.config for each in found], other_env=True)
    for key in changes:
        allowed = within(key, "env.kwargs") or key in ("env.id", "env.max_episode_steps")
        require(allowed, f"Cannot apply {key} to a trained policy. It takes env, env.kwargs and env.max_episode_steps.")
    if isinstance(run, str | os.PathLike) and layout.is_run(Path(run)):
        playback = Playback(found[0].folder, best, changes, shifted=True)
        return Score.of(playback.evaluate(episodes, seed, stochastic or playback.config.eval.stochastic))
    episodes, seed = episodes or EPISODES, SEED if seed is None else seed
    return compare_rescored(list(rescore(found, episodes, seed, best, stochastic, changes)), episodes, changes)


def load_policy(folder: PathLike, best: bool = False, *, seed: int | None = None, **classes: Any) -> TrainedPolicy:
    """A run's latest policy, or the one that scored best in its evaluations. `seed` is for its `sample`.

    A network from a cell is given again as `network`, and so is an `algo` that makes its own kind of policy.
    """
    path = _folder(folder)
    require(layout.is_run(path), f"{path} is not a run's folder: it has no {layout.CONFIG}. Of a sweep, name one run.")
    others = supply(classes, [load_run(path).config])
    require(not others, f"load_policy takes no {', '.join(others)}: only classes, as env, algo and network.")
    return TrainedPolicy(runs.load_policy(path, best), load_spaces(path), seed)


def _files(config_dirs: PathLike | Sequence[PathLike]) -> ConfigFiles:
    return ConfigFiles([*map(Path, [config_dirs] if isinstance(config_dirs, str | os.PathLike) else config_dirs)])


def _given(values: Values) -> Values:
    return {key: value for key, value in values.items() if value is not None}


def _folder(stored: Stored) -> Path:
    if not isinstance(stored, Comparison):
        require(isinstance(stored, str | os.PathLike), f"Give a run or its folder, not {stored!r}.")
        return Path(stored)
    folders = {run.folder for run in stored.runs}
    for root in stored.runs[0].folder.parents:
        if (root / layout.SWEEP).exists() and folders == set(layout.find_runs(root)):
            return root
    raise UsageError("This comparison is not that of one sweep. Give one run's or sweep's folder at a time.")
