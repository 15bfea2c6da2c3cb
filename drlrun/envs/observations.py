"""Any observation as one flat row of its raw numbers, so that storage and algorithms see a single shape."""

import copy
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from drlrun.core.errors import UsageError, require

Path = tuple[str | int, ...]

LARGEST_CATEGORY = 2**24  # rows are float32, in which larger whole numbers run together


@dataclass(frozen=True)
class Part:
    """One leaf of the observation space."""

    path: Path  # the keys that lead to it through Dict and Tuple spaces
    kind: Literal["numbers", "categories", "image"]
    shape: tuple[int, ...]
    starts: tuple[int, ...] = ()  # for categories: each entry's first value,
    counts: tuple[int, ...] = ()  # and how many values it takes
    pixel_max: int | None = None  # for images that are stored as bytes

    def __post_init__(self) -> None:
        require(
            all(abs(start) + count <= LARGEST_CATEGORY for start, count in zip(self.starts, self.counts, strict=True)),
            f"Discrete observations must stay within ±{LARGEST_CATEGORY:,}. "
            "Wrap the env to number them from 0, or to give a MultiDiscrete or a Box.",
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def channels_last(self) -> bool:
        return len(self.shape) >= 3 and self.shape[-1] <= self.shape[-3]

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Channels, height and width. The channels of stacked frames lie side by side."""
        sides = self.shape[-3:-1] if self.channels_last else self.shape[-2:]
        return self.size // math.prod(sides), *sides

    def of(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


class Observations:
    """The layout of a row: images (those of bytes first), numbers, categories, any action mask, and any memory."""

    def __init__(self, space: spaces.Space, mask_size: int = 0) -> None:
        order = ["image", "numbers", "categories"]
        self.parts = tuple(sorted(_parts(space, ()), key=lambda part: (order.index(part.kind), not part.pixel_max)))
        self.space, self.mask_size = space, mask_size
        self.size = sum(part.size for part in self.parts) + mask_size
        self.mask = slice(self.size - mask_size, self.size)
        self.dtype = np.dtype(np.uint8 if all(part.pixel_max for part in self.parts) else np.float32)
        self.is_row = isinstance(space, spaces.Box | spaces.Discrete) and len(space.shape or ()) < 2 and not mask_size

    def with_memory(self, size: int) -> "Observations":
        longer = copy.copy(self)
        longer.size, longer.dtype = self.size + size, np.dtype(np.float32)
        return longer

    def of_kind(self, kind: str) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    def category_columns(self) -> list[tuple[slice, frozenset[int], Part]]:
        """Each run of a row's columns that take the same categories, with those and the part that it belongs to."""
        runs, column = [], sum(part.size for part in self.parts if part.kind != "categories")
        for part in self.of_kind("categories"):
            for (start, count), alike in itertools.groupby(zip(part.starts, part.counts, strict=True)):
                first, column = column, column + len(list(alike))
                runs.append((slice(first, column), frozenset(range(start, start + count)), part))
        return runs

    def row(self, observation: Any, info: dict[str, Any]) -> Any:
        """The values to assign to a row. They may still belong to the env, so copy them before its next step."""
        if self.is_row:
            return observation
        pieces = [np.asarray(part.of(observation)) for part in self.parts]
        return np.concatenate([*pieces, np.asarray(info["action_mask"])] if self.mask_size else pieces, axis=None)


def _parts(space: spaces.Space, path: Path) -> Iterator[Part]:
    match space:
        case spaces.Dict():
            for key, child in space.spaces.items():
                yield from _parts(child, (*path, key))
        case spaces.Tuple():
            for index, child in enumerate(space.spaces):
                yield from _parts(child, (*path, index))
        case spaces.Discrete():
            yield Part(path, "categories", (), (int(space.start),), (int(space.n),))
        case spaces.MultiDiscrete():
            starts, counts = (tuple(values.ravel().tolist()) for values in (space.start, space.nvec))
            yield Part(path, "categories", space.shape, starts, counts)
        case spaces.Box() if len(space.shape) in (2, 3, 4) and space.dtype in (np.uint8, np.bool_):
            yield Part(path, "image", space.shape, pixel_max=max(int(space.high.max()), 1))
        case spaces.Box() if len(space.shape) in (3, 4):
            yield Part(path, "image", space.shape)
        case spaces.Box() | spaces.MultiBinary():
            yield Part(path, "numbers", space.shape)
        case _:
            raise UsageError(
                f"{type(space).__name__} observations have no fixed size. "
                "Wrap the env to give Box, Discrete, MultiDiscrete or MultiBinary ones, alone or in a Dict or Tuple."
            )
