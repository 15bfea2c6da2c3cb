"""Whole episodes of a policy, on envs and random streams of their own."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drlrun.core.seeds import child_seed
from drlrun.data.collector import Actor, Collector
from drlrun.data.tally import Tally
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.settings import EnvConfig
from drlrun.maths.noise import Noise
from drlrun.nets.policies import Policy, with_memory
from drlrun.tape import tape

MOST_ENVS = 10


@dataclass(frozen=True)
class Evaluation:
    """One entry per episode, in the order of starting."""

    returns: list[float]
    discounted: list[float]
    lengths: list[int]
    first_observations: Tensor
    capped: bool
    returns_before: list[float] | None = None  # of the same starts, if the policy adapted in between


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
        self.policy, self.episodes, self.gamma, self.stochastic = policy, episodes, gamma, stochastic
        self.num_envs, self.noise = min(episodes, most_envs), Noise(0)
        self.act: Actor = self._act
        self.arena = self.open(env)

    def open(self, env: EnvConfig) -> Arena:
        envs = GymEnvs(replace(env, num_envs=self.num_envs), seed=0)
        return Arena(envs, Collector(with_memory(envs, self.policy), Tally(self.num_envs, self.gamma)))

    def restart(self, arena: Arena, seed: int) -> None:
        arena.envs.restart(child_seed(seed, "evaluation", "envs"))
        arena.collector.tally.take_records()
        self.noise.restart(child_seed(seed, "evaluation", "actions"))

    def run(self, seed: int) -> Evaluation:
        return self.play(self.arena, seed)

    def play(self, arena: Arena, seed: int) -> Evaluation:
        self.restart(arena, seed)
        first: dict[int, np.ndarray] = {}
        for numbers, steps in arena.collector.play(self.act, self.episodes):
            for number, position in zip(*np.unique(numbers, return_index=True), strict=True):
                if number >= 0 and number not in first:
                    first[number] = steps["observations"][divmod(position, self.num_envs)].copy()
        episodes = sorted(arena.collector.tally.take_episodes())
        return Evaluation(
            returns=[episode.total for episode in episodes],
            discounted=[episode.discounted for episode in episodes],
            lengths=[episode.length for episode in episodes],
            first_observations=torch.as_tensor(np.stack(list(first.values()))),
            capped=arena.collector.capped,
        )

    def close(self) -> None:
        self.arena.close()

    @tape
    def _act(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            distribution = self.policy(observations)
            return distribution.sample(self.noise) if self.stochastic else distribution.mode()


def evaluate(
    policy: Policy, env: EnvConfig, episodes: int, seed: int, gamma: float, stochastic: bool = False
) -> Evaluation:
    with closing(Evaluator(policy, env, episodes, gamma, stochastic)) as evaluator:
        return evaluator.run(seed)
