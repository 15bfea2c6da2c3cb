"""Giving a sweep's workers the code that they could not import by its name."""

import functools
import inspect
from collections.abc import Iterable
from typing import Any, get_args

import gymnasium as gym

from drlrun.api.code import named_code
from drlrun.config.plugins import load_plugins
from drlrun.config.schema import RunConfig, to_plain
from drlrun.config.values import dotted
from drlrun.core.registry import Kind, register, registered
from drlrun.envs.ids import EXTRAS, Knowledge
from drlrun.envs.sources import names_file
from drlrun.launch.worker import Setup


def worker_setup(configs: Iterable[RunConfig]) -> Setup | None:
    """None if these configs need nothing, and so can run in reused workers or on a cluster."""
    entries: dict[tuple[Kind, str], Any] = {}
    env_names = set()
    for config in configs:
        names = named_code(dotted(to_plain(config)))
        env_id, *wrappers = names["env"]
        env_names.add((env_id, *(name for name in wrappers if not names_file(name))))  # a worker vets files itself
        for kind in get_args(Kind):
            for name, entry in registered(kind).items():
                used = names.get(kind) in ([name], ["auto"])  # algo.expert=auto may mean any
                if used and not entry.__module__.startswith("drlrun.") and entry.__module__ not in config.plugins:
                    entries[kind, name] = entry
    envs = [known for names in env_names if _only_here(known := Knowledge.of(list(names)))]
    return functools.partial(_adopt, entries, envs) if entries or envs else None


def _only_here(known: Knowledge) -> bool:
    def importable(name: str, code: Any) -> bool:
        return name == f"{code.__module__}:{getattr(code, '__qualname__', '')}" and code.__module__ != "__main__"

    def built_in(env_id: str) -> bool:  # the registry does not say who registered an id
        return f'"{env_id}"' in inspect.getsource(gym.envs) or any(marker in env_id for marker in EXTRAS)

    return not (all(importable(*item) for item in known.handed_over.items()) and all(map(built_in, known.specs)))


def _adopt(entries: dict[tuple[Kind, str], Any], envs: list[Knowledge]) -> None:
    load_plugins()
    for (kind, name), entry in entries.items():
        register(kind, name)(entry)
    for known in envs:
        known.adopt()
