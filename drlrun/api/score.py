"""What `drlrun.evaluate` returns for one run."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from drlrun.core.text import counted, number
from drlrun.evaluation.episodes import Evaluation


@dataclass(frozen=True, eq=False)
class Score:
    returns: np.ndarray  # of each episode
    lengths: np.ndarray
    success: float | None  # the share of episodes that succeeded, if the env says

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        return cls(np.array(evaluation.returns), np.array(evaluation.lengths), evaluation.success)

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        count = len(self.returns)
        return float(self.returns.std(ddof=1)) / math.sqrt(count) if count > 1 else math.nan

    def __repr__(self) -> str:
        error = f" ± {number(self.standard_error)} (standard error)" if np.ptp(self.returns) else ""
        success = "" if self.success is None else f", {self.success:.0%} of them successes"
        return f"Return {number(self.mean)}{error} over {counted(len(self.returns), 'episode')}{success}"
