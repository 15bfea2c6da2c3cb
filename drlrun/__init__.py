"""A config-driven deep reinforcement learning experiment runner. docs/python.md describes the names below."""

import importlib
from typing import TYPE_CHECKING, Any

from drlrun.core.registry import register

if TYPE_CHECKING:
    from drlrun.analysis.runs import load_results
    from drlrun.api import load_policy, train

__all__ = ["load_policy", "load_results", "register", "train"]

# Imported on first use, so that `drlrun --help` and `load_results` do not wait for torch.
_MODULES = {"train": "drlrun.api", "load_policy": "drlrun.api", "load_results": "drlrun.analysis.runs"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'drlrun' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
