"""Which code a config may have run. A run's folder, and so its config, may have come from anyone."""

import contextlib
import hashlib
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.files import cache_folder

# Not the whole of sys.prefix, which may be /usr and hold the user's project.
RUNNING_CODE = (
    *(Path(sysconfig.get_path(part)).resolve() for part in ("stdlib", "purelib")),
    Path(__file__).resolve().parents[1],
)


class Fence:
    """Finds modules as Python does, and refuses those inside a run or a sweep, however the path reaches them."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()  # known to be runs, whatever they hold

    def put_up(self) -> None:
        """For good, since envs also import modules as they go."""
        if self not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin:
            self.check(Path(spec.origin).absolute())
        return spec

    def check(self, file: Path) -> None:
        if _is_running_code(file.resolve()):
            return
        places = {place.resolve() for place in file.parents} | set(file.resolve().parents)  # a link may lead in or out
        require(
            places.isdisjoint(self.folders) and not any(map(_holds_runs, places)),
            f"{file} is inside a run's folder, and drlrun runs no code stored there. "
            "If you trust it, move it to the folder that you work in, outside the run.",
        )


fence = Fence()
_vouched: set[str] = set()


def vouch(name: str) -> None:
    """The user has named this code themselves, not through a stored config."""
    _vouched.add(name)


def is_vouched(name: str) -> bool:
    return name in _vouched


def is_own(file: Path, name: str, scope: str = "") -> bool:
    """Whether the file is in the working folder, or the user has vouched for `name` in this scope, now or earlier."""
    file = file.resolve()
    installed = _is_running_code(file) or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    record = cache_folder() / "own" / hashlib.sha256(repr((str(file), name, scope)).encode()).hexdigest()
    if name in _vouched and not record.exists():
        with contextlib.suppress(OSError):  # then a later command has to be run in the file's folder
            record.parent.mkdir(parents=True, exist_ok=True)
            record.touch()
    return name in _vouched or record.exists() or (file.is_relative_to(Path.cwd().resolve()) and not installed)


def _is_running_code(file: Path) -> bool:
    return any(map(file.is_relative_to, RUNNING_CODE))


def _holds_runs(folder: Path) -> bool:
    """A project may have a config.yaml and a result.json of its own."""
    is_run = layout.is_run(folder) and all((folder / name).exists() for name in (layout.RESULT, layout.METRICS))
    return is_run or (folder / layout.SWEEP).exists()
