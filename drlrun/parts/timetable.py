"""When an off-policy algorithm collects, updates and does its other tasks."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from drlrun.data.metrics import Metrics
from drlrun.maths.schedules import multiples_passed

Task = Callable[[], Metrics | None]


class Tasks:
    """`tasks[period] = task` adds a task. Several may have the same period."""

    def __init__(self) -> None:
        self.entries: list[tuple[int, Task]] = []

    def __setitem__(self, period: int, task: Task) -> None:
        self.entries.append((period, task))

    def next_due(self, count: int) -> float:
        return min([(count // period + 1) * period for period, _ in self.entries], default=math.inf)


class Round(NamedTuple):
    length: int  # steps to take in each env
    warming_up: bool
    tasks: tuple[tuple[Task, int], ...]  # each with the number of times that it is due
    updates: tuple[tuple[int, tuple[Task, ...]], ...]  # so many updates, and then these tasks


@dataclass
class Timetable:
    """A round depends only on the number of env steps before it."""

    num_envs: int
    total_steps: int
    warmup_steps: int
    train_every: int
    updates_per_train: int
    clock: Callable[[], int]  # the env steps so far
    by_steps: Tasks = field(default_factory=Tasks)
    by_updates: Tasks = field(default_factory=Tasks)
    assumed: Round | None = None

    def next_round(self) -> Round:
        if self.assumed:
            return self.assumed
        before = self.clock()
        return self._round(before, min(self._round_end(before), self.total_steps))

    def period(self) -> int:
        """The env steps after which the rounds repeat, once warm, and leaving aside the tasks `by_steps`."""
        steps = math.lcm(self.train_every, self.num_envs)
        updates = self.updates_in(steps)
        return steps * math.lcm(updates, *(period for period, _ in self.by_updates.entries)) // updates

    def updates_in(self, steps: int) -> int:
        return steps // self.train_every * self.updates_per_train

    def first_cycle(self) -> list[int]:
        """The steps at which the rounds of one period begin, once the warm-up and the very first round are over."""
        period = self.period()
        starts = [max(math.ceil(self.warmup_steps / period), 1) * period]
        while (following := self._round_end(starts[-1])) < starts[0] + period:
            starts.append(following)
        return starts

    @contextmanager
    def in_cycle(self, start: int) -> Iterator[None]:
        """Whatever the clock says, the next round is that of the first cycle which begins at this step."""
        self.assumed = self._round(start, self._round_end(start))._replace(tasks=())
        try:
            yield
        finally:
            self.assumed = None

    def _round_end(self, before: int) -> int:
        due = (before // self.train_every + 1) * self.train_every
        return due + -due % self.num_envs

    def _round(self, before: int, end: int) -> Round:
        length = math.ceil((end - before) / self.num_envs)
        after = before + length * self.num_envs
        tasks = [
            (task, due) for every, task in self.by_steps.entries if (due := multiples_passed(every, before, after))
        ]

        done, last, updates = self._updates_by(before), self._updates_by(after), []
        while done < last:
            stop = int(min(self.by_updates.next_due(done), last))
            updates.append((stop - done, tuple(task for every, task in self.by_updates.entries if stop % every == 0)))
            done = stop
        return Round(length, before < self.warmup_steps, tuple(tasks), tuple(updates))

    def _updates_by(self, steps: int) -> int:
        return max(multiples_passed(self.train_every, self.warmup_steps, steps), 0) * self.updates_per_train
