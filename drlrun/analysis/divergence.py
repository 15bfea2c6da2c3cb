"""How a seed that diverged counts against its group: from then on, it has the worst value seen on its env."""

import re
from collections.abc import Iterable

import numpy as np

from drlrun.analysis.curves import held
from drlrun.analysis.runs import RETURN, TRAINING_RETURN, Curve, Run


def direction(metric: str) -> int:
    """1 if higher is better, and -1 for a metric whose name says that lower is."""
    return -1 if re.search("loss|error|regret|cost", metric) else 1


def worst_value(runs: Iterable[Run], metric: str) -> float | None:
    """Of any of the runs, at any step. Training episodes count too, as only they show how an untrained policy does."""
    tags = (RETURN, TRAINING_RETURN) if metric == RETURN else (metric,)
    values = direction(metric) * np.concatenate([run.logged(tag).values for run in runs for tag in tags])
    values = values[np.isfinite(values)]
    return direction(metric) * float(values.min()) if len(values) else None


def fallen_curve(run: Run, metric: str, worst: float, end: float) -> Curve:
    """A diverged run's curve as far as it went, and then the worst value up to the end."""
    steps, values = run.logged(metric)
    kept = np.isfinite(values) & (steps < end)
    steps, values = steps[kept], values[kept]
    fall = min(max(steps[-1] + 1, run.result.get("steps") or 0), end) if len(steps) else 0
    after = np.unique([fall, end])
    return Curve(np.concatenate([steps, after]), np.concatenate([values, np.full(len(after), worst)]))


def counted_curves(runs: list[Run], metric: str, worst: float | None, end: float = 0) -> dict[Run, Curve]:
    """The curves of a group's runs, with the fall of those that diverged. Runs with no curve are left out.

    One that reached its stop.score is held level up to `end`: stopping sooner must not cut the others' curves.
    """
    curves = {run: curve for run in runs if len((curve := run.logged(metric)).steps)}
    curves |= {run: held(curve, end) for run, curve in curves.items() if run.reached_stop_score}
    ends = [curve.steps[-1] for run, curve in curves.items() if run.finished and not run.diverged]
    for run in runs:
        if run.diverged and worst is not None:
            curves[run] = fallen_curve(run, metric, worst, max(ends, default=run.config["total_steps"]))
    return {run: curves[run] for run in runs if run in curves}
