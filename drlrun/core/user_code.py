"""Telling the user's code from the libraries', and hashing it."""

import ast
import functools
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

LIBRARIES = {"drlrun", "torch", "numpy", "gymnasium"}
INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})


def is_library(module: str) -> bool:
    """Python itself, and what drlrun is built on. Anything else may be a plugin."""
    package = module.partition(".")[0]
    return package != "__main__" and (package in LIBRARIES or package in sys.stdlib_module_names)


def is_local(module: str) -> bool:
    """Written by the user, not installed."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    installed = file.startswith(INSTALLED) or "site-packages" in file
    return module == "__main__" or (bool(file) and not installed and not is_library(module))


def code_hashes(used: Iterable[Any]) -> dict[str, str]:
    """For these modules, classes and functions: a hash of each one's module, and of the local modules that it imports.

    What a script or a notebook defines is hashed alone, since the rest of it is not part of the run.
    """
    hashes: dict[str, str] = {}
    waiting = list(used)
    while waiting:
        item = waiting.pop()
        name = item.__name__ if isinstance(item, ModuleType) else item.__module__
        waiting += item.__bases__ if isinstance(item, type) else ()
        if name == "__main__" and not isinstance(item, ModuleType):
            hashes[f"__main__.{item.__qualname__}"] = _digest(list(_behaviour(item)))
        elif name not in hashes and not is_library(name) and (module := sys.modules.get(name)):
            hashes[name], imported = _read(module, id(module.__spec__))
            waiting += [sys.modules[other] for other in imported if is_local(other)]
    return dict(sorted(hashes.items()))


@functools.cache
def _read(module: ModuleType, loading: int) -> tuple[str, list[str]]:
    """Once for each time that it is loaded, since the file may be edited while a sweep runs. Comments do not count."""
    file = Path(module.__file__ or "") if hasattr(module, "__file__") else Path()
    tree = ast.parse(file.read_bytes() if file.suffix == ".py" and file.is_file() else "")
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            imported += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return _digest(ast.unparse(tree)), [name for name in imported if name != "__main__"]


def _behaviour(item: Any) -> Iterator[Any]:
    """The instructions and constants of a class or function that has no source file."""
    item = getattr(item, "function", item)  # a tape's
    item = getattr(item, "__wrapped__", None) or getattr(item, "fget", None) or item
    if isinstance(item, type):
        for name, member in vars(item).items():
            if not (name.startswith("__") or isinstance(member, type)) or isinstance(member, FunctionType):
                yield name, *_behaviour(member)
    elif isinstance(item, FunctionType):
        named = [item.__globals__.get(name) for name in item.__code__.co_names]
        for part in (item.__code__, *(item.__defaults__ or ()), *(x for x in named if isinstance(x, float | int))):
            yield from _behaviour(part)
    elif isinstance(item, CodeType):
        yield item.co_code, item.co_names, [list(_behaviour(constant)) for constant in item.co_consts]
    elif isinstance(item, int | float | str | tuple | None):
        yield item


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
