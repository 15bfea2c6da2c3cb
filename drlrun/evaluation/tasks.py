"""Scoring a start for meta-learning: on each of several tasks, the same episodes before and after adapting."""

from contextlib import closing
from dataclasses import dataclass

import torch

from drlrun.core.seeds import child_seed
from drlrun.envs.settings import EnvConfig
from drlrun.evaluation.episodes import Evaluation, Evaluator
from drlrun.parts.adaptation import Adapter, draw_task


@dataclass(frozen=True)
class Family:
    ranges: dict[str, list[float]]  # of the env's kwargs
    count: int  # of the tasks to draw
    adapt_steps: int


class TaskEvaluator(Evaluator):
    def __init__(self, adapter: Adapter, family: Family, env: EnvConfig, episodes: int, stochastic: bool) -> None:
        super().__init__(adapter.policy, env, episodes, adapter.gamma, stochastic)
        self.adapter, self.family, self.env = adapter, family, env

    def run(self, seed: int) -> Evaluation:
        seeds = [child_seed(seed, "task", number) for number in range(self.family.count)]
        before, after = zip(*map(self._try_task, seeds), strict=True)
        return Evaluation(
            returns=[total for task in after for total in task.returns],
            discounted=[total for task in after for total in task.discounted],
            lengths=[length for task in after for length in task.lengths],
            first_observations=torch.cat([task.first_observations for task in after]),
            capped=any(task.capped for task in after),
            returns_before=[total for task in before for total in task.returns],
        )

    def _try_task(self, seed: int) -> tuple[Evaluation, Evaluation]:
        self.adapter.restart(seed)
        with closing(self.open(draw_task(self.env, self.family.ranges, seed))) as task:
            before = self.play(task, seed)
            self.adapter.adapt(task.collector, self.family.adapt_steps)  # on later starts than those just played
            return before, self.play(task, seed)
