"""A config-driven deep reinforcement learning experiment runner. docs/python.md describes the names below."""

import importlib
from typing import TYPE_CHECKING, Any

from drlrun.core.registry import register

if TYPE_CHECKING:
    from drlrun.analysis.gather import compare
    from drlrun.analysis.runs import load_results
    from drlrun.api import evaluate, load_policy, resume, sweep, train

__all__ = ["compare", "evaluate", "load_policy", "load_results", "register", "resume", "sweep", "train"]

# Imported on first use, so that `drlrun --help`, `load_results` and `compare` do not wait for torch.
_WITHOUT_TORCH = {"compare": "drlrun.analysis.gather", "load_results": "drlrun.analysis.runs"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'drlrun' has no attribute {name!r}")
    return getattr(importlib.import_module(_WITHOUT_TORCH.get(name, "drlrun.api")), name)


def __dir__() -> list[str]:
    """For a notebook's tab completion."""
    return sorted({*globals(), *__all__})
