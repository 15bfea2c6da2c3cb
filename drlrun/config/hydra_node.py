"""Hydra's own part of the config. Composing it takes 0.1 s, so it is done only for those who use it."""

import os
import re
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from drlrun.config.hydra_adapter import explained, sanitized
from drlrun.config.interpolation import local
from drlrun.config.jobs import PARAMS, Plan
from drlrun.config.values import dotted, nearest_key, without
from drlrun.core.errors import require
from drlrun.core.extras import require_extra

# What planning and naming folders have already acted on.
_HANDLED = ("hydra.mode", "hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", PARAMS)
# Mappings that take any key, such as a launcher's `ray.init`.
_OPEN = re.compile(r"hydra\.(launcher\.\w+|job\.env_set|callbacks|job_logging|hydra_logging)\.")
_EXTRAS = {"ray": ("ray", "ray"), "submitit": ("submitit", "slurm")}


def launcher_name(plan: Plan) -> str:
    name = plan.hydra.get("hydra/launcher", "parallel")
    if needed := _EXTRAS.get(str(name).partition("_")[0]):
        require_extra(*needed, f"hydra/launcher={name}")
    return plan.files.match("hydra/launcher", name)


def launcher_jobs(plan: Plan) -> int | None:
    """How many jobs to run at once on this machine; None leaves it to the launcher."""
    jobs = 1 if launcher_name(plan) == "basic" else plan.hydra.get("hydra.launcher.jobs")
    valid = jobs is None or (type(jobs) is int and jobs >= 1)
    require(valid, f"hydra.launcher.jobs must be a whole number, 1 or more, or null, not {jobs!r}.")
    return jobs


def apply_settings(plan: Plan) -> None:
    """Refuse the hydra.* settings that are misspelt or cannot be honoured, and set the environment they ask for."""
    if not without(plan.hydra, *_HANDLED):
        return
    node = master_config(plan).hydra
    require(node.runtime.choices["hydra/sweeper"] == "basic", "For a search, use `drlrun tune`, not hydra/sweeper.")
    require(not node.job.chdir, "drlrun always stays in the current folder. Leave out hydra.job.chdir.")
    require(not node.callbacks, "drlrun does not run Hydra's callbacks. Leave out hydra.callbacks.")
    require(not node.searchpath, "Name a folder of configs with --config-dir, not hydra.searchpath.")
    with explained("Cannot set hydra.job.env_set"):
        os.environ.update(node.job.env_set)


def master_config(plan: Plan) -> DictConfig:
    """A config that holds only the `hydra` node, as Hydra's launchers take it."""
    choices = {group: name for group, name in plan.hydra.items() if group.startswith("hydra/")}
    choices["hydra/launcher"] = launcher_name(plan)
    chosen = [f"{group}={plan.files.match(group, name)}" for group, name in choices.items() if name is not None]
    with explained("Cannot compose Hydra's settings"):
        master = plan.files.search_path.hydra_node([*chosen, "hydra.job.name=train"])
        known = dotted(_as_dict(master))
        for key, value in without(plan.hydra, PARAMS, "hydra.mode", *choices).items():
            require(key in known or _OPEN.match(key), f"Unknown key {key}. {nearest_key(key, known)}")
            with open_dict(master):
                OmegaConf.update(master, key, local(value), force_add=True)
    return master


def hydra_values(plan: Plan) -> dict[str, Any]:
    """For `--cfg hydra`."""
    return _as_dict(sanitized(master_config(plan)))


def show_info(plan: Plan, topic: str) -> None:
    """Hydra's `--info`, for the options that the first job ended up with."""
    files, choices = plan.files, plan.jobs[0].choices | {"hydra/launcher": launcher_name(plan)}
    overrides = [
        f"{group}={name}" if name in files.options(group) else f"~{group}"
        for group, name in choices.items()
        if name or group != "experiment"
    ]
    with explained("Cannot show Hydra's view of the config"):
        files.search_path.show_info(topic, files.primary, overrides)


def _as_dict(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, enum_to_str=True)
