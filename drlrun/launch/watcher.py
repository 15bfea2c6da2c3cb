"""What a sweep or a search tells of itself as it goes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drlrun.analysis.comparison import Comparison
from drlrun.analysis.painter import Painter
from drlrun.launch.pool import Event


@dataclass(frozen=True)
class TrialEnd:
    number: int
    params: dict[str, Any]
    score: float | None  # None if it was pruned or failed
    error: str | None
    best: bool  # of the trials so far


class Watcher:
    """Launching prints nothing. A display overrides these methods, which are called in this order."""

    painter: Painter | None = None  # one that was started early has the figure ready sooner

    def trials_begin(self, root: Path, trials: int, seeds: int, workers: int) -> None:
        pass

    def trial_ends(self, trial: TrialEnd) -> None:
        pass

    def winner_found(self, trial: TrialEnd, fresh_seeds: int) -> None:
        pass

    def jobs_begin(self, root: Path, folders: list[Path], workers: int | None) -> None:
        """`workers` is None on a cluster, whose jobs report nothing."""

    def job_reports(self, event: Event) -> None:
        """Also called for the runs of trials."""

    def compared(self, comparison: Comparison) -> None:
        pass

    def report_written(self, root: Path) -> None:
        pass
