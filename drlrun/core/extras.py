"""Optional dependencies."""

import importlib
import importlib.util
from types import ModuleType

from drlrun.core.errors import require


def require_extra(module: str, extra: str, user: str = "This") -> None:
    require(
        importlib.util.find_spec(module.partition(".")[0]),
        f'{user} needs the {extra} extra. In drlrun\'s folder, run: pip install ".[{extra}]"',
    )


def import_extra(module: str, extra: str) -> ModuleType:
    require_extra(module, extra)
    return importlib.import_module(module)
