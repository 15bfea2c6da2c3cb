"""The variance and bias of a gradient estimator, from independent draws of it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from drlrun.analysis.stats import LEVEL, Interval, margin


@dataclass(frozen=True)
class Measured:
    name: str
    variance: float  # E‖ĝ − E ĝ‖², the sum over parameters
    variance_ci: Interval | None  # None where no spread was observed
    bias: float | None  # ‖mean ĝ − ∇J‖, where ∇J is known
    bias_ci: Interval | None


class Spread:
    """Welford's running moments, so that memory does not grow with the number of draws."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = np.zeros(())
        self.terms: list[float] = []  # each unbiased for the variance; their mean is the sample variance

    def add(self, draw: np.ndarray) -> None:
        self.count += 1
        gap = draw.astype(np.float64) - self.mean
        self.mean = self.mean + gap / self.count
        if self.count > 1:
            self.terms.append(float(gap @ gap) * (self.count - 1) / self.count)

    def summary(self, name: str, exact: np.ndarray | None) -> Measured:
        variance = float(np.mean(self.terms))
        bias = None if exact is None else float(np.linalg.norm(self.mean - exact))
        if variance == 0:
            return Measured(name, variance, None, bias, None)
        # The terms are skewed, so the t interval is taken for the variance's logarithm.
        factor = math.exp(margin(np.array(self.terms)) / variance)
        # Noise moves the mean furthest when it all lies along one direction, so this radius holds for any covariance.
        radius = float(special.stdtrit(self.count - 1, (1 + LEVEL) / 2)) * math.sqrt(variance / self.count)
        bias_ci = None if bias is None else (max(0.0, bias - radius), bias + radius)
        return Measured(name, variance, (variance / factor, variance * factor), bias, bias_ci)
