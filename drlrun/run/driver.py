"""Calling an agent's iterations. Short off-policy rounds on a twin go many to one replay of the tape.

The tape records the agent's own `iterate`, overrides included, so the result is that of one round after another.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Metrics
from drlrun.algos.off_policy import OffPolicy
from drlrun.data.metrics import joined
from drlrun.tape import tape

MOST_ROUNDS = 128  # in one replay, after which the run can be stopped
MOST_CALLS = 10  # env steps and updates in a cycle that is recorded whole; longer ones gain little


def driver(agent: Agent) -> Callable[[int], Metrics]:
    """A function that does one iteration, or several that all begin before the step that it is given."""
    if isinstance(agent, OffPolicy) and agent.experience.collector.on_tensors:
        period = agent.timetable.period()
        if period // agent.timetable.num_envs + agent.timetable.updates_in(period) <= MOST_CALLS:
            return FusedRounds(agent).iterate
    return lambda until: agent.iterate()


class FusedRounds:
    """The rounds repeat in a cycle, apart from those with a periodic task. One cycle is recorded."""

    def __init__(self, agent: OffPolicy) -> None:
        self.agent, self.timetable = agent, agent.timetable
        self.period, self.starts = agent.timetable.period(), agent.timetable.first_cycle()
        self.fuses = True  # until an override turns out to need Python in every round

    def iterate(self, until: int) -> Metrics:
        agent, timetable, steps, first = self.agent, self.timetable, self.agent.steps, self.starts[0]
        end = min(timetable.total_steps, timetable.by_steps.next_due(steps) - 1)
        most = MOST_ROUNDS // len(self.starts) * self.period
        last = min(end - self.period, until - 1 - (self.starts[-1] - first), steps + most - 1)  # a cycle may begin here
        if not (self.fuses and first <= steps <= last) or (steps - first) % self.period:
            return agent.iterate()
        starts = np.arange(steps, last + 1, self.period)[:, None] + np.subtract(self.starts, first)
        progress, tally = torch.as_tensor((starts / timetable.total_steps).astype(np.float32)), agent.experience.tally
        earlier, self.fuses = tally.take_records(), self._play.replays(progress[0])
        if not self.fuses:
            tally.records += earlier
            return agent.iterate()
        metrics, records = self._play.scan(progress)
        tally.records += [*earlier, records.flatten(0, 1)]
        return metrics

    @tape
    def _play(self, progress: Tensor) -> tuple[Metrics, Tensor]:
        """One cycle. Returns what to log, and the tally's records."""
        metrics = []
        for number, start in enumerate(self.starts):
            with self.timetable.in_cycle(start):
                metrics.append(self.agent.iterate(progress[number]))
        return joined(metrics), torch.cat(self.agent.experience.tally.take_records())
