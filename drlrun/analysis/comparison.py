"""From runs to a verdict: a score for each seed, a summary for each group, and a test for each pair."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from drlrun.analysis.across_envs import AcrossEnvs, across_envs
from drlrun.analysis.divergence import counted_curves, worst_value
from drlrun.analysis.groups import Group, group_runs
from drlrun.analysis.identity import CODE, partition
from drlrun.analysis.pairs import Pair, judge_pairs
from drlrun.analysis.runs import RETURN, Curve, PathLike, Run, Runs, dataframe
from drlrun.analysis.summary import Stat, Summary, summarise
from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

STOPS = {
    "stop.score": "ended at stop.score, and each is held at its last value from there on. The rule chose those final "
    "scores, so judge by the area.",
    "stop.minutes": "ended at stop.minutes, after as many steps as the machine allowed.",
    "callback": "ended when a callback said so.",
}
TASK_KEYS = ("env.kwargs.", "env.wrappers", "env.max_episode_steps", "env.finite_horizon", "eval.env_kwargs.")


@dataclass(repr=False)
class Comparison:
    """The modules that show it import this one, so its methods import them late."""

    metric: str
    stat: Stat
    runs: Runs
    summaries: list[Summary]
    pairs: list[Pair]
    across_envs: AcrossEnvs | None
    left_out: list[tuple[Run, str]]  # each with the reason
    notes: list[str]
    labels: Mapping[str, str]

    @property
    def by_env(self) -> dict[str, list[Summary]]:
        return partition(self.summaries, lambda summary: summary.group.env)

    @property
    def scored(self) -> list[Summary]:
        return [summary for summary in self.summaries if summary.runs]

    @cached_property
    def names(self) -> dict[str, str]:
        """Each method's name, in reading order."""
        return {summary.group.method: summary.name for summary in self.summaries}

    def shown(self, text: str) -> str:
        """The user's label for an env, the metric or the unit of steps."""
        return self.labels.get(text, text)

    def figure(self, **look: Any) -> "Figure":
        from drlrun.analysis.figure import draw

        return draw(self, **look)

    def save(self, folder: PathLike, **look: Any) -> None:
        """Write the files that `drlrun compare` writes."""
        from drlrun.analysis.look import Look
        from drlrun.analysis.report import write_report

        write_report(self, Path(folder), look=Look(**look))

    def to_dataframe(self) -> "DataFrame":
        """A row for each group, as in groups.csv."""
        from drlrun.analysis.tables import group_rows

        return dataframe(group_rows(self))

    def __repr__(self) -> str:
        from drlrun.analysis.markup import page_as_text
        from drlrun.analysis.page import page

        return page_as_text(page(self))

    def _repr_html_(self) -> str:
        from drlrun.analysis.figure import pictures
        from drlrun.analysis.markup import page_as_html
        from drlrun.analysis.page import page

        return page_as_html(page(self), pictures(self))


def compare(
    runs: Sequence[Run],
    metric: str = RETURN,
    stat: Stat = "final",
    labels: Mapping[str, str] | None = None,
    references: Mapping[str, Sequence[float]] | None = None,
) -> Comparison:
    """`labels` renames groups, envs, the metric and the unit. `references` has each env's scores for 0 and 1."""
    require(stat in get_args(Stat), f"stat must be final or auc, not {stat!r}.")
    _require_logged(metric, [run for run in runs if run.finished and not run.diverged])
    groups, labels = group_runs(run for run in runs if run.config), dict(labels or {})
    reasons = {run: reason for run in runs if (reason := _why_unscored(run, metric, stat))}
    for group in groups:
        reasons |= {run: f"repeats seed {run.seed}, which counts once" for run in group.repeats if run not in reasons}

    curves: dict[Group, dict[Run, Curve]] = {}
    for rivals in partition(groups, lambda group: group.env).values():
        everyone = [run for group in rivals for run in group.runs]
        worst = worst_value(everyone, metric) if any(run.diverged for run in everyone) else None
        if worst is None:
            reasons |= {run: f"diverged before any run logged {metric}" for run in everyone if run.diverged}
        end = max((run.result.get("steps") or 0 for run in everyone if run.finished), default=0)
        for group in rivals:
            curves[group] = counted_curves([run for run in group.runs if run not in reasons], metric, worst, end)

    summaries = summarise(curves, stat, labels)
    scored = [summary for summary in summaries if summary.runs]
    by_method = partition(scored, lambda summary: summary.group.method)
    scores = {method: {s.group.env: s.scores for s in same} for method, same in by_method.items()}
    _require_known(labels, summaries, metric)
    pairs, across = judge_pairs(scored, metric, stat), across_envs(scores, references)
    notes = _notes(summaries)
    return Comparison(metric, stat, Runs(runs), summaries, pairs, across, list(reasons.items()), notes, labels)


