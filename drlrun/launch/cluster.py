"""A sweep under another Hydra launcher, such as Ray or submitit. Each task is told only which folder to run."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import quote, unquote

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig, OmegaConf, open_dict

from drlrun.config.hydra_adapter import failure, make_launcher
from drlrun.core import layout
from drlrun.core.errors import RunError, require
from drlrun.core.records import read_result
from drlrun.launch.pool import Pool
from drlrun.run import mark_failed

# The folders are ready, so Hydra is to make none and write nothing.
_HANDS_OFF = ["hydra.sweep.dir=.", "hydra.sweep.subdir=.", "hydra.output_subdir=null", "hydra/job_logging=none"]


def launch(master: DictConfig, root: Path, folders: list[Path]) -> None:
    """Hand the jobs to the launcher that `master` names, and wait for them."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    master.hydra.sweep.dir = str(root.absolute()).replace("${", r"\${")
    master.hydra.overrides.hydra = _HANDS_OFF
    ray = OmegaConf.select(master, "hydra.launcher.ray.init")
    if ray is not None:
        with open_dict(ray):
            ray.setdefault("include_dashboard", False)
    launcher = make_launcher(master, functools.partial(_task, Path.cwd()))
    try:
        with _awaiting_every_task() if "submitit_folder" in master.hydra.launcher else contextlib.nullcontext():
            outcomes = launcher.launch([[f"+folder='{quote(str(folder.absolute()))}'"] for folder in folders], 0)
    except Exception as error:  # the cluster's, since a job's own errors end in its folder
        raise RunError(f"{type(launcher).__name__} failed: {error}") from error
    for folder, outcome in zip(folders, outcomes, strict=True):
        if (reason := failure(outcome)) is not None and read_result(folder).get("status") in (None, "running"):
            mark_failed(folder, reason)


def _task(working_folder: Path, job: DictConfig) -> None:
    """Runs on a node. A pool of one records a crash in the job's folder, where the launcher would retry or give up."""
    folder = Path(unquote(job.folder))
    require(layout.is_run(folder), f"This node does not see {folder}. All nodes must share it, at the same path.")
    os.chdir(working_folder)  # where the user's own envs and plugins are
    pool = Pool(1, [folder])
    try:
        with pool:
            for _ in pool.events():
                pass
    except (KeyboardInterrupt, SystemExit) as error:
        if error is not pool.signals.stop:  # after a signal the job is saved, and its task has done all it can
            raise


@contextlib.contextmanager
def _awaiting_every_task() -> Iterator[None]:
    """Hydra's submitit launcher gives up at the first task that left no result, while the others are still running."""
    from submitit import Job

    def results(job: Any) -> list[JobReturn]:
        try:
            return original(job)
        except RuntimeError:
            lost = JobReturn(status=JobStatus.FAILED)
            lost.return_value = f"Its task was cancelled or killed. See {job.paths.stderr}."
            return [lost]

    original = Job.results
    with mock.patch.object(Job, "results", results):
        yield
