"""Hyperparameter search: Optuna proposes and prunes, and the pool runs.

Trials run side by side, and a trial's seeds one after another, so that pruning spares the rest of them.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalStorage
from optuna.trial import FrozenTrial, TrialState

from drlrun.analysis.comparison import RETURN
from drlrun.analysis.curves import held, mean_height
from drlrun.analysis.runs import load_run
from drlrun.config.files import ConfigFiles
from drlrun.config.schema import RunConfig
from drlrun.config.typed import convert
from drlrun.core import layout
from drlrun.core.errors import RunError, UsageError
from drlrun.core.records import diverged
from drlrun.core.seeds import child_seed
from drlrun.launch.journal import Journal
from drlrun.launch.pool import Ended, Event, Pool
from drlrun.launch.space import Space, compose
from drlrun.launch.watcher import TrialEnd
from drlrun.run import Progress, create, load_config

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
            storage=JournalStorage(Journal(root / layout.STUDY)),
            pruner=median if space.settings.prune else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
        stream = child_seed(seed, "search", len(self.study.trials))  # or a resumed search would repeat its first draws
        self.study.sampler = optuna.samplers.TPESampler(seed=stream % 2**32)
        self._ask_again()
        self.unasked = max(0, space.settings.trials - len(self.ended()))
        self.running: dict[Path, _Trial] = {}

    def ended(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=ENDED)

    def best(self) -> TrialEnd | None:
        """Of the trials that finished all their seeds, so never one with a seed that diverged."""
        complete = any(trial.state is TrialState.COMPLETE for trial in self.ended())
        return self._summary(self.study.best_trial) if complete else None

    def run(self, pool: Pool) -> Iterator[Event | TrialEnd]:
        """Yields the pool's events, and each trial as it ends."""
        yield from self._fill(pool)
        for folder, event in pool.events():
            yield folder, event
            if isinstance(event, Progress):
                self._judge(folder, event, pool)
            elif isinstance(event, Ended) and not pool.signals.stop:
                yield from self._advance(folder, event, pool)
                yield from self._fill(pool)

    def _ask_again(self) -> None:
        """Queue the trials that were cut short, to go on in the same folders. This too may be cut short."""
        queued = {first_number(trial) for trial in self.study.get_trials(states=[TrialState.WAITING])}
        for trial in self.study.get_trials(states=[TrialState.RUNNING]):
            if first_number(trial) not in queued:
                params = trial.system_attrs.get("fixed_params", {}) | trial.params
                self.study.enqueue_trial(params, {"first_number": first_number(trial)})
            self.study.tell(trial.number, state=TrialState.FAIL)

    def _fill(self, pool: Pool) -> Iterator[TrialEnd]:
        while self.unasked and len(self.running) < pool.workers and not pool.signals.stop:
            self.unasked -= 1
            handle = self.study.ask(self.space.axes)
            try:
                config = compose(self.space, handle.params, self.files).jobs[0].config
            except UsageError as error:
                yield self._fail(handle, str(error))
            else:
                self._claim_folder(handle, config)
                self._start_seed(_Trial(handle, config), pool)

    def _claim_folder(self, handle: optuna.Trial, config: RunConfig) -> None:
        """A journal that has lost lines gives numbers out again, whose folders hold the runs of other values."""
        taken = {first_number(trial) for trial in self.study.get_trials(deepcopy=False, states=ENDED)}
        taken |= {first_number(trial.handle) for trial in self.running.values()}
        for number in itertools.count(first_number(handle)):
            first = self._folder(number) / f"seed={config.seed}"
            if number not in taken and (not layout.is_run(first) or load_config(first) == config):
                break
        if number != first_number(handle):
            handle.set_user_attr("first_number", number)

    def _folder(self, number: int) -> Path:
        return self.root / layout.TRIALS / f"trial={number}"

    def _start_seed(self, trial: _Trial, pool: Pool) -> None:
        parent = self._folder(first_number(trial.handle))
        folder = prepare(trial.config, trial.config.seed + len(trial.scores), parent)
        self.running[folder] = trial
        pool.waiting.append(folder)

    def _judge(self, folder: Path, progress: Progress, pool: Pool) -> None:
        trial = self.running[folder]
        tenth = TENTHS * (progress.eval_step or 0) // progress.total_steps
        if 0 < tenth < TENTHS and self._lags(trial, tenth, folder, progress.eval_step or 0):
            pool.stop(folder)

    def _advance(self, folder: Path, ended: Ended, pool: Pool) -> Iterator[TrialEnd]:
        trial, result = self.running.pop(folder), ended.result
        if ended.disk_error:  # the trial stays open, for a resume to go on with
            raise RunError(f"{result.get('error')}\nThe search has stopped, and lost no trial. Make room on the disk.")
        if result.get("status") == "finished":  # its log, which gives the score, may yet be damaged
            result = load_run(folder, [RETURN]).result
        if not trial.pruned and (problem := _why_unscored(result)):
            yield self._fail(trial.handle, problem)
            return
        if not trial.pruned:
            self._lags(trial, TENTHS, folder, math.inf)
            trial.scores.append(self._score(folder, math.inf))
        if len(trial.scores) == self.space.settings.seeds:
            yield self._summary(self.study.tell(trial.handle, float(np.mean(trial.scores))))
        elif trial.pruned:
            yield self._summary(self.study.tell(trial.handle, state=TrialState.PRUNED))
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
        run = load_run(folder, [RETURN])
        curve = held(run.curve(RETURN), run.config["total_steps"]) if run.reached_stop_score else run.curve(RETURN)
        start, end = curve.steps[0], min(until, curve.steps[-1])
        if self.space.settings.stat == "auc" and start < end:
            return mean_height(curve, start, end)
        return float(np.interp(end, *curve))

    def _fail(self, handle: optuna.Trial, error: str) -> TrialEnd:
        """Told as pruned: the sampler learns to avoid those, whereas it ignores failed ones."""
        handle.set_user_attr("error", error)
        return self._summary(self.study.tell(handle, state=TrialState.PRUNED))

    def _summary(self, trial: FrozenTrial) -> TrialEnd:
        complete = trial.state is TrialState.COMPLETE  # a pruned trial has a value too: the last that it reported
        best = complete and trial.number == self.study.best_trial.number
        score = trial.value if complete else None
        return TrialEnd(first_number(trial), trial.params, score, trial.user_attrs.get("error"), best)


def _why_unscored(result: dict[str, Any]) -> str | None:
    if result.get("status") != "finished":
        return result.get("error") or "Its run was stopped."
    return "Its final return is not a finite number." if diverged(result) else None