def _require_logged(metric: str, finished: list[Run]) -> None:
    if finished and not any(len(run.logged(metric).steps) for run in finished):
        raise UsageError(f"No finished run logged {metric!r}. {suggestion(metric, finished[0].tags)}")


def _require_known(labels: Iterable[str], summaries: list[Summary], metric: str) -> None:
    known = {metric} | {text for s in summaries for text in (s.group.name, s.group.method, s.group.env, s.unit)}
    for text in labels:
        require(text in known, f"There is no group, env or axis called {text!r} to label. {suggestion(text, known)}")


def _why_unscored(run: Run, metric: str, stat: Stat) -> str | None:
    if run.diverged:
        return None
    if not run.finished:
        error = str(run.result.get("error") or "").strip()
        return f"{run.status}: {error.splitlines()[-1]}" if error else run.status
    values = run.logged(metric).values
    if len(values) == 0:
        return f"logged no {metric}"
    if not np.isfinite(values[-1] if stat == "final" else values).all():
        return f"{metric} is not finite"
    no_area = stat == "auc" and len(values) == 1 and not run.reached_stop_score
    return f"logged {metric} once, which gives no area" if no_area else None


def _notes(summaries: list[Summary]) -> list[str]:
    """What makes a comparison less than fair."""
    notes = []
    if any(0 < len(summary.runs) < len(summary.group.runs) for summary in summaries):
        notes.append(
            "Some seeds have no score, and are left out. If the method made them fail, its group is flattered."
        )
    for env, rivals in partition((s for s in summaries if s.runs), lambda summary: summary.group.env).items():
        budgets = sorted({(s.unit, int(s.runs[0].config["total_steps"])) for s in rivals})
        if len(budgets) > 1:
            listed = ", ".join(f"{steps:,} {unit}" for unit, steps in budgets)
            notes.append(
                f"Budgets on {env} differ ({listed}): each final value is from the end of its own run, "
                "and the area covers only the steps that all runs share."
            )
        stops = [run.result.get("stopped") for s in rivals for run in s.runs]
        notes += [f"On {env}, {counted(stops.count(key), 'run')} {text}" for key, text in STOPS.items() if key in stops]
        if advised := [(s.group.name, run) for s in rivals for run in s.runs if run.result.get("advice")]:
            name, run = advised[0]
            notes.append(
                f"On {env}, {counted(len(advised), 'run')} ended with advice in result.json. "
                f"For {name}, seed {run.seed}: {run.result['advice'][0]}"
            )
        differing = sorted({key for s in rivals for key in (*s.group.named_by, *s.differences)})
        if tasks := [key for key in differing if key.startswith(TASK_KEYS)]:
            notes.append(f"The task itself differs between groups on {env} ({', '.join(tasks)}).")
        if edited := [key.removeprefix(CODE) for key in differing if key.startswith(CODE)]:
            notes.append(f"The code of {', '.join(edited)} differs between groups on {env}.")
    return notes
