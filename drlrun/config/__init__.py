"""Composing and checking configs, so that nothing below sees Hydra."""

import importlib
from typing import Any

_HOMES = {"compose_run": "jobs", "RunConfig": "schema", "parse": "schema", "to_plain": "schema"}


def __getattr__(name: str) -> Any:
    """Import on first use: these need torch, and shell completion must not wait for it."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
