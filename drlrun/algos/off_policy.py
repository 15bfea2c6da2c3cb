"""What the algorithms with a replay buffer share: collect a few steps, store them, update on samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.settings import Count, CountOrZero
from drlrun.data.replay import Replay
from drlrun.data.transitions import Transitions
from drlrun.envs.twins import TwinEnvs
from drlrun.maths.schedules import multiples_passed
from drlrun.nets.policies import random_actions
from drlrun.tape import Tape, tape

MOST_ROUNDS = 128  # in one replay, after which the run can be stopped
MOST_CALLS = 10  # steps and updates in a round that is recorded whole; longer rounds gain little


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
        self.periodic: dict[int, Tape] = {}  # what else to do, before the updates, every so many env steps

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
        for period, task in self.periodic.items():
            if due := multiples_passed(period, before, self.steps):
                task.repeat(due)
        due = multiples_passed(config.train_every, max(before, config.warmup_steps), self.steps)
        return self.update_many(due * config.updates_per_train) if due > 0 else {}

    def iterate(self, until: int | None = None) -> Metrics:
        """On a compiled twin, a run of plain rounds is a single replay, which spares Python's cost for each."""
        config, before, stride, total = self.config, self.steps, self._stride, self.blueprint.total_steps
        last = min([total, *((before // period + 1) * period - 1 for period in self.periodic)])
        if not stride or before < max(config.warmup_steps, 1) or before % stride or before + stride > last:
            return super().iterate()
        starts = np.arange(before, min(last - stride + 1, until or total, before + MOST_ROUNDS * stride), stride)
        outcomes, metrics = self._round.scan(torch.as_tensor((starts / total).astype(np.float32)))
        self.collector.tally.add(*(field.flatten(0, 1) for field in outcomes))
        self.collector.envs.steps += len(starts) * stride
        return metrics

    def update_many(self, count: int) -> Metrics:
        return self.update.repeat(count)

    def sample(self) -> Transitions:
        return self.scaled(self.replay.sample(self.config.batch_size, self.learning_noise))

    def restore(self, state: dict[str, np.ndarray]) -> list[str]:
        if notices := super().restore(state):  # some envs have begun fresh episodes
            self.replay.end_episodes()
        return notices

    @cached_property
    def _stride(self) -> int | None:
        """The env steps of a round, if all rounds are alike, short, and need nothing from Python."""
        config, env = self.config, self.blueprint.env
        stride = max(config.train_every, env.num_envs)
        calls = stride // env.num_envs + stride // config.train_every * config.updates_per_train
        plain = type(self).learn is OffPolicy.learn and type(self).update_many is OffPolicy.update_many
        even = stride % config.train_every == stride % env.num_envs == 0
        needs_python = env.normalize_rewards or self._layers_with_modes or self.relabel
        compiled = isinstance(self.collector.envs, TwinEnvs) and isinstance(self.act, Tape)
        return stride if compiled and plain and even and calls <= MOST_CALLS and not needs_python else None

    @tape
    def _round(self, progress: Tensor) -> tuple[tuple[Tensor, ...], Metrics]:
        envs, stride = self.collector.envs, self._stride
        assert isinstance(envs, TwinEnvs) and stride
        self.progress.copy_(progress)
        self._refresh()
        rollout = Transitions(*envs.stepper(self.act).repeat(stride // len(envs)))
        self._observe(rollout.observations)
        self.replay.add(rollout)
        metrics = self.update_many(stride // self.config.train_every * self.config.updates_per_train)
        return (rollout.rewards, rollout.terminated, rollout.truncated), metrics

    @tape
    def act_randomly(self, observations: Tensor) -> Tensor:
        return random_actions(self.architecture, observations, self.acting_noise)
