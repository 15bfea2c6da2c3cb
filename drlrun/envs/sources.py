"""Importing the module or the file that stands before the colon in `SOURCE:Name`."""

import hashlib
import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from drlrun.core.errors import UsageError, require
from drlrun.core.trust import fence, is_own, is_vouched, vouch

OLD_GYM = (
    "Write `import gymnasium as gym`. Then reset(self, *, seed=None, options=None) returns (observation, info), and "
    "step returns (observation, reward, terminated, truncated, info)."
)


def names_file(name: str) -> bool:
    return name.rpartition(":")[0].endswith(".py")


def anchored(name: Any) -> Any:
    """`file.py:Name` with the file's absolute path, if it is there."""
    source, _, member = str(name).rpartition(":")
    path = os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111  (pathlib keeps "..", and may raise)
    return f"{path}:{member}" if names_file(str(name)) and os.path.isfile(path) else name  # noqa: PTH113


def vouch_for(name: str) -> None:
    vouch(name)
    vouch(name.rpartition(":")[0])


def load_module(source: str) -> ModuleType:
    fence.put_up()
    is_file = source.endswith(".py")
    named = is_file or all(map(str.isidentifier, source.split(".")))
    require(named, f"{source!r} is neither a Python module nor a .py file.")
    try:
        return _load_file(source) if is_file else importlib.import_module(source)
    except ModuleNotFoundError as error:
        require(error.name != "gym", f"{source} imports the old gym package. {OLD_GYM}")
        if is_file or not f"{source}.".startswith(f"{error.name}."):
            raise  # the user's module exists, and one of its own imports failed
        raise UsageError(f"There is no module {source!r}, installed or in the current folder.") from None


def _load_file(source: str) -> ModuleType:
    """As `import` would from the file's folder, so that it finds its neighbours and is only run once."""
    parts = [] if is_vouched(source) else re.split(r"[/\\]", source)  # a stored path: the project may have moved
    places = [Path(source), *(Path(*parts[start:]) for start in range(1, len(parts)))]
    file = next((place.absolute() for place in places if os.path.isfile(place)), None)  # noqa: PTH113
    if file is None:
        raise UsageError(f"There is no file {source}. If it has moved, work in the folder that holds it now.")
    fence.check(file)
    require(
        is_own(file, source),
        f"A stored config names {file}, outside the folder that you work in. If you trust it, work in its folder.",
    )
    root = next((folder for folder in file.parents if not (folder / "__init__.py").exists()), file.parent)
    name = ".".join(file.relative_to(root).with_suffix("").parts)
    if getattr(sys.modules.get(name), "__file__", None) == str(file):
        return sys.modules[name]
    if str(root) not in sys.path:
        sys.path.append(str(root))  # last, so that it cannot shadow a library
    if _imports_from(name.split(".")[0], root):
        return importlib.import_module(name)
    name = f"{file.stem.replace('.', '_')}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"  # its own name is taken
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _imports_from(name: str, folder: Path) -> bool:
    importlib.invalidate_caches()
    spec = importlib.util.find_spec(name) if name.isidentifier() and name != "__main__" else None
    return bool(spec and spec.origin and Path(spec.origin) in (folder / f"{name}.py", folder / name / "__init__.py"))
