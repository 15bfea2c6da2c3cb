"""The one interface to several copies of an env. Each backend is a file that implements it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drlrun.envs.make import Spaces


class Outcome(NamedTuple):
    """Of one step, with a row for each copy. The next step may overwrite the arrays."""

    rewards: np.ndarray
    next_observations: np.ndarray  # the true one, also at the end of an episode
    terminated: np.ndarray
    truncated: np.ndarray
    infos: Sequence[dict[str, Any]] = ()  # none from envs that report nothing
    ended: Sequence[int] = ()  # the copies whose `infos` are those of an episode's last step
    own_rewards: np.ndarray | None = None  # from under the wrappers, if the envs have `wrapped_rewards`


class Envs:
    """A copy whose episode ends is reset at once, so every step is a real one.

    Without a backend there are no copies, which suits an algorithm that never acts.
    """

    observations: np.ndarray  # each copy's current row
    wrapped_rewards = False  # whether a wrapper may have changed them

    def __init__(self, spaces: Spaces, count: int = 0) -> None:
        self.spaces, self.count = spaces, count

    def __len__(self) -> int:
        return self.count

    def step(self, actions: np.ndarray, running: Sequence[int] | None = None) -> Outcome:
        """Takes an action for every copy. Any that are not `running` wait, and their rows mean nothing."""
        raise NotImplementedError

    def begin(self, copies: Sequence[int]) -> None:
        """Give up these copies' episodes, and start new ones."""
        raise NotImplementedError

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        """Returns the copies that could not be restored, and start fresh episodes.

        Under "returns", `state` may also hold what each episode has paid so far.
        """
        return []

    def close(self) -> None:
        pass
