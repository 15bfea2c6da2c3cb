"""Running sums over the episodes in progress, in the env's own units."""

from typing import NamedTuple

import numba
import numpy as np

from drlrun.envs.batch import Steps

TOTAL, LENGTH, DISCOUNTED, TRACE = range(4)


class Episode(NamedTuple):
    step: int  # env steps taken, in all envs, when it ended
    total: float
    length: int
    discounted: float


class Tally:
    def __init__(self, num_envs: int, gamma: float) -> None:
        self.gamma = float(gamma)
        self.sums = np.zeros((num_envs, 4))
        self.moments = np.zeros(3)  # count, mean and summed squared deviation of the trace R ← γR + r
        self.finished: list[Episode] = []

    def add(self, steps: Steps, indices: np.ndarray, first_step: int) -> None:
        """Count the columns `indices` of a rollout."""
        ended = np.empty((steps.rewards.size, 4))
        arrays = steps.rewards, steps.terminated, steps.truncated, indices, self.sums, self.moments, ended
        if count := _add(*arrays, self.gamma, first_step):
            self.finished += [
                Episode(int(step), total, int(length), discounted)
                for step, total, length, discounted in ended[:count].tolist()
            ]

    def reward_scale(self) -> float:
        """The standard deviation of the discounted return so far, or 1 while there is none to speak of."""
        count, _, squares = self.moments.tolist()
        return (squares / count) ** 0.5 if squares > 1e-12 * count else 1.0


@numba.njit(cache=True)
def _add(
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    indices: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    step: int,
) -> int:
    count = 0
    for t in range(len(rewards)):
        for index in indices:
            step += 1
            reward, own = rewards[t, index], sums[index]
            own[TOTAL] += reward
            own[DISCOUNTED] += gamma ** own[LENGTH] * reward
            own[LENGTH] += 1
            own[TRACE] = gamma * own[TRACE] + reward
            deviation = own[TRACE] - moments[1]
            moments[0] += 1
            moments[1] += deviation / moments[0]
            moments[2] += deviation * (own[TRACE] - moments[1])
            if terminated[t, index] or truncated[t, index]:
                row = ended[count]
                row[0], row[1], row[2], row[3] = step, own[TOTAL], own[LENGTH], own[DISCOUNTED]
                own[:] = 0
                count += 1
    return count
