"""Classes and functions in place of names. A run stores only the name."""

import functools
import hashlib
import inspect
import re
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from drlrun.algos.agent import Agent
from drlrun.config.plugins import load_plugins
from drlrun.config.values import Values
from drlrun.core.errors import UsageError, require
from drlrun.core.registry import Kind, register, registered
from drlrun.envs import ids
from drlrun.nets.encoders import Encoder

ENV_KEYS = ("env", "env.id", "env.wrappers")
KINDS: dict[str, Kind] = {
    "algo": "algo",
    "algo.name": "algo",
    "network": "network",
    "network.name": "network",
    "algo.expert": "expert",
    "estimator.target": "target",
    "estimator.baseline": "baseline",
}
BASES = {"algo": Agent, "network": Encoder}


class Names:
    """Gives the code in one call its names, and makes those names mean it."""

    def __init__(self) -> None:
        self.given: dict[tuple[str, str], object] = {}

    def within(self, key: str, value: Any) -> Any:
        """The value, with a name in place of each class or function in it."""
        if isinstance(value, Mapping) and key == "env.wrappers":  # {Wrapper: kwargs}
            return {self.within(key, wrapper): kwargs for wrapper, kwargs in value.items()}
        if isinstance(value, Mapping):
            return {name: self.within(f"{key}.{name}", item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.within(key, item) for item in value]
        if not _is_code(key, value):
            return value
        name = _name_env(value) if key in ENV_KEYS else _name_entry(KINDS[key], value)
        require(
            self.given.setdefault((KINDS.get(key, "env"), name), value) is value,
            f"Two different values of {key} are both called {name}. Give each class or function a name of its own.",
        )
        return name


def _is_code(key: str, value: Any) -> bool:
    if key in ENV_KEYS and isinstance(value, gym.Env | gym.vector.VectorEnv):
        name = type(value.unwrapped).__name__
        raise UsageError(
            "env is given an env that is already made, but a run makes copies of its own. Pass the class, as in "
            f"env={name}, or a function that makes one, as in env=lambda: gym.make(...)."
        )
    return callable(value) and key in (*ENV_KEYS, *KINDS)


def supply(values: Values, configs: list[Values], other_env: bool = False) -> Values:
    """Have the classes and functions among the values stand for the stored configs' names. Returns the other values.

    With `other_env`, one env that the runs were not trained on is returned as `env.id`.
    """
    stored, rest = [named_code(config) for config in configs], {}
    for key, value in values.items():
        if key not in (*ENV_KEYS, *KINDS):
            rest[key] = value
            continue
        kind, items = KINDS.get(key, "env"), value if isinstance(value, list | tuple) else [value]
        known = {name for names in stored for name in names.get(kind, ())}
        for item in items:
            name = str(Names().within(key, item))
            if name in known:
                continue
            if other_env and key in ("env", "env.id") and len(items) == 1:
                rest["env.id"] = name
                continue
            aliases = [other for other in known if kind == "env" and callable(item) and _may_be(name, other)]
            trained = ", ".join(sorted(known)) or f"no {key}"
            require(len(aliases) == 1, f"This was trained with {trained}, and not with {name}.")
            ids.hand_over(item, aliases[0])
    return rest


def named_code(config: Values) -> dict[str, list[str]]:
    """The names in a config, by kind. Under "env" is the env's id, and then its wrappers."""
    names: dict[str, list[str]] = {kind: [str(config[key])] for key, kind in KINDS.items() if config.get(key)}
    entries = [config.get("env.id"), *(config.get("env.wrappers") or [])]
    return names | {"env": [str(name) for entry in entries for name in (entry if isinstance(entry, dict) else [entry])]}


def _may_be(name: str, stored: str) -> bool:
    """A cell's class may have moved to a file, and a lambda may be written anew."""
    new, old = (re.sub(r".*:|\(#\w+\)", "", each) for each in (name, stored))
    return stored.startswith(ids.IN_PYTHON) and new == old


def _name_env(creator: Any) -> str:
    nameless = isinstance(creator, functools.partial) or getattr(creator, "__name__", "") == "<lambda>"
    return ids.hand_over(creator, ids.IN_PYTHON + _call_text(creator) if nameless else None)


def _call_text(creator: Any) -> str:
    """A name that differs where the env would, so that runs of different lambdas are not taken as repeats."""
    if isinstance(creator, functools.partial):
        arguments = [*map(repr, creator.args), *(f"{key}={value!r}" for key, value in creator.keywords.items())]
        name, text = getattr(creator.func, "__name__", "env"), re.sub(r" at 0x\w+", "", ",".join(arguments))
    else:
        outer, code = inspect.getclosurevars(creator), creator.__code__
        read = [code.co_names, code.co_consts, creator.__defaults__, {**outer.nonlocals, **outer.globals}]
        name, text = "lambda", re.sub(r" at 0x\w+", "", repr([code.co_code, read]))
    plain = re.fullmatch(r"[\w.,=+-]{0,40}", text)
    return f"{name.strip('<>')}({text if plain else '#' + hashlib.sha256(text.encode()).hexdigest()[:6]})"


def _name_entry(kind: Kind, entry: Any) -> str:
    """Its registered name. One that has none is registered under its own."""
    load_plugins()
    if base := BASES.get(kind):
        suits = isinstance(entry, type) and issubclass(entry, base)
        require(suits, f"{kind} is a name, or a class that extends {base.__name__}, and {entry!r} is neither.")
    own = re.sub(r"\W", "", getattr(entry, "__name__", kind))
    names = [name for name, known in registered(kind).items() if known is entry]
    if not names:
        register(kind, own)(entry)
    return min(names, key=lambda name: name.replace("_", "") != own.lower(), default=own)
