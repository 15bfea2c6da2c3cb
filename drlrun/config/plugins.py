"""Fill the registry: the built-ins, packages with a `drlrun.plugins` entry point, and the modules a config names."""

import functools
import importlib
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from drlrun.config.typed import convert
from drlrun.core.errors import UsageError, require


def load_plugins(modules: Any = ()) -> None:
    """`modules` is the value of the `plugins` key, not yet checked."""
    _load_installed()
    # Appended, so that a file in the current folder cannot shadow a library.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for module in convert(list[str], modules, "plugins"):
        _import(module.removesuffix(".py"))


@functools.cache
def _load_installed() -> None:
    importlib.import_module("drlrun.algos")
    for entry in entry_points(group="drlrun.plugins"):
        entry.load()


def _import(module: str) -> None:
    remedy = 'Name a module that is installed or in the current folder, as in "plugins=[my_module]".'
    parts = module.split(".")
    require(all(map(str.isidentifier, parts)) and "__main__" not in parts, f"{module!r} is not a plugin. {remedy}")
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            raise UsageError(f"Cannot find the plugin {module!r}. {remedy}") from None
        raise  # the plugin's own import failed, and its author needs the traceback
