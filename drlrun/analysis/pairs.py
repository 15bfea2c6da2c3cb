"""Which groups differ by more than chance."""

import itertools
from dataclasses import dataclass

import numpy as np

from drlrun.analysis import stats
from drlrun.analysis.divergence import direction
from drlrun.analysis.identity import partition
from drlrun.analysis.summary import Stat, Summary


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


def judge_pairs(summaries: list[Summary], metric: str, stat: Stat) -> list[Pair]:
    """Only groups on one env are compared, and areas only where the steps count the same thing."""
    leagues = partition(summaries, lambda summary: (summary.group.env, stat == "auc" and summary.unit))
    ranked = (sorted(league, key=lambda summary: -summary.mean) for league in leagues.values())
    pairs = [Pair(a, b) for league in ranked for a, b in itertools.combinations(league, 2)]
    index = {summary: i for i, summary in enumerate(s for s in summaries if len(s.runs) > 1)}
    testable = [pair for pair in pairs if pair.a in index and pair.b in index]
    raw = stats.p_values([summary.scores for summary in index], [(index[p.a], index[p.b]) for p in testable])
    raw = np.maximum(raw, [_p_by_rank(pair, direction(metric)) for pair in testable])
    for pair, p in zip(testable, stats.holm(raw), strict=True):
        pair.p = float(p)
    return pairs


def _p_by_rank(pair: Pair, better: int) -> float:
    """A diverged seed's stand-in score may be too kind, so its group must also win with that seed ranked last."""
    both = [pair.a, pair.b][::better]
    if not both[0].diverged:
        return 0
    last = min((better * summary.scores).min() for summary in both) - 1
    winner, loser = (np.where([run.diverged for run in s.runs], last, better * s.scores) for s in both)
    return stats.improvement_p_value([winner], [loser]) if stats.improvement(winner, loser) > 0.5 else 1
