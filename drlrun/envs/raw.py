"""Between rows and observations as the env gives them: nested, each leaf with its own shape and dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from drlrun.envs.observations import Observations, Part, Path


def leaf_name(prefix: str, path: Path) -> str:
    """What files call a leaf: `observations`, or in a Dict or Tuple `observations/goal` and `observations/0`."""
    return "/".join([prefix, *map(str, path)])


def leaf_dtype(layout: Observations, part: Part) -> np.dtype:
    return np.dtype(part.of(layout.space).dtype)


def split_rows(layout: Observations, rows: np.ndarray) -> tuple[dict[Path, np.ndarray], np.ndarray]:
    """A copy of each leaf as [row, *shape], and the action masks, which have no columns unless the env masks."""
    *pieces, masks = np.split(rows[:, : layout.mask.stop], np.cumsum([part.size for part in layout.parts]), axis=1)
    leaves = {
        part.path: piece.reshape(len(rows), *part.shape).astype(leaf_dtype(layout, part))
        for part, piece in zip(layout.parts, pieces, strict=True)
    }
    return leaves, masks.astype(np.int8)


def nested(space: spaces.Space, leaf: Callable[[Path], Any], path: Path = ()) -> Any:
    """The dicts and tuples of `space`, holding `leaf(path)` at each leaf."""
    match space:
        case spaces.Dict():
            return {key: nested(child, leaf, (*path, key)) for key, child in space.spaces.items()}
        case spaces.Tuple():
            return tuple(nested(child, leaf, (*path, index)) for index, child in enumerate(space.spaces))
        case _:
            return leaf(path)


def raw_observation(layout: Observations, leaves: dict[Path, np.ndarray], row: int) -> Any:
    """One observation out of the leaves of a batch."""
    return nested(layout.space, lambda path: leaves[path][row])
