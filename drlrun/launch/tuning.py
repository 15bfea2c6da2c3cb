"""A search from its arguments to its verdict: run the trials, then test the winner on fresh seeds."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from drlrun.config.files import ConfigFiles
from drlrun.config.folders import sweep_root
from drlrun.config.hydra_node import apply_settings, launcher_jobs, launcher_name
from drlrun.config.jobs import CompareConfig, Plan
from drlrun.core import layout
from drlrun.core.errors import RunError, UsageError, require
from drlrun.launch.pool import Pool
from drlrun.launch.search import Search
from drlrun.launch.sizing import usable_workers
from drlrun.launch.space import check, compose, read_space, recall, remember
from drlrun.launch.sweep import LOCAL_LAUNCHERS, UNWATCHED, Sweep, finish_sweep
from drlrun.launch.watcher import TrialEnd, Watcher
from drlrun.launch.winner import prepare_rematch, write_experiment
from drlrun.launch.worker import Setup
from drlrun.run import locked
from drlrun.run.inputs import check_inputs


@dataclass(frozen=True)
class Tuned:
    root: Path
    config_dirs: list[Path]  # with which `experiment=tuned` trains the winner
    winner: TrialEnd
    rematch: Sweep


def resume_search(root: Path, changes: list[str], watcher: Watcher = UNWATCHED, setup: Setup | None = None) -> Tuned:
    for text in changes:
        allowed = text.startswith(("tune.trials=", "hydra.launcher.jobs="))
        require(allowed, f"Cannot resume a search with {text}: only tune.trials and hydra.launcher.jobs can change.")
    overrides, files = recall(root)
    return run_search([*overrides, *changes], files, watcher, setup, root)


def run_search(
    overrides: list[str],
    files: ConfigFiles,
    watcher: Watcher = UNWATCHED,
    setup: Setup | None = None,
    root: Path | None = None,
) -> Tuned:
    """Given a `root`, go on with the search in it."""
    space = read_space(overrides)
    plans = check(space, files)
    if root is None:  # a stored hydra.job.env_set could put a stranger's programs on the PATH
        apply_settings(plans[0])
    configs = [plan.jobs[0].config for plan in plans]
    require(launcher_name(plans[0]) in LOCAL_LAUNCHERS, "A search runs locally. Leave out hydra/launcher.")
    check_inputs(configs)
    workers = launcher_jobs(plans[0]) or usable_workers(configs)
    root = root or _new_root(plans[0])
    with locked(root):
        remember(root, overrides, files)
        search = Search(space, files, root, configs[0].seed)
        winner = _run_trials(search, Pool(workers, setup=setup), watcher)
        parent = root / f"winner={winner.number}"
        folders = _prepare_winner(search, winner, parent)
        watcher.winner_found(winner, space.settings.fresh_seeds)
        judged = CompareConfig(stat=space.settings.stat)
        rematch = finish_sweep(parent, folders, workers, watcher, setup, judged)
    return Tuned(root, [*files.folders, root], winner, rematch)


def _new_root(plan: Plan) -> Path:
    root, remedy = sweep_root(plan, "tune"), "Choose another hydra.sweep.dir, or continue with `drlrun resume`."
    require(not (root / layout.SWEEP).exists() and not layout.is_run(root), f"{root} is in use. {remedy}")
    return root


def _run_trials(search: Search, pool: Pool, watcher: Watcher) -> TrialEnd:
    watcher.trials_begin(search.root, search.unasked, search.space.settings.seeds, pool.workers)
    with pool:
        for event in search.run(pool):
            if isinstance(event, TrialEnd):
                watcher.trial_ends(event)
            else:
                watcher.job_reports(event)
    winner = search.best()
    if winner is None:
        errors = [trial.user_attrs["error"] for trial in search.ended() if "error" in trial.user_attrs]
        raise RunError(f"No trial finished, so there is no winner. The last one's error: {''.join(errors[-1:])}")
    return winner


def _prepare_winner(search: Search, winner: TrialEnd, parent: Path) -> list[Path]:
    arms = {"tuned": compose(search.space, winner.params, search.files).jobs[0]}
    with contextlib.suppress(UsageError):  # a searched key may have no default to fall back on
        arms["untuned"] = compose(search.space, {}, search.files).jobs[0]
    write_experiment(arms["tuned"], search.root)
    return prepare_rematch(arms, search.space.settings, parent)
