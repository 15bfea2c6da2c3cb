"""What the algorithms with a replay buffer share: collect a few steps, store them, update on samples."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.settings import Count, CountOrZero
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.maths.schedules import multiples_passed
from drlrun.nets.policies import random_actions
from drlrun.tape import Tape, tape


@dataclass(frozen=True, kw_only=True)
class OffPolicyConfig(GradientConfig):
    buffer_size: Count
    batch_size: Count
    warmup_steps: CountOrZero
    train_every: Count
    updates_per_train: Count

    def capacity(self, num_envs: int) -> int:
        return self.buffer_size


class OffPolicy(Agent):
    """A subclass writes `update`: one taped gradient step on `self.sample()`."""

    config: OffPolicyConfig
    update: Tape

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        num_envs = blueprint.env.num_envs
        self.replay = Replay(blueprint.spaces, self.config.capacity(num_envs), num_envs)

    @classmethod
    def check(cls, blueprint: Blueprint) -> None:
        super().check(blueprint)
        num_envs = blueprint.env.num_envs
        Replay.require_room(blueprint.spaces, blueprint.algo.capacity(num_envs), num_envs, "algo.buffer_size")

    def learn(self) -> Metrics:
        config, before = self.config, self.steps
        until = min((before // config.train_every + 1) * config.train_every, self.blueprint.total_steps)
        length = -(-(until - before) // self.blueprint.env.num_envs)
        self.replay.add(self.collect_steps(length, self.act_randomly if before < config.warmup_steps else self.act))
        self.after_collecting(before)
        due = multiples_passed(config.train_every, max(before, config.warmup_steps), self.steps)
        return self.update_many(due * config.updates_per_train) if due > 0 else {}

    def update_many(self, count: int) -> Metrics:
        return self.update.repeat(count)

    def after_collecting(self, steps_before: int) -> None:
        """For whatever else falls due by the count of env steps."""

    def sample(self) -> Transitions:
        return self.scaled(self.replay.sample(self.config.batch_size, self.learning_noise))

    def restore(self, state: dict[str, np.ndarray]) -> list[str]:
        if notices := super().restore(state):  # some envs have begun fresh episodes
            self.replay.end_episodes()
        return notices

    @tape
    def act_randomly(self, observations: Tensor) -> Tensor:
        return random_actions(self.architecture, observations, self.acting_noise)
