"""Scoring many runs again, all on the same episodes, so that luck in the starts favours none of them."""

import dataclasses
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

from drlrun.analysis.runs import RETURN, TRAINING_RETURN, Curve, Run
from drlrun.core.errors import RunError, UsageError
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
        result = run.result | {"solved_return": None}  # one evaluation cannot say when it was solved
        if run.finished and not run.diverged:
            try:
                playback = Playback(run.folder, best, changes, shifted=True)
                returns = playback.evaluate(episodes, seed, stochastic or playback.config.eval.stochastic).returns
            except (UsageError, RunError) as error:
                result |= {"status": "failed", "error": " ".join(str(error).split())}
            else:
                result["eval_return"] = statistics.fmean(returns)
                curves[RETURN] = Curve(np.array([result["steps"]], float), np.array([result["eval_return"]]))
        yield dataclasses.replace(run, result=result, curves=curves, only=())
