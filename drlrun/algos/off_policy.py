"""What the algorithms with a replay buffer share: collect a few steps, store them, update on samples."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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
MOST_CALLS = 10  # steps and updates in a cycle that is recorded whole; longer ones gain little


@dataclass(frozen=True, kw_only=True)
class OffPolicyConfig(GradientConfig):
    buffer_size: Count
    batch_size: Count
    warmup_steps: CountOrZero
    train_every: Count
    updates_per_train: Count

    def capacity(self, num_envs: int) -> int:
        return self.buffer_size


class Cycle(NamedTuple):
    """`rounds` rounds, each of `stride` env steps and then `updates` updates."""

    stride: int
    updates: int
    rounds: int


class OffPolicy(Agent):
    """A subclass writes `update`: one taped gradient step on `self.sample()`."""

    config: OffPolicyConfig
    update: Tape
    update_period = 1  # `update_many` repeats itself after this many updates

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
        return self.update_many(due * config.updates_per_train, self.updates) if due > 0 else {}

    def iterate(self, until: int | None = None) -> Metrics:
        """On a compiled twin, a run of plain rounds is a single replay, which spares Python's cost for each."""
        before, total = self.steps, self.blueprint.total_steps
        if not self._cycle or before < max(self.config.warmup_steps, 1):
            return super().iterate()
        stride, _, rounds = self._cycle
        end = min([total, *((before // period + 1) * period - 1 for period in self.periodic)])
        last_round = min(end - stride, (until or total) - 1, before + (MOST_ROUNDS - 1) * stride)  # may start here
        starts = np.arange(before, last_round - (rounds - 1) * stride + 1, rounds * stride)
        if not len(starts) or before % stride or self.updates % self.update_period:
            return super().iterate()
        progress = (starts[:, None] + stride * np.arange(rounds)) / total
        outcomes, metrics = self._rounds.scan(torch.as_tensor(progress.astype(np.float32)))
        self.collector.tally.add(*(field.flatten(0, 1) for field in outcomes))
        self.collector.envs.steps += progress.size * stride
        return metrics

    def update_many(self, count: int, earlier: int) -> Metrics:
        """`count` updates after `earlier` ones, a number that holds modulo `update_period`. It may be taped."""
        return self.update.repeat(count)

    def sample(self) -> Transitions:
        return self.scaled(self.replay.sample(self.config.batch_size, self.learning_noise))

    def restore(self, state: dict[str, np.ndarray]) -> list[str]:
        if notices := super().restore(state):  # some envs have begun fresh episodes
            self.replay.end_episodes()
        return notices

    @cached_property
    def _cycle(self) -> Cycle | None:
        """None unless the rounds soon repeat themselves, and need nothing from Python."""
        config, env = self.config, self.blueprint.env
        stride = max(config.train_every, env.num_envs)
        updates = stride // config.train_every * config.updates_per_train
        rounds = math.lcm(updates, self.update_period) // updates
        short = rounds * (stride // env.num_envs + updates) <= MOST_CALLS
        even = stride % config.train_every == stride % env.num_envs == 0
        needs_python = env.normalize_rewards or self._layers_with_modes or self.relabel
        compiled = isinstance(self.collector.envs, TwinEnvs) and isinstance(self.act, Tape)
        plain = type(self).learn is OffPolicy.learn and not needs_python
        return Cycle(stride, updates, rounds) if compiled and plain and even and short else None

    @tape
    def _rounds(self, progress: Tensor) -> tuple[list[Tensor], Metrics]:
        """One cycle. Returns its rewards and the ends of its episodes, and what to log."""
        envs, cycle = self.collector.envs, self._cycle
        assert isinstance(envs, TwinEnvs) and cycle
        outcomes = []
        metrics: dict[str, list[Tensor]] = defaultdict(list)
        for number in range(cycle.rounds):
            self.progress.copy_(progress[number])
            self._refresh()
            rollout = Transitions(*envs.stepper(self.act).repeat(cycle.stride // len(envs)))
            self._observe(rollout.observations)
            self.replay.add(rollout)
            for tag, values in self.update_many(cycle.updates, number * cycle.updates).items():
                metrics[tag].append(values)
            outcomes.append((rollout.rewards, rollout.terminated, rollout.truncated))
        fields = [torch.cat(field) for field in zip(*outcomes, strict=True)]
        return fields, {tag: torch.stack(values) for tag, values in metrics.items()}

    @tape
    def act_randomly(self, observations: Tensor) -> Tensor:
        return random_actions(self.architecture, observations, self.acting_noise)
