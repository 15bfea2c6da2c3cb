"""Where runs go. A folder's path is the run's name in TensorBoard, so it says what was run."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from drlrun.config.hydra_adapter import explained
from drlrun.config.interpolation import resolve
from drlrun.config.jobs import Job, Plan
from drlrun.config.schema import to_plain
from drlrun.config.values import as_text
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.files import write_text
from drlrun.core.records import config_text
from drlrun.core.text import folder_name, short_id
from drlrun.trackers.consent import allow_tracking

OUTPUTS = Path("outputs")


def run_folder(plan: Plan) -> Path:
    """The folder of a single run."""
    return _chosen_folder(plan, "hydra.run.dir") or _new_folder(plan, "")


def sweep_root(plan: Plan, kind: str) -> Path:
    """The folder for many runs. By default its name ends in the experiment's, or else in `kind`."""
    root = _chosen_folder(plan, "hydra.sweep.dir") or _new_folder(plan, kind)
    if any(job.config.trackers for job in plan.jobs) and not layout.is_run(root):
        allow_tracking(root)
    return root


def sweep_folders(plan: Plan) -> tuple[Path, list[Path]]:
    """The sweep's folder, made and marked as one, and the folder in it of each job."""
    names = _distinct([_job_name(plan, number) for number in range(len(plan.jobs))])
    root = sweep_root(plan, "sweep")
    folders = [root / name for name in names]
    with explained(f"Cannot use {root} for the sweep"):
        for folder in (root, *folders):
            remedy = "Choose another hydra.sweep.dir, or continue with `drlrun resume`."
            require(not layout.is_run(folder), f"{folder} already holds a run. {remedy}")
        root.mkdir(parents=True, exist_ok=True)
    record = {"overrides": plan.overrides, "compare": vars(plan.compare), "jobs": names}
    write_text(root / layout.SWEEP, config_text(record))
    return root, folders


def _new_folder(plan: Plan, kind: str) -> Path:
    """outputs/ENV/ALGO/TIME, less what the jobs do not share. Making it is what claims it."""
    shared = [{_env_name(job) for job in plan.jobs}, {str(job.choices["algo"]) for job in plan.jobs}]
    parent = OUTPUTS.joinpath(*(folder_name(names.pop()) for names in shared if len(names) == 1))
    experiments = {job.config.experiment for job in plan.jobs}
    title = experiments.pop() if len(experiments) == 1 else None
    stem = "_".join(filter(None, [f"{datetime.now():%Y-%m-%d_%H-%M-%S}", folder_name(title) if title else kind]))
    with explained(f"Cannot make a folder under {OUTPUTS.absolute()}"):
        parent.mkdir(parents=True, exist_ok=True)
        return next(folder for folder in (parent / name for name in _numbered(stem)) if _claim(folder))


def _claim(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}@{number}" for number in itertools.count(2)))


def _env_name(job: Job) -> str:
    return job.config.env.id.rpartition(":")[2] if "env.id" in job.asked else str(job.choices["env"])


def _chosen_folder(plan: Plan, key: str) -> Path | None:
    if plan.hydra.get(key) is None:
        return None
    with explained(f"Cannot use {key}={plan.hydra[key]}"):
        folder = Path(_interpolate(plan, key, 0)).expanduser()
        require(folder.is_dir() or not folder.exists(), f"{key}={folder} is a file, not a folder.")
    return folder


def _job_name(plan: Plan, number: int) -> str:
    if plan.hydra.get("hydra.sweep.subdir") is None:
        return _label(plan.jobs[number])
    with explained("Cannot use hydra.sweep.subdir"):
        parts = _interpolate(plan, "hydra.sweep.subdir", number).strip("/").split("/")
    return "/".join(folder_name(part, 200) for part in parts)


def _label(job: Job) -> str:
    lists = {key: value if isinstance(value, list) else [value] for key, value in job.swept.items()}
    pairs = [f"{key}={','.join(short_id(as_text(item)) for item in items)[:40]}" for key, items in lists.items()]
    return folder_name(re.sub(r"[][]", "", ",".join(pairs)) or job.label, 200)


def _distinct(names: list[str]) -> list[str]:
    """Number the repeats. Names that differ only in case are one folder on some disks."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name.lower()] += 1
        distinct.append(name if seen[name.lower()] == 1 else f"{name}@{seen[name.lower()]}")
    return distinct


def _interpolate(plan: Plan, key: str, number: int) -> str:
    """Fill in `${now:%H}`, `${algo.name}`, `${hydra.job.num}` and the like."""
    job = plan.jobs[number]
    return as_text(resolve(to_plain(job.config), job.hydra, *key.split(".")))
