"""An env's spaces as plain data, so that a stored policy can be used without the env."""

import math
from dataclasses import fields
from typing import Any

import numpy as np
from gymnasium import spaces

from drlrun.envs.actions import Actions
from drlrun.envs.make import Spaces
from drlrun.envs.observations import Observations


def spaces_to_plain(described: Spaces) -> dict[str, Any]:
    return {field.name: getattr(described, field.name) for field in fields(described)} | {
        "observations": _to_plain(described.observations.space),
        "actions": _to_plain(described.actions.space),
        "mask_size": described.observations.mask_size,
    }


def spaces_from_plain(plain: dict[str, Any]) -> Spaces:
    rest = dict(plain)
    observations = Observations(_from_plain(rest.pop("observations")), int(rest.pop("mask_size")))
    return Spaces(observations, Actions(_from_plain(rest.pop("actions"))), **rest)


def _to_plain(space: spaces.Space) -> dict[str, Any]:
    match space:
        case spaces.Dict():  # as pairs, since their order counts and a key may be a number
            return {"Dict": [[key, _to_plain(child)] for key, child in space.spaces.items()]}
        case spaces.Tuple():
            return {"Tuple": [_to_plain(child) for child in space.spaces]}
        case spaces.Discrete():
            return {"Discrete": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"MultiDiscrete": space.nvec.tolist(), "start": space.start.tolist(), "dtype": str(space.dtype)}
        case spaces.MultiBinary():
            return {"MultiBinary": list(space.shape)}
    assert isinstance(space, spaces.Box)
    return {"Box": list(space.shape), "low": _bound(space.low), "high": _bound(space.high), "dtype": str(space.dtype)}


def _from_plain(plain: dict[str, Any]) -> spaces.Space:
    match plain:
        case {"Dict": pairs}:
            return spaces.Dict([(key, _from_plain(child)) for key, child in pairs])
        case {"Tuple": children}:
            return spaces.Tuple(map(_from_plain, children))
        case {"Discrete": count, "start": start, "dtype": dtype}:
            space = spaces.Discrete(count, start=start)
            space.dtype = np.dtype(dtype)  # older Gymnasium takes no such argument
            return space
        case {"MultiDiscrete": counts, "start": starts, "dtype": dtype}:
            return spaces.MultiDiscrete(counts, dtype, start=starts)
        case {"MultiBinary": shape}:
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
        case {"Box": shape, "low": low, "high": high, "dtype": dtype}:
            low, high = (np.resize(np.array(bound, dtype), shape) for bound in (low, high))
            return spaces.Box(low, high, dtype=np.dtype(dtype).type)
    raise ValueError("a space is of no known kind")


def _bound(values: np.ndarray) -> list[Any]:
    """One number if all are equal, as in an image. JSON has no infinity, so that is text."""
    flat = values.ravel()
    return [x if math.isfinite(x) else str(x) for x in (flat[:1] if (flat == flat[:1]).all() else flat).tolist()]
