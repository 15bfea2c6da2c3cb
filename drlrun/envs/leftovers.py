"""What an env keeps from one episode to the next, which playing an episode again does not bring back."""

import hashlib
import itertools
from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np

from drlrun.envs.ids import package_of
from drlrun.envs.streams import own_generators
from drlrun.envs.wrappers import is_shipped, layers

MOST_ITEMS = 20  # that are read of each list, dict or object
MOST_BYTES = 2**16  # of each array
DEPTH = 3


def leftovers(env: gym.Env) -> dict[str, Any]:
    """Plain data: the statistics of Gymnasium's NormalizeReward, and a digest of each attribute of the user's."""
    statistics = [
        [float(x) for x in (layer.discounted_reward[0], *map(vars(layer.return_rms).get, ("mean", "var", "count")))]  # type: ignore[arg-type]
        for layer in _normalizers(env)
    ]
    attributes = {}
    for layer in layers(env):
        for name in dir(layer) if not is_shipped(type(layer)) else ():
            default = getattr(type(layer), name, None)
            value = vars(layer).get(name, default if isinstance(default, int | float) else None)
            if value is not None and name != "env":
                numbers = _numbers(value, package_of(type(layer)), DEPTH)
                attributes[f"{type(layer).__name__}.{name}"] = hashlib.sha256(repr(numbers).encode()).hexdigest()[:12]
    return {"statistics": statistics, "attributes": attributes}


def bring_back(env: gym.Env, saved: dict[str, Any]) -> list[str]:
    """Returns the attributes that are not as they were. They are left alone: a number may as well be a port's."""
    for layer, (trace, *moments) in zip(_normalizers(env), saved["statistics"], strict=False):
        layer.discounted_reward = np.array([float(trace)])
        layer.return_rms.mean, layer.return_rms.var, layer.return_rms.count = map(np.float64, moments)
    now = leftovers(env)["attributes"]
    return [name for name, digest in now.items() if saved["attributes"].get(name, digest) != digest]


def _normalizers(env: gym.Env) -> list[Any]:
    return [layer for layer in layers(env) if isinstance(layer, gym.wrappers.NormalizeReward)]


def _numbers(value: Any, package: str, depth: int) -> Any:
    """Those in the value, down to some depth, through containers and the objects of the env's own package."""
    if isinstance(value, int | float | np.number | np.bool_):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.flat[: MOST_BYTES // max(value.itemsize, 1)].tobytes()
    if generator := own_generators([value]):
        return getattr(generator[0], "state", None) or generator[0].__getstate__()  # without its first seed
    if package_of(type(value)) == package:
        value = getattr(value, "__dict__", {})
    items = value.values() if isinstance(value, dict) else value
    if not (depth and isinstance(value, dict | list | tuple | deque)):
        return len(value) if isinstance(value, set) else None
    return len(items), [_numbers(item, package, depth - 1) for item in itertools.islice(items, MOST_ITEMS)]
