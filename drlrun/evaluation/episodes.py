"""Whole episodes of a policy, on envs and random streams of their own."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drlrun.core.seeds import child_seed
from drlrun.data.collector import Actor, Collector
from drlrun.data.info import SUCCESS
from drlrun.data.tally import Tally
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.probe import habits_of
from drlrun.envs.settings import EnvConfig
from drlrun.maths.noise import Noise
from drlrun.nets.policies import Policy, with_memory
from drlrun.tape import tape

MOST_ENVS = 10
MOST_EPISODES = 100  # that a budget of steps buys


@dataclass(frozen=True)
class Evaluation:
    """One entry per episode, in the order of starting."""

    returns: list[float]
    discounted: list[float]
    lengths: list[int]
    first_observations: Tensor
    reports: dict[str, list[float]]  # from `info`, by the tag that they have in training
    capped: bool
    returns_before: list[float] | None = None  # of the same starts, if the policy adapted in between

    @classmethod
    def joined(cls, parts: list["Evaluation"]) -> "Evaluation":
        reports: dict[str, list[float]] = defaultdict(list)
        for part in parts:
            for tag, values in part.reports.items():
                reports[tag] += values
        return cls(
            returns=[total for part in parts for total in part.returns],
            discounted=[total for part in parts for total in part.discounted],
            lengths=[length for part in parts for length in part.lengths],
            first_observations=torch.cat([part.first_observations for part in parts]),
            reports=dict(reports),
            capped=any(part.capped for part in parts),
        )

    @property
    def success(self) -> float | None:
        """The share of episodes that succeeded, if the env says."""
        return sum(self.reports[SUCCESS]) / len(self.returns) if SUCCESS in self.reports else None

    def means(self) -> dict[str, float]:
        """By the tag that each is logged under."""
        numbers = {tag.removeprefix("train/"): values for tag, values in self.reports.items()}
        numbers |= {"return": self.returns, "discounted_return": self.discounted, "episode_length": self.lengths}  # type: ignore[dict-item]
        numbers |= {
            "return_before": self.returns_before or [],
            "success": [] if self.success is None else [self.success],
        }
        return {f"eval/{name}": float(np.mean(values)) for name, values in numbers.items() if values}


class Arena(NamedTuple):
    envs: GymEnvs
    collector: Collector

    def close(self) -> None:
        self.envs.close()


class Evaluator:
    def __init__(
        self,
        policy: Policy,
        env: EnvConfig,
        episodes: int,
        gamma: float,
        stochastic: bool = False,
        most_envs: int = MOST_ENVS,
    ) -> None:
        self.policy, self.env, self.episodes, self.gamma, self.stochastic = policy, env, episodes, gamma, stochastic
        # An env that moves on with each episode, as to the next day's data, must play them one after another.
        self.num_envs, self.noise = min(episodes, most_envs) if habits_of(env).repeats else 1, Noise(0)
        self.act: Actor = self.sampled if stochastic else self.greedy
        self.arena = self.open(env)

    def open(self, env: EnvConfig) -> Arena:
        # Runs from before env.probe reset each copy once more, which the score of some envs depends on.
        envs = GymEnvs(replace(env, num_envs=self.num_envs), None if env.probe or env.single else 0)
        tally = Tally(len(envs), self.gamma, env.log_info)
        tally.info.awaited.clear()  # training has named any that are missing
        return Arena(envs, Collector(with_memory(envs, self.policy), tally))

    def reopen(self) -> None:
        """On copies that have played nothing yet."""
        if not self.env.single:
            self.arena.close()
            self.arena = self.open(self.env)

    def restart(self, arena: Arena, seed: int) -> None:
        arena.envs.restart(child_seed(seed, "evaluation", "envs"))
        arena.collector.tally.take_episodes()
        arena.collector.tally.info.take()
        self.noise.restart(child_seed(seed, "evaluation", "actions"))

    def run(self, seed: int, steps: int = 0) -> Evaluation:
        """Its episodes, and as many times that number again as seem to fit in a budget of `steps`."""
        first = self.play(self.arena, seed)
        rounds = min(steps // sum(first.lengths), MOST_EPISODES // self.episodes)
        if rounds < 2:
            return first
        return Evaluation.joined([first, self._play_on(self.arena, self.act, (rounds - 1) * self.episodes)])

    def play(self, arena: Arena, seed: int, act: Actor | None = None, episodes: int | None = None) -> Evaluation:
        self.restart(arena, seed)
        return self._play_on(arena, act or self.act, episodes or self.episodes)

    def close(self) -> None:
        self.arena.close()

    @tape
    @torch.no_grad()
    def greedy(self, observations: Tensor) -> Tensor:
        return self.policy(observations).mode()

    @tape
    @torch.no_grad()
    def sampled(self, observations: Tensor) -> Tensor:
        return self.policy(observations).sample(self.noise)

    def _play_on(self, arena: Arena, act: Actor, count: int) -> Evaluation:
        waiting = np.argsort(arena.envs.episodes[:count]).tolist()  # each copy holds one, which it began in this order
        order = [*waiting, *range(len(waiting), count)]
        first: dict[int, np.ndarray] = {}
        for numbers, steps in arena.collector.play(act, count):
            for number, position in zip(*np.unique(numbers, return_index=True), strict=True):
                if number >= 0 and number not in first:
                    first[number] = steps["observations"][divmod(position, len(arena.envs))].copy()
        by_number = {episode.number: episode for episode in arena.collector.tally.take_episodes()}
        episodes = [by_number[number] for number in order]
        return Evaluation(
            returns=[episode.total for episode in episodes],
            discounted=[episode.discounted for episode in episodes],
            lengths=[episode.length for episode in episodes],
            first_observations=torch.as_tensor(np.stack([first[number] for number in order])),
            reports=arena.collector.tally.info.take(),
            capped=arena.collector.capped,
        )


def evaluate(
    policy: Policy, env: EnvConfig, episodes: int, seed: int, gamma: float, stochastic: bool = False
) -> Evaluation:
    with closing(Evaluator(policy, env, episodes, gamma, stochastic)) as evaluator:
        return evaluator.run(seed)
