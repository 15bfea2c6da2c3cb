"""Where to draw each state of a tabular env, and what to call its actions."""

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from drlrun.envs.make import make_env
from drlrun.envs.settings import EnvConfig

GAP = -1


@dataclass(frozen=True)
class Grid:
    states: np.ndarray  # [row, column]: the index of the state that is drawn there, or GAP
    actions: list[str]
    caption: str = ""


def grid_of(config: EnvConfig) -> Grid:
    with closing(make_env(config)) as env:
        inner: Any = env.unwrapped
    count, actions = int(inner.observation_space.n), inner.action_space
    states = np.arange(count)
    match inner:
        case FrozenLakeEnv():
            return Grid(states.reshape(inner.nrow, inner.ncol), [*"←↓→↑"])
        case CliffWalkingEnv():
            return Grid(states.reshape(inner.shape), [*"↑→↓←"])
        case TaxiEnv():  # a state is the taxi's row and column, the passenger's place and the destination
            maps = np.pad(states.reshape(5, 5, 5, 4), [(0, 1), (0, 1), (0, 0), (0, 0)], constant_values=GAP)
            caption = (
                "A map for each destination (down: R, G, Y, B) and passenger's place (across: R, G, Y, B, aboard). "
                "P picks up, D drops off."
            )
            return Grid(maps.transpose(3, 0, 2, 1).reshape(24, 30)[:-1, :-1], [*"↓↑→←PD"], caption)
    columns = count if count <= 12 else math.ceil(count**0.5)
    rows = np.pad(states, (0, -count % columns), constant_values=GAP).reshape(-1, columns)
    return Grid(rows, [str(actions.start + index) for index in range(actions.n)], "States are in reading order.")
