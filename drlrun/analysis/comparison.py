"""From runs to a verdict: a score for each seed, a summary for each group, and a test for each pair."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from drlrun.analysis import stats
from drlrun.analysis.across_envs import AcrossEnvs, across_envs
from drlrun.analysis.curves import Band, first_reaching, mean_band, mean_height, shared_span
from drlrun.analysis.groups import Group, group_runs, other_differences, partition
from drlrun.analysis.runs import Run, load_results
from drlrun.core.errors import UsageError, require, suggestion

Stat = Literal["final", "auc"]
RETURN = "eval/return"
TASK_KEYS = ("env.kwargs.", "env.wrappers", "env.max_episode_steps", "env.finite_horizon", "eval.env_kwargs.")


@dataclass(eq=False)
class Summary:
    """A group's figures. The arrays have one entry for each run that counts."""

    label: str
    group: Group
    metric: str
    runs: list[Run]  # those that count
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
    def unit(self) -> str:
        return _unit(self.runs)

    @property
    def solved_return(self) -> float | None:
        return self.runs[0].result.get("solved_return") if self.runs else None

    @cached_property
    def steps_to_solve(self) -> np.ndarray:
        """Infinity for a seed that never got there. Empty if the env has no threshold."""
        threshold = self.solved_return
        return np.array(
            [] if threshold is None else [first_reaching(run.curve(RETURN), threshold) for run in self.runs]
        )

    @property
    def median_steps_to_solve(self) -> float:
        """Over all seeds, so it is infinite unless most of them got there."""
        return float(np.median(self.steps_to_solve)) if len(self.steps_to_solve) else math.nan

    @property
    def wall_seconds(self) -> float:
        return float(np.mean([run.result.get("wall_seconds", math.nan) for run in self.runs] or math.nan))

    @cached_property
    def band(self) -> Band:
        return mean_band([run.curve(self.metric) for run in self.runs])


@dataclass
class Pair:
    a: Summary  # has the higher mean
    b: Summary
    p: float | None = None  # adjusted for the number of pairs; None if either has fewer than two seeds

    @property
    def significant(self) -> bool:
        return self.p is not None and self.p < stats.ALPHA

    @property
    def verdict(self) -> str:
        return "too few seeds to tell" if self.p is None else "higher" if self.significant else "no clear difference"


@dataclass
class Comparison:
    metric: str
    stat: Stat
    summaries: list[Summary]
    pairs: list[Pair]
    across_envs: AcrossEnvs | None
    left_out: list[tuple[Run, str]]  # each with the reason
    notes: list[str]

    @property
    def by_env(self) -> dict[str, list[Summary]]:
        return partition(self.summaries, lambda summary: summary.group.env)


def compare(runs: Sequence[Run], metric: str = RETURN, stat: Stat = "final") -> Comparison:
    _require_logged(metric, [run for run in runs if run.finished])
    groups = group_runs(run for run in runs if run.config)
    left_out = [(run, reason) for run in runs if (reason := _why_unscored(run, metric, stat))]
    unscored = {run for run, _ in left_out}
    repeats = [run for group in groups for run in group.repeats if run not in unscored]
    left_out += [(run, f"repeats seed {run.seed}, which counts once") for run in repeats]

    counted = {group: [run for run in group.runs if run not in unscored] for group in groups}
    summaries = _summarise(counted, metric, stat)
    scored = [summary for summary in summaries if summary.runs]
    by_method = partition(scored, lambda summary: summary.group.method)
    across = across_envs({method: {s.group.env: s.scores for s in same} for method, same in by_method.items()})
    return Comparison(metric, stat, summaries, _test_pairs(scored, stat), across, left_out, _notes(summaries))


def _require_logged(metric: str, finished: list[Run]) -> None:
    if finished and not any(metric in run.curves for run in finished):
        tags = load_results(finished[0].folder)[0].curves  # the runs may have been read for a few tags only
        raise UsageError(f"No finished run logged {metric!r}. {suggestion(metric, tags)}")


