"""Scoring many runs again, all on the same episodes, so that luck in the starts favours none of them."""

import dataclasses
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

from drlrun.analysis.comparison import Comparison, compare
from drlrun.analysis.runs import RETURN, TRAINING_RETURN, Curve, Run
from drlrun.core.errors import RunError, UsageError, require
from drlrun.core.text import counted, short_id
from drlrun.run.fence import fence_off
from drlrun.tools.playback import Playback

EPISODES = 100
SEED = 1_000_000  # no usual run's own, whose episodes chose its best policy


def rescore(
    runs: list[Run], episodes: int, seed: int, best: bool, stochastic: bool, changes: dict[str, Any]
) -> Iterator[Run]:
    """Each run, with the new score as its only evaluation. One that cannot be played comes back failed."""
    for run in runs:  # all of them first: one's config could name another's files
        fence_off(run.folder)
    for run in runs:
        # The training curve stays, since a seed that diverged is scored by the worst return seen.
        curves = {TRAINING_RETURN: run.logged(TRAINING_RETURN)}
        result = run.result | {"stopped": None, "advice": None}  # those are about its own evaluations
        if run.finished and not run.diverged:
            try:
                playback = Playback(run.folder, best, changes, shifted=True)
                played = playback.evaluate(episodes, seed, stochastic or playback.config.eval.stochastic)
            except (UsageError, RunError) as error:
                result |= {"status": "failed", "error": " ".join(str(error).split())}
            else:
                result |= {"eval_return": statistics.fmean(played.returns), "eval_success": played.success}
                curves[RETURN] = Curve(np.array([result.get("steps") or 0], float), np.array([result["eval_return"]]))
        yield dataclasses.replace(run, result=result, curves=curves, only=(), goal=None)


def compare_rescored(runs: list[Run], episodes: int, changes: dict[str, Any]) -> Comparison:
    """The name of what it judges says how they were played, since that reaches every table and figure."""
    reason = runs[0].result.get("error") or runs[0].status
    require(any(run.finished for run in runs), f"No run could be played. {runs[0].folder}: {reason}")
    changed = ", ".join(f"{key}={short_id(str(value))}" for key, value in changes.items())
    judged = f"return on {counted(episodes, 'shared episode')}" + (f" with {changed}" if changed else "")
    return compare(runs, labels={RETURN: judged})
