"""Running sums over the episodes in progress, in the env's own units."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drlrun.tape import tape

MOST_WAITING = 256  # rollouts; they are counted in bulk, since one may be a single step


class Episode(NamedTuple):
    number: int  # in the order of starting, for whole episodes
    total: float
    length: int
    discounted: float


class Tally:
    tape_opaque = True

    def __init__(self, num_envs: int, gamma: float) -> None:
        self.gamma = gamma
        self.sums = torch.zeros(4, num_envs, dtype=torch.float64)  # total, length, discounted total, trace R ← γR + r
        self.moments = torch.zeros(3, dtype=torch.float64)  # Σ 1, Σ R and Σ R² over all steps
        self.waiting: list[tuple[Tensor, Tensor, Tensor]] = []
        self.finished: list[Episode] = []

    def add(self, rewards: Tensor, terminated: Tensor, truncated: Tensor, numbers: Tensor | None = None) -> None:
        """Count a [time, env] rollout. `numbers` says which episode each step belongs to, or −1 for an idle env."""
        self.waiting.append((rewards, terminated, truncated))
        if numbers is not None or len(self.waiting) == MOST_WAITING:
            self._settle(numbers)

    def take_episodes(self) -> list[Episode]:
        self._settle()
        finished, self.finished = self.finished, []
        return finished

    def reward_scale(self) -> float:
        """The standard deviation of the discounted return so far, or 1 while there is none to speak of."""
        self._settle()
        count, total, squares = self.moments.tolist()
        variance = (squares - total**2 / count) / count
        return variance**0.5 if variance > 1e-6 * squares / count else 1.0

    def state(self) -> dict[str, np.ndarray]:
        self._settle()
        return {"sums": self.sums.numpy(force=True), "moments": self.moments.numpy(force=True)}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._settle()
        self.sums.copy_(torch.from_numpy(state["sums"]))
        self.moments.copy_(torch.from_numpy(state["moments"]))

    def _settle(self, numbers: Tensor | None = None) -> None:
        if not self.waiting:
            return
        rewards, terminated, truncated = map(torch.cat, zip(*self.waiting, strict=True))
        self.waiting.clear()
        numbers = torch.zeros_like(rewards, dtype=torch.long) if numbers is None else numbers
        records = self._count.scan(rewards, terminated, truncated, numbers).numpy(force=True)
        times, envs = (records[:, 0] >= 0).nonzero()
        self.finished += [
            Episode(int(number), total, int(length), discounted)
            for number, total, length, discounted, _ in records[times, :, envs].tolist()
        ]

    @tape
    def _count(self, rewards: Tensor, terminated: Tensor, truncated: Tensor, numbers: Tensor) -> Tensor:
        """One step. Returns each env's sums, under the number of its episode if that has ended, and else under −1."""
        rewards, ends, running = rewards.double(), terminated | truncated, numbers >= 0
        total, length, discounted, trace = self.sums
        trace = self.gamma * trace + rewards
        sums = torch.stack([total + rewards, length + 1, discounted + self.gamma**length * rewards, trace])
        self.sums.copy_(torch.where(running, torch.where(ends, 0.0, sums), self.sums))
        self.moments.add_(torch.where(running, torch.stack([torch.ones_like(trace), trace, trace * trace]), 0.0).sum(1))
        return torch.cat([torch.where(ends, numbers, -1).double()[None], sums])