def _why_unscored(run: Run, metric: str, stat: Stat) -> str | None:
    if not run.finished:
        error = str(run.result.get("error") or "").strip()
        return f"{run.status}: {error.splitlines()[-1]}" if error else run.status
    values = run.curve(metric).values
    if len(values) == 0:
        return f"logged no {metric}"
    if not np.isfinite(values[-1] if stat == "final" else values).all():
        return f"{metric} is not finite"
    return f"logged {metric} once, which gives no area" if stat == "auc" and len(values) == 1 else None


def _unit(runs: list[Run]) -> str:
    return runs[0].result.get("unit", "env steps") if runs else ""


def _summarise(counted: dict[Group, list[Run]], metric: str, stat: Stat) -> list[Summary]:
    differences = other_differences(list(counted))
    several_envs = len({group.env for group in counted}) > 1
    summaries = []
    for (env, _), rivals in partition(counted, lambda group: (group.env, _unit(counted[group]))).items():
        areas = _areas([run for group in rivals for run in counted[group]], metric)
        require(
            stat == "final" or np.isfinite(list(areas.values())).all(),
            f"The curves on {env} share no range of steps, so their areas cannot be compared. Use --stat final.",
        )
        for group in rivals:
            runs = counted[group]
            finals = np.array([run.curve(metric).values[-1] for run in runs])
            heights = np.array([areas.get(run, math.nan) for run in runs])
            label = f"env={env} {group.method}" if several_envs else group.method
            scores = finals if stat == "final" else heights
            summaries.append(Summary(label, group, metric, runs, scores, finals, heights, differences[group]))
    return summaries


def _areas(rivals: list[Run], metric: str) -> dict[Run, float]:
    """Over the steps that all the rivals cover, so that a longer budget earns no larger area."""
    curves = {run: run.curve(metric) for run in rivals if len(run.curve(metric).steps) > 1}
    start, end = shared_span(list(curves.values())) if curves else (0, 0)
    return {run: mean_height(curve, start, end) if start < end else math.nan for run, curve in curves.items()}


def _test_pairs(summaries: list[Summary], stat: Stat) -> list[Pair]:
    """Only groups on one env are compared, and areas only where the steps count the same thing."""
    leagues = partition(summaries, lambda summary: (summary.group.env, stat == "auc" and summary.unit))
    ranked = (sorted(league, key=lambda summary: -summary.mean) for league in leagues.values())
    pairs = [Pair(a, b) for league in ranked for a, b in itertools.combinations(league, 2)]
    index = {summary: i for i, summary in enumerate(s for s in summaries if len(s.runs) > 1)}
    testable = [pair for pair in pairs if pair.a in index and pair.b in index]
    raw = stats.p_values([summary.scores for summary in index], [(index[p.a], index[p.b]) for p in testable])
    for pair, p in zip(testable, stats.holm(raw), strict=True):
        pair.p = float(p)
    return pairs


def _notes(summaries: list[Summary]) -> list[str]:
    """What makes a comparison less than fair."""
    notes = []
    if any(0 < len(summary.runs) < len(summary.group.runs) for summary in summaries):
        notes.append("Some seeds have no score. If they failed because training went badly, their group is flattered.")
    for env, rivals in partition((s for s in summaries if s.runs), lambda summary: summary.group.env).items():
        budgets = sorted({(s.unit, int(s.runs[0].config["total_steps"])) for s in rivals})
        if len(budgets) > 1:
            listed = ", ".join(f"{steps:,} {unit}" for unit, steps in budgets)
            notes.append(
                f"Budgets on {env} differ ({listed}): each final value is from the end of its own run, "
                "and the area covers only the steps that all runs share."
            )
        if tasks := {key for s in rivals for key in (*s.group.named_by, *s.differences) if key.startswith(TASK_KEYS)}:
            notes.append(f"The task itself differs between groups on {env} ({', '.join(sorted(tasks))}).")
    return notes
