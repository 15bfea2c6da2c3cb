"""Fitted Q-iteration (Ernst et al., 2005): value iteration by regression, on one fixed dataset."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from drlrun.algos.agent import Blueprint, GradientConfig, Metrics
from drlrun.algos.q_learning import QLearning
from drlrun.core.registry import register
from drlrun.core.settings import Count, Fraction
from drlrun.data.experts import Untaped
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.nets.network import Target
from drlrun.nets.policies import random_actions
from drlrun.tape import tape

STEPS_AT_ONCE = 1000  # of collecting, between which the run can be saved or stopped


@dataclass(frozen=True, kw_only=True)
class FQIConfig(GradientConfig):
    dataset: str | None
    dataset_steps: Count
    expert: str | None
    expert_epsilon: Fraction
    batch_size: Count
    updates_per_train: Count

    def unused(self) -> dict[str, str]:
        if self.dataset:
            keys = "algo.dataset_steps", "algo.expert", "algo.expert_epsilon", "env.normalize_rewards", "env.num_envs"
            return dict.fromkeys(keys, "algo.dataset gives the data, so none is collected")
        return {} if self.expert else {"algo.expert_epsilon": "without algo.expert, every action is random"}


@register("algo", "fqi")
class FQI(QLearning):
    """Each iteration freezes y = r + γ max Q(s′, ·) and regresses Q(s, a) on it."""

    config: FQIConfig
    unit = "iterations"

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.frozen = Target(self.policy)  # fixes y without computing it for the whole dataset at once
        if blueprint.dataset is None:
            self.replay = Replay(blueprint.spaces, self.config.dataset_steps, blueprint.env.num_envs)
        else:
            self.architecture.features.observe(blueprint.dataset.observations)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        config = blueprint.algo
        if not config.dataset:
            Replay.require_room(blueprint.spaces, config.dataset_steps, blueprint.env.num_envs, "algo.dataset_steps")

    @property
    def steps(self) -> int:
        return self.updates // self.config.updates_per_train

    def learn(self) -> Metrics:
        missing = self.config.dataset_steps - self.collector.envs.steps
        if missing > 0 and self.blueprint.dataset is None:
            length = -(-min(missing, STEPS_AT_ONCE) // self.blueprint.env.num_envs)
            self.replay.add(self.collect_steps(length, Untaped(self.follow_expert) if self.config.expert else None))
            return {}
        self.freeze()
        return self.update.repeat(self.config.updates_per_train)

    @tape
    def freeze(self) -> None:
        self.architecture.features.refresh()
        self.frozen.follow(self.policy)

    @tape
    def update(self) -> Metrics:
        batch = self.scaled(self.sample())
        return self.regress(batch, self.targets(batch, self.config.gamma, valuer=self.frozen.network))

    def sample(self) -> Transitions:
        dataset, size = self.blueprint.dataset, self.config.batch_size
        if dataset is None:
            return self.replay.sample(size, self.learning_noise)
        return dataset.take(self.learning_noise.integers(len(dataset.rewards), size))

    @tape
    def act(self, observations: Tensor) -> Tensor:
        return random_actions(self.architecture, observations, self.acting_noise)

    def follow_expert(self, observations: np.ndarray) -> np.ndarray:
        assert self.blueprint.expert
        return self.stray.numpy(observations, self.blueprint.expert.numpy(observations))

    @tape
    def stray(self, observations: Tensor, actions: Tensor) -> Tensor:
        """Data that holds only the expert's actions says nothing of what the others are worth."""
        return self.explore(observations, actions, self.config.expert_epsilon)
