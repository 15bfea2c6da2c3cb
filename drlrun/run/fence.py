"""What is checked before a stored run is opened, since it may have come from anyone."""

import sys
from pathlib import Path
from typing import Any

from drlrun.core.errors import require
from drlrun.core.trust import fence
from drlrun.envs.ids import IN_PYTHON
from drlrun.envs.sources import names_file


def fence_off(run: Path) -> None:
    """Import nothing from this folder from now on, nor from any other run or sweep."""
    fence.folders.add(run.resolve())
    fence.put_up()


def check_modules(config: dict[str, Any]) -> None:
    """Refuse a config that names a program, or part of Python itself, as its module: some act on being imported."""
    env = config.get("env")
    names = _texts([env.get("id"), env.get("wrappers")] if isinstance(env, dict) else [])
    modules = [name for name in names if not (names_file(name) or name.startswith(IN_PYTHON))]
    for path in (*_texts(config.get("plugins")), *modules):
        parts = path.replace(":", ".").split(".")
        require(
            "__main__" not in parts and parts[0] not in sys.stdlib_module_names,
            f"The run's config names {path!r}, which is not a module of envs, wrappers or plugins.",
        )


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | dict):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []
