"""What result.json says about a run."""

import functools
import importlib.metadata
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from drlrun.core.records import read_config, read_result, write_result

LIBRARIES = ("drlrun", "torch", "gymnasium", "numpy", "numba", "scipy")


@functools.cache
def provenance() -> dict[str, Any]:
    """Library versions, and the commit of the repository that the user works in."""
    versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
    git = shutil.which("git")
    head = git and subprocess.run([git, "rev-parse", "-q", "--verify", "HEAD"], capture_output=True, text=True).stdout
    return {"versions": {"python": platform.python_version()} | versions, "git_commit": head.strip() if head else None}


def update_result(folder: Path, **changes: Any) -> dict[str, Any]:
    write_result(folder, (read_result(folder) or _first_result(read_config(folder))) | changes)
    return read_result(folder)


def _first_result(config: dict[str, Any]) -> dict[str, Any]:
    return {
        "status": "running",
        "algo": config["algo"]["name"],
        "env": config["env"]["id"],
        "seed": config["seed"],
        "steps": 0,
        "unit": None,
        "updates": 0,
        "train_seconds": 0.0,
        "wall_seconds": 0.0,
        "eval_return": None,
        "solved_return": None,
        "weights_sha256": None,
        "error": None,
    }
