"""A search in the terminal: its trials as they end, the winner, and the winner's test on fresh seeds."""

import contextlib
from pathlib import Path

from optuna.trial import FrozenTrial, TrialState
from rich.text import Text

from drlrun.analysis.painter import Painter
from drlrun.config.files import ConfigFiles
from drlrun.config.folders import sweep_root
from drlrun.config.hydra_node import apply_settings, launcher_jobs, launcher_name
from drlrun.config.jobs import CompareConfig
from drlrun.core import layout
from drlrun.core.errors import RunError, UsageError, require
from drlrun.core.text import number, printable
from drlrun.display.sweep import Board, conclude, exit_status, offering_resume, run_jobs
from drlrun.display.terminal import make_console, shell_path
from drlrun.launch.pool import Pool
from drlrun.launch.search import Search, first_number
from drlrun.launch.sizing import usable_workers
from drlrun.launch.space import check, compose, read_space, recall, remember
from drlrun.launch.winner import EXPERIMENT, prepare_rematch, write_experiment
from drlrun.run import locked
from drlrun.run.inputs import check_inputs
from drlrun.tape import use_threads


def resume_search(root: Path, changes: list[str]) -> int:
    overrides, files = recall(root)
    return run_search([*overrides, *changes], files, root)


def run_search(overrides: list[str], files: ConfigFiles, root: Path | None = None) -> int:
    use_threads(1)  # while checking: torch's threads, once started, would hang the forks
    space = read_space(overrides)
    plans = check(space, files)
    if root is None:  # a stored hydra.job.env_set could put a stranger's programs on the PATH
        apply_settings(plans[0])
    check_inputs([plan.jobs[0].config for plan in plans])
    require(launcher_name(plans[0]) in ("parallel", "basic"), "A search runs locally. Leave out hydra/launcher.")
    workers = launcher_jobs(plans[0]) or usable_workers(plan.jobs[0].config for plan in plans)
    if root is None:
        root = sweep_root(plans[0], "tune")
        remedy = "Choose another hydra.sweep.dir, or continue with `drlrun resume`."
        require(not (root / layout.SWEEP).exists() and not layout.is_run(root), f"{root} is in use. {remedy}")
    with Painter() as painter, locked(root), offering_resume(root, []):
        remember(root, overrides, files)
        search = Search(space, files, root, plans[0].jobs[0].config.seed)
        winner = _run_trials(search, workers)
        return _rematch(search, winner, workers, painter)


def _run_trials(search: Search, workers: int) -> FrozenTrial:
    settings, console = search.space.settings, make_console()
    plan = f"{search.unasked:,} trials of {settings.seeds} seed{'s' * (settings.seeds > 1)}, {workers} at a time"
    console.print(f"Running {plan}, in {shell_path(search.root)}", soft_wrap=True)
    with Pool(workers) as pool, Board(search.root / "trials", search.unasked, "trials") as board:
        for event in search.run(pool):
            if not isinstance(event, FrozenTrial):
                board.show(event)
            elif event.state is TrialState.COMPLETE:
                status = "best" if event.number == search.study.best_trial.number else "finished"
                board.count(status, f"{number(event.value or 0):>8}  {_values(event)}", always=True)
            else:
                error = event.user_attrs.get("error", "")
                board.count("failed" if error else "pruned", f"{'':8}  {_values(event)}  {error}".rstrip(), always=True)
    winner = search.best()
    if winner is None:
        raise RunError("No trial finished, so there is no winner. The reasons are above.")
    return winner


def _rematch(search: Search, winner: FrozenTrial, workers: int, painter: Painter) -> int:
    root, settings, console = search.root, search.space.settings, make_console()
    arms = {"tuned": compose(search.space, winner.params, search.files).jobs[0]}
    with contextlib.suppress(UsageError):  # a searched key may have no default to fall back on
        arms["untuned"] = compose(search.space, {}, search.files).jobs[0]
    write_experiment(arms["tuned"], root)
    score = f"  {number(winner.value or 0)} on the seeds that chose it, which flatter it"
    console.print(Text.assemble(("\nWinner ", "bold green"), (printable(_values(winner), 600), "bold"), (score, "dim")))
    console.print(f"Scoring it on {settings.fresh_seeds} fresh seeds")
    parent = root / f"winner={first_number(winner)}"
    folders = prepare_rematch(arms, settings, parent)
    run_jobs(parent, folders, workers)
    conclude(parent, painter, CompareConfig(stat=settings.stat))
    config_dirs = " ".join(f"--config-dir {shell_path(folder)}" for folder in (*search.files.folders, root))
    train = f"drlrun train {config_dirs} experiment=tuned"
    console.print(Text.assemble(("Winner ", "dim"), shell_path(root / EXPERIMENT)), soft_wrap=True)
    console.print(Text.assemble(("Train  ", "dim"), (train, "cyan")), soft_wrap=True)
    return exit_status(root, folders)


def _values(trial: FrozenTrial) -> str:
    values = {key: f"{value:.3g}" if isinstance(value, float) else value for key, value in trial.params.items()}
    return " ".join(f"{key}={value}" for key, value in ({"trial": first_number(trial)} | values).items())
