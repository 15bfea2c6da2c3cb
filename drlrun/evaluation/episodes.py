"""Whole episodes of a policy, on envs and random streams of their own."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from drlrun.core.seeds import child_seed
from drlrun.data.collector import Collector
from drlrun.envs.batch import Actor
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.settings import EnvConfig
from drlrun.maths.noise import Noise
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


class Evaluator:
    def __init__(
        self,
        policy: torch.nn.Module,
        env: EnvConfig,
        episodes: int,
        gamma: float,
        stochastic: bool = False,
        most_envs: int = MOST_ENVS,
    ) -> None:
        self.policy, self.episodes, self.stochastic = policy, episodes, stochastic
        envs = GymEnvs(replace(env, num_envs=min(episodes, most_envs), log_info=[]), seed=0)
        self.collector = Collector(envs, gamma)
        self.noise = Noise(0)
        self.act: Actor = self._act

    @property
    def envs(self) -> GymEnvs:
        assert isinstance(self.collector.envs, GymEnvs)
        return self.collector.envs

    @tape
    def _act(self, observations: Tensor) -> Tensor:
        with torch.no_grad():
            distribution = self.policy(observations)
            return distribution.sample(self.noise) if self.stochastic else distribution.mode()

    def restart(self, seed: int) -> None:
        self.envs.restart(child_seed(seed, "evaluation", "envs"))
        self.noise.restart(child_seed(seed, "evaluation", "actions"))

    def run(self, seed: int) -> Evaluation:
        self.restart(seed)
        first: dict[int, np.ndarray] = {}
        for numbers, steps in self.collector.play(self.act, self.episodes):
            for number, position in zip(*np.unique(numbers, return_index=True), strict=True):
                if number >= 0 and number not in first:
                    first[number] = steps.observations[divmod(position, len(self.envs))].copy()
        episodes = sorted(self.collector.take_episodes())
        return Evaluation(
            returns=[episode.total for episode in episodes],
            discounted=[episode.discounted for episode in episodes],
            lengths=[episode.length for episode in episodes],
            first_observations=torch.as_tensor(np.stack(list(first.values()))),
            capped=self.collector.capped,
        )

    def close(self) -> None:
        self.envs.close()


def evaluate(
    policy: torch.nn.Module, env: EnvConfig, episodes: int, seed: int, gamma: float, stochastic: bool = False
) -> Evaluation:
    with closing(Evaluator(policy, env, episodes, gamma, stochastic)) as evaluator:
        return evaluator.run(seed)
