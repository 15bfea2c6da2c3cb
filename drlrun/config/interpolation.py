"""Resolving `${...}`, with the `${hydra:...}` values that any Hydra program offers."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from drlrun.config.hydra_adapter import explained
from drlrun.config.typed import convert
from drlrun.config.values import Values, nest, under
from drlrun.core.errors import require

CHOICES = "hydra.runtime.choices"
_OUTPUT_DIR = "hydra.runtime.output_dir"
_UNFIT_FOR_A_NAME = re.compile(r'[/\\:*?"<>|$\x00-\x1f]|\.{2,}')


def resolve(tree: dict[str, Any], hydra: Values, *path: str) -> Any:
    """The value at this path of the tree or of the `hydra` node; with no path, the whole tree."""
    found = _at(nest(hydra) if path[:1] == ("hydra",) else tree, path)
    if "${" not in repr(found):
        return found
    known = _OUTPUT_DIR in hydra or "runtime.output_dir}" not in repr(tree)
    remedy = "Set hydra.run.dir, or for a sweep hydra.sweep.dir and hydra.sweep.subdir."
    require(known, f"${{hydra:runtime.output_dir}} is needed before the default folder is made. {remedy}")
    with explained(f"Cannot resolve a ${{...}} in {'.'.join(path) or 'the config'}"):
        root = OmegaConf.create(local(nest(tree, hydra)))
        return _plain(_at(root, path)) if path else {key: _plain(root.get(key, "???")) for key in tree}


def local(value: Any) -> Any:
    """With each `${hydra:KEY}` pointing at the config's own `hydra` node: Hydra's resolver serves one job a process."""
    if isinstance(value, dict):
        return {key: local(item) for key, item in value.items()}
    if isinstance(value, list):
        return [local(item) for item in value]
    return re.sub(r"(?<!\\)\$\{hydra:", "${hydra.", value) if isinstance(value, str) else value


def at_one_time(hydra: Values) -> Values:
    """With each `${now:...}` filled in, so that all jobs agree on it."""
    now = datetime.now()
    return {
        key: re.sub(r"\$\{now:([^${}]*)\}", lambda found: now.strftime(found[1].strip("'\"")), value)
        if isinstance(value, str)
        else value
        for key, value in hydra.items()
    }


def job_node(hydra: Values, multirun: bool, primary: str, overrides: dict[str, str], number: int) -> Values:
    """One job's `hydra` node: the settings in `hydra`, and what Hydra would note of a job with these overrides."""
    style = under(hydra, "hydra.job.config.override_dirname")
    excluded = convert(list[str], style.get("exclude_keys", []), "hydra.job.config.override_dirname.exclude_keys")
    parts = sorted(text for key, text in overrides.items() if key not in excluded)
    parts = [_UNFIT_FOR_A_NAME.sub("_", part).replace("=", str(style.get("kv_sep", "="))) for part in parts]
    node = {
        "hydra.mode": "MULTIRUN" if multirun else "RUN",
        "hydra.job.name": "train",
        "hydra.job.config_name": primary,
        "hydra.job.id": number,
        "hydra.job.num": number,
        "hydra.job.override_dirname": str(style.get("item_sep", ",")).join(parts),
        "hydra.overrides.task": list(overrides.values()),
        "hydra.runtime.cwd": str(Path.cwd()),
    }
    keys = ["hydra.sweep.dir", "hydra.sweep.subdir"] if multirun else ["hydra.run.dir"]
    folders = [hydra.get(key) for key in keys]
    if None not in folders:
        folder = Path(*map(str, folders)).expanduser()
        node[_OUTPUT_DIR] = (folder if str(folder).startswith("${") else folder.absolute()).as_posix()
    return node | {key: value for key, value in hydra.items() if "/" not in key}


def _at(node: Any, path: tuple[str, ...]) -> Any:
    return _at(node.get(path[0]), path[1:]) if path else node


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node
