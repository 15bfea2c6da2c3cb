"""The base of the algorithms with a replay buffer: collect a few steps, store them, update on samples."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.settings import Count, CountOrZero
from drlrun.data.metrics import joined
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.parts.timetable import Timetable
from drlrun.tape import repeat, tape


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
    """A subclass writes `update`."""

    config: OffPolicyConfig
    takes_memory = scaled_values = True

    def __init__(self, blueprint: Blueprint[Any]) -> None:
        super().__init__(blueprint)
        config, experience, num_envs = self.config, self.experience, blueprint.env.num_envs
        self.replay = Replay(experience.envs.spaces, config.capacity(num_envs), num_envs)
        pace = config.warmup_steps, config.train_every, config.updates_per_train
        self.timetable = Timetable(num_envs, blueprint.total_steps, *pace, clock=lambda: experience.steps)
        self.periodic = self.timetable.by_steps  # periodic[N] = task runs it every N env steps, before the updates
        self.delayed = self.timetable.by_updates  # delayed[N] = task runs it after every N updates

    def learn(self) -> Metrics:
        """One round."""
        plan = self.timetable.next_round()
        self.replay.add(self.collect_steps(plan.length, self.act_randomly if plan.warming_up else self.act))
        metrics = [repeat(task, times) for task, times in plan.tasks]
        for count, delayed in plan.updates:
            metrics.append(repeat(self.update, count))
            metrics += [task() for task in delayed]
        return joined(metrics)

    def update(self) -> Metrics:
        """One gradient step on `self.sample()`."""
        raise NotImplementedError

    def sample(self) -> Transitions:
        """A minibatch from replay, with the rewards to learn from."""
        return self.scaled(self.replay.sample(self.config.batch_size, self.learning_noise))

    @tape
    def act_randomly(self, observations: Tensor) -> Tensor:
        return self.explorer.random(observations)

    @classmethod
    def check(cls, blueprint: Blueprint[OffPolicyConfig]) -> None:
        super().check(blueprint)
        num_envs = blueprint.env.num_envs
        Replay.require_room(blueprint.spaces, blueprint.algo.capacity(num_envs), num_envs, "algo.buffer_size")
