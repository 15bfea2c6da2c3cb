"""What TensorBoard shows of a sweep, worked out from its runs' logs as they grow.

TensorBoard gives each of its "runs" a colour and each tag a chart. So a method is one run, and the env goes in the tag.
"""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from drlrun.analysis.comparison import compare
from drlrun.analysis.curves import common_steps
from drlrun.analysis.divergence import counted_curves, worst_value
from drlrun.analysis.groups import Group, group_runs, other_differences
from drlrun.analysis.identity import CHOICES, partition
from drlrun.analysis.runs import EMPTY, RETURN, TRAINING_RETURN, Curve, Run
from drlrun.analysis.summary import Stat
from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.core.records import config_text

# Sections are sorted by name, and the first two start open. Long names would crowd the env out of a chart's title.
SCORE, TRAINING, SEEDS, MORE, MORE_SEEDS = "1 Mean", "2 Training", "3 Seeds", "4 More", "5 More by seed"
EPISODES = "6 Episodes"
VERDICT_RUN = "⇒ verdict"
SAME_COLOUR = r"^(?:↳ )?(.*?)(?: \| seed .*)?$"
MAX_RUNS = 500  # of more, TensorBoard shows none until they are ticked
SECONDS = "time/train_seconds"

Points = tuple[np.ndarray, np.ndarray, np.ndarray]  # steps, values, and seconds of training


@dataclass
class Overview:
    """By TensorBoard's run and then its tag. Most charts are never opened, so each is a function to call."""

    scalars: dict[str, dict[str, Callable[[], Points]]] = field(default_factory=lambda: defaultdict(dict))
    texts: dict[str, dict[str, Callable[[], str]]] = field(default_factory=lambda: defaultdict(dict))
    animations: dict[str, dict[str, Path]] = field(default_factory=lambda: defaultdict(dict))  # their runs' folders
    settings: dict[str, dict[str, str]] = field(default_factory=dict)  # each method's values of the swept keys
    scores: dict[str, str] = field(default_factory=dict)  # the tag of each env's score, and its title


def overview(runs: list[Run], metric: str, stat: Stat) -> Overview:
    view, groups = Overview(), group_runs(run for run in runs if run.config)
    leading = {TRAINING_RETURN: TRAINING, metric: SCORE}
    few = len({name for group in groups for name in _seeds(group)}) + len(groups) < MAX_RUNS
    for env, rivals in partition(groups, lambda group: group.env).items():
        worst = cache(partial(worst_value, [run for group in rivals for run in group.runs]))
        view.scores[f"{SCORE}/{env}/{metric}"] = f"{metric} on {env}"
        for group in rivals:
            view.texts[group.name][f"config/{env}"] = partial(_config, group.runs[0])
            # The leading charts are there from the start, so that theirs are the sections that open.
            for tag in {*leading, *(tag for run in group.runs for tag in run.curves)}:
                mean = partial(_mean, group.runs, tag, worst if tag in (*leading, RETURN) else None)
                view.scalars[group.name][f"{leading.get(tag, MORE)}/{env}/{tag}"] = mean
            for name, run in _seeds(group).items() if few else ():
                charts = {tag: f"{SEEDS if tag in leading else MORE_SEEDS}/{env}/{tag}" for tag in run.curves}
                view.scalars[name] |= {chart: partial(_points, [run], run.curves[tag]) for tag, chart in charts.items()}
                if (run.folder / layout.ANIMATIONS).is_dir():
                    view.animations[name][f"{EPISODES}/{env}"] = run.folder
    keys = _swept_keys(groups)
    view.settings = {group.name: {key.removesuffix(".name"): group.shown(key) for key in keys} for group in groups}
    view.texts[VERDICT_RUN]["Verdict"] = partial(_verdict, runs, metric, stat)
    return view


def _seeds(group: Group) -> dict[str, Run]:
    """By names that sort after the methods' own. A seed that is run again is in no mean, but can be watched."""
    seeds = {str(run.seed): run for run in group.runs} | {f"{r.seed}, {r.folder.name}": r for r in group.repeats}
    return {f"↳ {group.name} | seed {seed}": run for seed, run in seeds.items()}


def _mean(runs: list[Run], tag: str, worst: Callable[[str], float | None] | None) -> Points:
    """At each step, over the seeds that have got that far. Finished ones may end a few steps apart, and all stay in."""
    curves = counted_curves(runs, tag, worst(tag) if worst and any(run.diverged for run in runs) else None)
    if not curves:
        return _points(runs, EMPTY)
    sound = [curve for run, curve in curves.items() if not run.diverged] or list(curves.values())
    start, end = min(curve.steps[0] for curve in sound), max(curve.steps[-1] for curve in curves.values())
    steps = common_steps(list(curves.values()), start, end)
    values = [np.interp(steps, *curve, right=None if run.finished else math.nan) for run, curve in curves.items()]
    return _points(runs, Curve(steps, np.nanmean(values, axis=0)))


def _points(runs: list[Run], curve: Curve) -> Points:
    clocks = [np.interp(curve.steps, *clock) for run in runs if len((clock := run.logged(SECONDS)).steps)]
    return *curve, np.mean(clocks or [curve.steps * 0], axis=0)


def _swept_keys(groups: list[Group]) -> list[str]:
    """Those in the labels, and any other that differs with the same algorithm and preset, as in a search's trials."""
    keys = [key for group in groups for key in group.named_by]
    for kin in partition(groups, lambda group: tuple(map(group.shown, CHOICES))).values():
        keys += [key for hidden in other_differences(kin).values() for key in hidden]
    return list(dict.fromkeys(keys)) or ["algo.name"]


def _config(run: Run) -> str:
    return _verbatim(config_text({"folder": str(run.folder)} | run.config))


def _verdict(runs: list[Run], metric: str, stat: Stat) -> str:
    try:
        return _verbatim(str(compare(runs, metric, stat)))
    except UsageError as error:
        return _verbatim(str(error))


def _verbatim(text: str) -> str:
    return textwrap.indent(text, "    ")  # indented, it is not Markdown
