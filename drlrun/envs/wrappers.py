"""Wrappers as a config names them, and the layers of an env, whoever put them on."""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from drlrun.core.errors import UsageError, require, suggestion
from drlrun.envs.ids import find_class, package_of

SHIPPED = {"drlrun", "gymnasium", "ale_py", "minatar"}  # whose envs and wrappers are known to keep to the rules


def layers(env: gym.Env) -> Iterator[Any]:
    """From the outermost wrapper to the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def is_shipped(code: Any) -> bool:
    return package_of(code) in SHIPPED


def read_entry(entry: Any) -> tuple[type[gym.Wrapper], dict[str, Any]]:
    """`entry` is `Name` or `{Name: kwargs}`, for a class of gymnasium.wrappers or `SOURCE:Class`."""
    form = f"An entry of env.wrappers is a name or {{name: {{key: value}}}}, not {entry!r}."
    require(isinstance(entry, str) or (isinstance(entry, dict) and len(entry) == 1), form)
    [(name, kwargs)] = [(entry, {})] if isinstance(entry, str) else entry.items()
    require(isinstance(name, str) and isinstance(kwargs or {}, dict), form)
    kind, others = find_class(name if ":" in name else f"gymnasium.wrappers:{name}", gym.Wrapper)
    if kind is None:
        raise UsageError(f"{name!r} is not a Gymnasium wrapper. {suggestion(name.rpartition(':')[2], others)}")
    return kind, kwargs or {}


def wrap(env: gym.Env, entry: Any, limit: int | None) -> gym.Env:
    kind, kwargs = read_entry(entry)
    parameters = inspect.signature(kind.__init__).parameters
    require(
        "func" not in parameters or not is_shipped(kind),
        f"{kind.__name__} takes a function, which a config cannot hold. Put it on in a function that returns the env, "
        "and name that as env.id=file.py:FUNCTION.",
    )
    check_arguments(kind.__init__, f"env.wrappers entry {kind.__name__}", None, env, **kwargs)
    if issubclass(kind, gym.wrappers.TimeAwareObservation) and not inner_limit(env):
        require(limit, f"{kind.__name__} needs a time limit: set env.max_episode_steps.")
        env = gym.wrappers.TimeLimit(env, limit or 0)
    hints = {key: str(parameter.annotation) for key, parameter in parameters.items()}
    return kind(env, **{key: _as_hinted(value, hints.get(key, ""), key) for key, value in fresh(kwargs).items()})


def inner_limit(env: gym.Env) -> int | None:
    return min((layer._max_episode_steps for layer in _time_limits(env)), default=None)


def lift_limits(env: gym.Env) -> None:
    """A user's function may have called `gym.make`, whose limit would cut episodes short of a longer one."""
    for layer in _time_limits(env):
        layer._max_episode_steps = sys.maxsize


def _time_limits(env: gym.Env) -> list[gym.wrappers.TimeLimit]:
    return [layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]


def fresh(value: Any) -> Any:
    """A copy of the lists and dicts, since a constructor may change what it is given."""
    if isinstance(value, dict):
        return {key: fresh(item) for key, item in value.items()}
    return [fresh(item) for item in value] if isinstance(value, list) else value


def check_arguments(function: Any, what: str, /, *args: Any, **kwargs: Any) -> None:
    """Tells a misspelt key from a TypeError inside the user's code, which keeps its traceback."""
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        keys = ", ".join(list(signature.parameters)[len(args) :]) or "none"
        raise UsageError(f"Bad {what}: {error}. The keys it takes: {keys}.") from None


def _as_hinted(value: Any, hint: str, key: str) -> Any:
    """YAML has no tuples, arrays or dtypes, so the parameter says what a list or a name stands for."""
    if key == "dtype" and isinstance(value, str):
        return np.dtype(value).type
    if isinstance(value, list) and "tuple" in hint.lower():
        return tuple(value)
    if isinstance(value, list) and ("ndarray" in hint.lower() or "ObsType" in hint):
        return np.array(value, np.float32)
    return value
