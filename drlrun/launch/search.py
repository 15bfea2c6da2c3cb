"""Hyperparameter search: Optuna proposes and prunes, and the pool runs.

Trials run side by side, and a trial's seeds one after another, so that pruning spares the rest of them.
"""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from drlrun.analysis.comparison import RETURN
from drlrun.analysis.curves import mean_height
from drlrun.analysis.runs import load_results
from drlrun.config.files import ConfigFiles
from drlrun.config.schema import RunConfig
from drlrun.config.typed import convert
from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.core.seeds import child_seed
from drlrun.launch.pool import Event, Pool
from drlrun.launch.space import Space, compose
from drlrun.run import Progress, create

TENTHS = 10  # a run is judged for pruning at each tenth of its length
ENDED = (TrialState.COMPLETE, TrialState.PRUNED)


def prepare(config: RunConfig, seed: int, parent: Path) -> Path:
    """The folder of one seed's run, which is already there if the search is being resumed."""
    folder = parent / f"seed={seed}"
    if not layout.is_run(folder):
        create(dataclasses.replace(config, seed=seed), folder)
    return folder


def first_number(trial: optuna.Trial | FrozenTrial) -> int:
    """What names its folder. Optuna numbers a trial anew when it is asked again after an interruption."""
    return convert(int, trial.user_attrs.get("first_number", trial.number), "A stored trial's number")


@dataclass
class _Trial:
    handle: optuna.Trial
    config: RunConfig
    scores: list[float] = field(default_factory=list)  # of the seeds that have finished
    judged: set[int] = field(default_factory=set)
    pruned: bool = False


class Search:
    def __init__(self, space: Space, files: ConfigFiles, root: Path, seed: int) -> None:
        self.space, self.files, self.root = space, files, root
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        median = optuna.pruners.MedianPruner(n_startup_trials=5, n_warmup_steps=TENTHS // 2)
        self.study = optuna.create_study(
            study_name="drlrun",
            direction="maximize",
            storage=JournalStorage(JournalFileBackend(str(root / layout.STUDY))),
            pruner=median if space.settings.prune else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
        stream = child_seed(seed, "search", len(self.study.trials))  # or a resumed search would repeat its first draws
        self.study.sampler = optuna.samplers.TPESampler(seed=stream % 2**32)
        for trial in self.study.get_trials(states=[TrialState.RUNNING]):  # cut short: ask again, in the same folders
            self.study.enqueue_trial(trial.params, {"first_number": first_number(trial)})
            self.study.tell(trial.number, state=TrialState.FAIL)
        self.unasked = max(0, space.settings.trials - len(self.ended()))
        self.running: dict[Path, _Trial] = {}

    def ended(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=ENDED)

    def best(self) -> FrozenTrial | None:
        return self.study.best_trial if any(trial.state is TrialState.COMPLETE for trial in self.ended()) else None

    def run(self, pool: Pool) -> Iterator[Event | FrozenTrial]:
        """Yields the pool's events, and each trial as it ends."""
        yield from self._fill(pool)
        for folder, event in pool.events():
            yield folder, event
            if isinstance(event, Progress):
                self._judge(folder, event, pool)
            elif isinstance(event, dict) and not pool.signals.stop:
                yield from self._advance(folder, event, pool)
                yield from self._fill(pool)

    def _fill(self, pool: Pool) -> Iterator[FrozenTrial]:
        while self.unasked and len(self.running) < pool.workers and not pool.signals.stop:
            self.unasked -= 1
            handle = self.study.ask(self.space.axes)
            try:
                config = compose(self.space, handle.params, self.files).jobs[0].config
            except UsageError as error:
                yield self._fail(handle, str(error))
            else:
                self._start_seed(_Trial(handle, config), pool)

    def _start_seed(self, trial: _Trial, pool: Pool) -> None:
        parent = self.root / "trials" / f"trial={first_number(trial.handle)}"
        folder = prepare(trial.config, trial.config.seed + len(trial.scores), parent)
        self.running[folder] = trial
        pool.waiting.append(folder)

    def _judge(self, folder: Path, progress: Progress, pool: Pool) -> None:
        trial = self.running[folder]
        tenth = TENTHS * (progress.eval_step or 0) // progress.total_steps
        if 0 < tenth < TENTHS and self._lags(trial, tenth, folder, progress.eval_step or 0):
            pool.stop(folder)

    def _advance(self, folder: Path, result: dict[str, Any], pool: Pool) -> Iterator[FrozenTrial]:
        trial = self.running.pop(folder)
        if not trial.pruned and result.get("status") != "finished":
            yield self._fail(trial.handle, result.get("error") or "Its run was stopped.")
            return
        if not trial.pruned:
            self._lags(trial, TENTHS, folder, math.inf)
            trial.scores.append(self._score(folder, math.inf))
        if len(trial.scores) == self.space.settings.seeds:
            yield self.study.tell(trial.handle, float(np.mean(trial.scores)))
        elif trial.pruned:
            yield self.study.tell(trial.handle, state=TrialState.PRUNED)
        else:
            self._start_seed(trial, pool)

    def _lags(self, trial: _Trial, tenth: int, folder: Path, step: float) -> bool:
        """Report the mean over the finished seeds and this one so far, and ask whether to give the trial up."""
        stage = TENTHS * len(trial.scores) + tenth
        if stage not in trial.judged and not trial.pruned:
            trial.judged.add(stage)
            trial.handle.report(float(np.mean([*trial.scores, self._score(folder, step)])), stage)
            trial.pruned = trial.handle.should_prune()
        return trial.pruned

    def _score(self, folder: Path, until: float) -> float:
        curve = load_results(folder, [RETURN])[0].curve(RETURN)
        start, end = curve.steps[0], min(until, curve.steps[-1])
        if self.space.settings.stat == "auc" and start < end:
            return mean_height(curve, start, end)
        return float(np.interp(end, *curve))

    def _fail(self, handle: optuna.Trial, error: str) -> FrozenTrial:
        """Told as pruned: the sampler learns to avoid those, whereas it ignores failed ones."""
        handle.set_user_attr("error", error)
        return self.study.tell(handle, state=TrialState.PRUNED)
