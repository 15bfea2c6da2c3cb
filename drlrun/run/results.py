"""What result.json says about a run."""

import contextlib
import functools
import importlib.metadata
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self, cast

from drlrun.config.schema import RunConfig
from drlrun.core.errors import DivergedError, RunError, UsageError
from drlrun.core.records import read_config, read_result, write_result
from drlrun.core.registry import Kind, registered
from drlrun.core.user_code import code_hashes, is_local
from drlrun.envs.ids import find_spec
from drlrun.run.signals import HeldSignals

NO_SCORE: dict[str, Any] = {"eval_return": None, "eval_episodes": None, "eval_success": None, "advice": []}
LIBRARIES = ("drlrun", "torch", "gymnasium", "numpy", "numba", "scipy")
BEFORE = "before_change"  # holds the old result and config, from a change of the config until the run goes on


@functools.cache
def provenance() -> dict[str, Any]:
    """Library versions, and the commit of the repository that the user works in."""
    versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
    git = shutil.which("git")
    head = git and subprocess.run([git, "rev-parse", "-q", "--verify", "HEAD"], capture_output=True, text=True).stdout
    return {"versions": {"python": platform.python_version()} | versions, "git_commit": head.strip() if head else None}


def code_sha256(config: RunConfig) -> dict[str, str]:
    """Of the user's own code that this run uses."""
    named = {"algo": config.algo.name, "network": config.network.name, "expert": getattr(config.algo, "expert", None)}
    if config.estimator:
        named |= {"target": config.estimator.target, "baseline": config.estimator.baseline}
    entries = [registered(cast(Kind, kind)).get(name or "") for kind, name in named.items()]
    creator = find_spec(config.env.id).entry_point
    sources = re.findall(r"([\w.]+?)(?:\.py)?:\w", repr([config.env.id, config.env.wrappers, creator]))  # MODULE:Name
    env = [sys.modules[name] for name in sources if is_local(name) and name != "__main__"]
    creator = getattr(creator, "func", creator)  # a partial's
    return code_hashes(filter(None, [*entries, *env, callable(creator) and is_local(creator.__module__) and creator]))


class Record:
    """After `begin`, result.json says that the run is running, and on leaving it gets the `outcome` or the error."""

    def __init__(self, folder: Path, platform: dict[str, Any], signals: HeldSignals) -> None:
        self.folder, self.platform, self.signals = folder, platform, signals
        self.outcome: dict[str, Any] = {"status": "interrupted"}
        self.began, self.begun = time.perf_counter(), False

    def begin(self) -> None:
        unknown = NO_SCORE | {"weights_sha256": None, "error": None, "diverged": False, BEFORE: None}
        self.began -= update_result(self.folder, status="running", **unknown, **self.platform)["wall_seconds"]
        self.begun = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        failed = error is not None and error is not self.signals.stop and not isinstance(error, KeyboardInterrupt)
        if error and failed:
            self.outcome |= {"status": "failed", "error": _explain(error), "diverged": isinstance(error, DivergedError)}
        if self.begun:
            # On a full disk, the first error is the one to show.
            with contextlib.suppress(RunError) if error else contextlib.nullcontext():
                update_result(self.folder, **self.outcome, wall_seconds=time.perf_counter() - self.began)
        if failed and isinstance(error, SystemExit):  # or sys.exit(0) would pass for success
            raise RunError(self.outcome["error"]) from error


def update_result(folder: Path, **changes: Any) -> dict[str, Any]:
    result = (read_result(folder) or _first_result(read_config(folder))) | changes
    write_result(folder, {key: value for key, value in result.items() if key != BEFORE or value})
    return read_result(folder)


def _explain(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"The env or a plugin called sys.exit({error.code!r})."
    return str(error) if isinstance(error, RunError | UsageError) else f"{type(error).__name__}: {error}"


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
        **NO_SCORE,
        "stopped": None,
        "solved_return": None,
        "weights_sha256": None,
        "error": None,
    }
