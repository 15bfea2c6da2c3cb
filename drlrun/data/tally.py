"""Running sums over the episodes in progress, in the env's own units."""

from typing import NamedTuple

import torch
from torch import Tensor

from drlrun.data.info import InfoLog
from drlrun.tape import tape

MOST_WAITING = 256  # rollouts; they are counted in bulk, since one may be a single step
LARGEST_RETURN = 10  # once scaled


class Episode(NamedTuple):
    number: int  # in the order of starting, for whole episodes
    total: float
    length: int
    discounted: float


class Tally:
    def __init__(self, num_envs: int, gamma: float, info_keys: list[str] | None = None) -> None:
        self.gamma, self.info = gamma, InfoLog(info_keys or [])
        self.counted, self.waiting_steps = torch.tensor(0), 0
        self.sums = torch.zeros(4, num_envs, dtype=torch.float64)  # total, length, discounted total, trace R ← γR + r
        self.moments = torch.zeros(3, dtype=torch.float64)  # Σ 1, Σ R and Σ R² over all steps
        self.peak = torch.zeros((), dtype=torch.float64)  # the largest |R|
        self.waiting: list[tuple[Tensor, Tensor, Tensor]] = []
        self.records: list[Tensor] = []  # what `_count` returned, as [time, 5, env], until it is read
        self.own: Tally | None = None  # of the env's own rewards, if a wrapper changes those that are learned from

    @property
    def steps(self) -> int:
        return int(self.counted) + self.waiting_steps

    def add(self, rewards: Tensor, terminated: Tensor, truncated: Tensor) -> None:
        """Count a [time, env] rollout."""
        self.waiting_steps += rewards.numel()
        self.waiting.append((rewards, terminated, truncated))
        if len(self.waiting) == MOST_WAITING:
            self.settle()

    def add_numbered(self, rewards: Tensor, terminated: Tensor, truncated: Tensor, numbers: Tensor) -> None:
        """`numbers` says which episode each step belongs to, or −1 for an env that waits."""
        self.settle()
        self.records.append(self._count.scan(rewards, terminated, truncated, numbers))

    def settle(self) -> None:
        """Bring `counted`, `sums`, `moments` and `peak` up to date."""
        if self.waiting:
            first, *later = self.waiting
            rewards, *ends = map(torch.cat, zip(first, *later, strict=True)) if later else first
            self.waiting.clear()
            self.waiting_steps = 0
            self.records.append(self._count.scan(rewards, *ends, torch.zeros_like(rewards, dtype=torch.long)))

    def under_way(self) -> list[int]:
        """The envs that are partway through an episode."""
        self.settle()
        return self.sums[1].nonzero()[:, 0].tolist()

    def forget(self, envs: list[int]) -> None:
        """Their episodes have been given up."""
        self.settle()
        self.sums[:, envs] = 0
        if self.own:
            self.own.forget(envs)

    def take_records(self) -> list[Tensor]:
        self.settle()
        records = self.records.copy()
        self.records.clear()
        return records

    def take_episodes(self) -> list[Episode]:
        """Those that have finished since the last call. Any wrapped returns go to `info`."""
        episodes = self._take_episodes()
        if self.own and episodes:
            self.info.values["train/wrapped_return"] += [episode.total for episode in episodes]
        return self.own.take_episodes() if self.own else episodes

    def _take_episodes(self) -> list[Episode]:
        if not (taken := self.take_records()):
            return []
        records = torch.cat(taken).numpy(force=True)
        times, envs = (records[:, 0] >= 0).nonzero()
        return [
            Episode(int(number), total, int(length), discounted)
            for number, total, length, discounted, _ in records[times, :, envs].tolist()
        ]

    def spread(self, classic: bool = False) -> Tensor:
        """The standard deviation of the discounted return so far, or 1 while there is none to speak of.

        Unless `classic`, the largest return sets a floor. Rare rewards would else be blown up, and constant ones
        would keep their units.
        """
        count, total, squares = self.moments
        variance = (squares - total * total / count) / count
        if classic:
            return torch.where(variance > 1e-6 * squares / count, variance.sqrt(), 1.0)
        return torch.where(self.peak > 0, variance.clamp(min=0).sqrt().maximum(self.peak / LARGEST_RETURN), 1.0)

    @tape
    def _count(self, rewards: Tensor, terminated: Tensor, truncated: Tensor, numbers: Tensor) -> Tensor:
        """One step. Returns each env's sums, under the number of its episode if that has ended, and else under −1."""
        rewards, ends, running = rewards.double(), terminated | truncated, numbers >= 0
        self.counted.add_(running.sum())
        total, length, discounted, trace = self.sums
        trace = self.gamma * trace + rewards
        sums = torch.stack([total + rewards, length + 1, discounted + self.gamma**length * rewards, trace])
        self.sums.copy_(torch.where(running, torch.where(ends, 0.0, sums), self.sums))
        self.moments.add_(torch.where(running, torch.stack([torch.ones_like(trace), trace, trace * trace]), 0.0).sum(1))
        self.peak.copy_(self.peak.maximum(torch.where(running, trace.abs(), 0.0).amax()))
        return torch.cat([torch.where(ends, numbers, -1).double()[None], sums])
