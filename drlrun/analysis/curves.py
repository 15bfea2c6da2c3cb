"""What is read off learning curves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drlrun.analysis.runs import Curve
from drlrun.analysis.stats import margin

MAX_POINTS = 200  # of a mean curve


class Band(NamedTuple):
    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_height(curve: Curve, start: float, end: float) -> float:
    """The area under the curve from start to end, divided by that span, so that it has the metric's units."""
    steps = np.concatenate([[start], curve.steps[(start < curve.steps) & (curve.steps < end)], [end]])
    return float(np.trapezoid(np.interp(steps, *curve), steps) / (end - start))


def first_reaching(curve: Curve, threshold: float) -> float:
    """The first step at or above the threshold, or infinity."""
    return float(min(curve.steps[curve.values >= threshold], default=math.inf))


def held(curve: Curve, end: float) -> Curve:
    """The curve, level from its last point to the end. A single point gets a second, so that it has an area."""
    end = max(end, curve.steps[0] + 1)
    if end <= curve.steps[-1]:
        return curve
    return Curve(np.append(curve.steps, end), np.append(curve.values, curve.values[-1]))


def shared_span(curves: Sequence[Curve]) -> tuple[float, float]:
    """The first and the last step that every curve covers."""
    return max(curve.steps[0] for curve in curves), min(curve.steps[-1] for curve in curves)


def mean_band(curves: Sequence[Curve], kind: str = "ci") -> Band:
    """The mean over seeds with a pointwise band of one of `look.BANDS`. Each seed is interpolated."""
    start, end = shared_span(curves)
    steps = common_steps(curves, min(start, end), end)
    values = np.array([np.interp(steps, *curve) for curve in curves])
    values[~np.isfinite(values)] = math.nan  # a gap in the plot
    mean = values.mean(axis=0)
    if kind == "none" or len(curves) == 1:
        return Band(steps, mean, mean, mean)
    if kind in ("iqr", "range"):
        return Band(steps, mean, *np.quantile(values, (0.25, 0.75) if kind == "iqr" else (0, 1), axis=0))
    deviation = values.std(axis=0, ddof=1)
    half_width = {"ci": margin(values), "sem": deviation / math.sqrt(len(curves)), "std": deviation}[kind]
    return Band(steps, mean, mean - half_width, mean + half_width)


def common_steps(curves: Sequence[Curve], start: float, end: float) -> np.ndarray:
    """Where to take the curves' mean: at the steps of the densest, or evenly if those are too many."""
    densest = max((curve.steps for curve in curves), key=len)
    steps = np.unique([start, *densest[(start < densest) & (densest < end)], end])
    return steps if len(steps) <= MAX_POINTS else np.linspace(start, end, MAX_POINTS).round()
