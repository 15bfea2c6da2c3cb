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


def shared_span(curves: Sequence[Curve]) -> tuple[float, float]:
    """The first and the last step that every curve covers."""
    return max(curve.steps[0] for curve in curves), min(curve.steps[-1] for curve in curves)


def mean_band(curves: Sequence[Curve]) -> Band:
    """The mean over seeds with its pointwise t interval. Seeds may log at different steps, so they are interpolated."""
    start, end = shared_span(curves)
    densest = max((curve.steps for curve in curves), key=len)
    steps = np.unique([min(start, end), *densest[(start < densest) & (densest < end)], end])
    if len(steps) > MAX_POINTS:
        steps = np.linspace(start, end, MAX_POINTS).round()
    values = np.array([np.interp(steps, *curve) for curve in curves])
    values[~np.isfinite(values)] = math.nan  # a gap in the plot
    mean, half_width = values.mean(axis=0), margin(values) if len(curves) > 1 else 0
    return Band(steps, mean, mean - half_width, mean + half_width)
