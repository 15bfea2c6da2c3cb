"""A sweep from its plan to its verdict: write the jobs' folders, run them, and compare."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from drlrun.analysis.comparison import RETURN, Comparison, compare
from drlrun.analysis.report import FOLDER, write_report
from drlrun.analysis.runs import load_results
from drlrun.config.folders import sweep_folders
from drlrun.config.hydra_node import launcher_jobs, launcher_name, master_config
from drlrun.config.jobs import CompareConfig, Plan
from drlrun.config.typed import build
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.records import read_result, read_sweep
from drlrun.launch import cluster
from drlrun.launch.pool import Ended, Pool
from drlrun.launch.sizing import usable_workers
from drlrun.launch.watcher import Watcher
from drlrun.launch.worker import Setup
from drlrun.run import create, load_config
from drlrun.run.inputs import check_inputs

LOCAL_LAUNCHERS = ("parallel", "basic")
UNWATCHED = Watcher()


@dataclass(frozen=True)
class Sweep:
    root: Path
    folders: list[Path]  # of the jobs that were run this time
    comparison: Comparison  # of all runs under the root
    finished: bool  # whether all of those jobs did


def run_sweep(plan: Plan, watcher: Watcher = UNWATCHED, setup: Setup | None = None) -> Sweep:
    """Each worker calls `setup` before its job, to register what is defined in a notebook or a script."""
    configs = [job.config for job in plan.jobs]
    if launcher_name(plan) in LOCAL_LAUNCHERS:
        check_inputs(configs)
        workers = launcher_jobs(plan) or usable_workers(configs)
        return finish_sweep(*_write_folders(plan), workers, watcher, setup)
    require(not setup, "A cluster's nodes cannot see your notebook or script. Move your classes to a .py file.")
    check_inputs([replace(config, device="cpu") for config in configs])  # each node checks its own device
    master = master_config(plan)
    root, folders = _write_folders(plan)
    watcher.jobs_begin(root, folders, None)
    cluster.launch(master, root, folders)
    finished = all(read_result(folder).get("status") == "finished" for folder in folders)
    return Sweep(root, folders, _conclude(root, watcher), finished)


def finish_sweep(
    root: Path,
    folders: list[Path],
    workers: int | None = None,
    watcher: Watcher = UNWATCHED,
    setup: Setup | None = None,
    judged: CompareConfig | None = None,
) -> Sweep:
    """Run or resume the folders' jobs on this machine, and compare everything under `root`."""
    statuses = set()
    if folders:
        workers = min(workers or usable_workers(map(load_config, folders)), len(folders))
        watcher.jobs_begin(root, folders, workers)
        with Pool(workers, folders, setup) as pool:
            for event in pool.events():
                watcher.job_reports(event)
                if isinstance(event[1], Ended):
                    statuses.add(event[1].result.get("status"))
    return Sweep(root, folders, _conclude(root, watcher, judged), statuses <= {"finished"})


def _write_folders(plan: Plan) -> tuple[Path, list[Path]]:
    """All or none, since a part of a sweep would resume as if it were the whole."""
    root, folders = sweep_folders(plan)
    with contextlib.ExitStack() as undo:
        for job, folder in zip(plan.jobs, folders, strict=True):
            create(job.config, folder)
            undo.callback((folder / layout.CONFIG).unlink)
        undo.pop_all()
    return root, folders


def _conclude(root: Path, watcher: Watcher, judged: CompareConfig | None = None) -> Comparison:
    judged = judged or build(CompareConfig, read_sweep(root).get("compare", {}), "compare.")
    runs = load_results(root, {judged.metric, RETURN})
    try:
        comparison = compare(runs, judged.metric, judged.stat)
    except UsageError as error:  # the runs are done, and should not end without a verdict
        comparison = compare(runs)
        comparison.notes.append(f"{error} This compares the final {RETURN}; `drlrun compare` judges by another.")
    watcher.compared(comparison)
    write_report(comparison, root / FOLDER, watcher.painter)
    watcher.report_written(root)
    return comparison
