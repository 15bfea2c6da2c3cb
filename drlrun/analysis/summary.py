"""A group's figures: a score for each seed, and what is said of them together."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from drlrun.analysis import stats
from drlrun.analysis.curves import first_reaching, mean_height, shared_span
from drlrun.analysis.groups import Group, other_differences
from drlrun.analysis.identity import partition
from drlrun.analysis.runs import RETURN, Curve, Run
from drlrun.core.errors import require

Stat = Literal["final", "auc"]


@dataclass(eq=False)
class Summary:
    """A group's figures. The arrays have one entry for each run that counts."""

    label: str
    name: str  # for people: the user's own label, or else the group's name
    group: Group
    runs: list[Run]  # those that count: finished or diverged
    curves: list[Curve]
    scores: np.ndarray
    finals: np.ndarray
    areas: np.ndarray  # NaN where a curve has no area
    differences: dict[str, str]  # settings that differ from a rival's but are not in the label

    @property
    def mean(self) -> float:
        return float(self.scores.mean()) if self.runs else math.nan

    @property
    def interval(self) -> stats.Interval | None:
        return stats.interval(self.scores)

    @property
    def diverged(self) -> int:
        return sum(run.diverged for run in self.runs)

    @property
    def unit(self) -> str:
        return _unit(self.runs)

    @property
    def goal(self) -> float | None:
        return next((run.goal for run in self.runs if run.goal is not None), None)

    @property
    def success(self) -> float:
        """The share of the final episodes that succeeded, if the env says. A seed that diverged has none."""
        rates = [run.result.get("eval_success") for run in self.runs if not run.diverged]
        return math.nan if not rates or None in rates else math.fsum(filter(None, rates)) / len(self.runs)

    @cached_property
    def steps_to_solve(self) -> np.ndarray:
        """Infinity for a seed that never got there, or diverged. Empty if there is no goal."""
        mark = self.goal
        if mark is None:
            return np.empty(0)
        return np.array([math.inf if run.diverged else first_reaching(run.logged(RETURN), mark) for run in self.runs])

    @property
    def median_steps_to_solve(self) -> float:
        """Over all seeds, so it is infinite unless most of them got there."""
        return float(np.median(self.steps_to_solve)) if len(self.steps_to_solve) else math.nan

    @property
    def wall_seconds(self) -> float:
        times = [run.result.get("wall_seconds") for run in self.runs if run.finished]
        return float(np.mean([seconds for seconds in times if seconds is not None] or math.nan))


def summarise(counted: dict[Group, dict[Run, Curve]], stat: Stat, labels: Mapping[str, str]) -> list[Summary]:
    differences = other_differences(list(counted))
    several_envs = len({group.env for group in counted}) > 1
    summaries = []
    for (env, _), rivals in partition(counted, lambda group: (group.env, _unit(group.runs))).items():
        areas = _areas({run: curve for group in rivals for run, curve in counted[group].items()})
        require(
            stat == "final" or np.isfinite(list(areas.values())).all(),
            f"The curves on {env} share no range of steps, so their areas cannot be compared. Use --stat final.",
        )
        for group in rivals:
            runs, curves = list(counted[group]), list(counted[group].values())
            finals = np.array([curve.values[-1] for curve in curves])
            heights = np.array([areas.get(run, math.nan) for run in runs])
            label = f"env={env} {group.method}" if several_envs else group.method
            name = labels.get(group.name, labels.get(group.method, group.name))
            scores = finals if stat == "final" else heights
            summaries.append(Summary(label, name, group, runs, curves, scores, finals, heights, differences[group]))
    return summaries


def _areas(rivals: dict[Run, Curve]) -> dict[Run, float]:
    """Over the steps that all the rivals cover, so that a longer budget earns no larger area."""
    curves = {run: curve for run, curve in rivals.items() if len(curve.steps) > 1}
    start, end = shared_span(list(curves.values())) if curves else (0, 0)
    return {run: mean_height(curve, start, end) if start < end else math.nan for run, curve in curves.items()}


def _unit(runs: Iterable[Run]) -> str:
    """As the first run that got far enough to know it has it."""
    return next(filter(None, (run.result.get("unit") for run in runs)), "env steps")
