"""Any envs, with the policy's memory at the end of each row of observations.

So the memory goes wherever observations do: into batches, replay, evaluation and checkpoints.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from drlrun.envs.batch import Envs, Outcome


class Remembering(Envs):
    """`remember` maps rows to the memory that the next ones get. Every episode starts with zeros."""

    def __init__(self, envs: Envs, size: int, remember: Callable[[np.ndarray], np.ndarray]) -> None:
        layout = envs.spaces.observations.with_memory(size)
        super().__init__(replace(envs.spaces, observations=layout, stacked_frames=1), len(envs))
        self.envs, self.remember = envs, remember
        self.wrapped_rewards = envs.wrapped_rewards
        self.memory = np.zeros((len(envs), size), np.float32)

    @property
    def observations(self) -> np.ndarray:  # type: ignore[override]
        return np.concatenate([self.envs.observations, self.memory], 1)

    def step(self, actions: np.ndarray, running: Sequence[int] | None = None) -> Outcome:
        memory, outcome = self.remember(self.observations), self.envs.step(actions, running)
        moved = slice(None) if running is None else list(running)
        self.memory[moved] = np.where((outcome.terminated | outcome.truncated)[:, None], 0, memory)[moved]
        return outcome._replace(next_observations=np.concatenate([outcome.next_observations, memory], 1))

    def begin(self, copies: Sequence[int]) -> None:
        self.envs.begin(copies)
        self.memory[list(copies)] = 0

    def state(self) -> dict[str, np.ndarray]:
        return self.envs.state() | {"memory": self.memory}

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        lost = self.envs.restore(state)
        self.memory[...] = state["memory"]
        self.memory[lost] = 0
        return lost

    def close(self) -> None:
        self.envs.close()
