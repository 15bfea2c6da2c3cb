"""Keeping the import system out of run folders, which may have come from anyone."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from drlrun.core import layout
from drlrun.core.errors import require

RUNNING_CODE = (Path(sys.prefix).resolve(), Path(__file__).resolve().parents[1])


class Fence:
    """Finds modules as Python does, and refuses those that lie in a fenced folder, however the path reaches them."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin:
            origin = Path(spec.origin).absolute()
            places = {place.resolve() for place in (origin, *origin.parents)}  # a link may lead in or out
            places |= set(origin.resolve().parents)
            require(
                places.isdisjoint(self.folders) or not places.isdisjoint(RUNNING_CODE),
                f"Module {name!r} is {origin}, inside a run's folder, and drlrun runs no code stored there. "
                "If you trust it, move it to the folder that you work in, outside the run.",
            )
        return spec


_fence = Fence()


def fence_off(run: Path) -> None:
    """Import nothing from this run's folder or its sweep's, from now on: envs also import modules as they go."""
    run = run.resolve()
    _fence.folders |= {run, *(parent for parent in run.parents if (parent / layout.SWEEP).exists())}
    if _fence not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _fence)


def fenced_folders() -> set[Path]:
    """For a spawned process to fence off in its turn."""
    return set(_fence.folders)


def check_modules(config: dict[str, Any]) -> None:
    """Refuse a config that names a program, or part of Python itself, as its module: some act on being imported."""
    env = config.get("env")
    paths = [config.get("plugins"), *((env.get("id"), env.get("wrappers")) if isinstance(env, dict) else ())]
    for path in _texts(paths):
        parts = path.replace(":", ".").split(".")
        require(
            "__main__" not in parts and parts[0] not in sys.stdlib_module_names,
            f"The run's config names {path!r}, which is not a module of envs, wrappers or plugins.",
        )


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []
