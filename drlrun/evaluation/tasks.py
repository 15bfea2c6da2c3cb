"""Scoring a start for meta-learning: on each of several tasks, the same episodes before and after adapting."""

from contextlib import closing
from dataclasses import dataclass, replace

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
        self.adapter, self.family = adapter, family

    def run(self, seed: int, steps: int = 0) -> Evaluation:
        """With so many tasks, there are episodes enough without a budget of `steps`."""
        seeds = [child_seed(seed, "task", number) for number in range(self.family.count)]
        before, after = zip(*map(self._try_task, seeds), strict=True)
        return replace(Evaluation.joined([*after]), returns_before=Evaluation.joined([*before]).returns)

    def _try_task(self, seed: int) -> tuple[Evaluation, Evaluation]:
        self.adapter.restart(seed)
        with closing(self.open(draw_task(self.env, self.family.ranges, seed))) as task:
            before = self.play(task, seed)
            self.adapter.adapt(task.collector, self.family.adapt_steps)  # on later starts than those just played
            return before, self.play(task, seed)
