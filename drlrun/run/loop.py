"""The training loop: iterate the agent, and between iterations log, evaluate, report and save."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drlrun.algos.agent import Agent
from drlrun.config.schema import RunConfig, to_plain
from drlrun.core.errors import DivergedError, require
from drlrun.data.metrics import Metrics, mean
from drlrun.run import checkpoints
from drlrun.run.changes import differences
from drlrun.run.checkpoints import Checkpoint
from drlrun.run.driver import driver
from drlrun.run.evaluations import Evaluations
from drlrun.run.generators import global_state, restore_globals
from drlrun.run.metrics import SECONDS, Averages, MetricsLog
from drlrun.run.results import update_result
from drlrun.run.signals import HeldSignals
from drlrun.run.state import AgentState
from drlrun.tape import History

ROWS = 200  # of metrics in a run
EVALUATIONS = 10  # unless `eval.every` says otherwise
REPORT_SECONDS = 0.1
SAVE_SECONDS = 30  # unless `checkpoint.every` says otherwise
SAVE_SHARE = 0.03  # of the run's time: slow saves are spaced further apart


@dataclass(frozen=True)
class Progress:
    steps: int
    total_steps: int
    unit: str
    steps_per_second: float
    train_return: float | None  # the mean of the latest episodes
    eval_return: float | None
    eval_step: int | None


Reporter = Callable[[Progress], bool | None]  # True interrupts the run
Callback = Callable[[dict[str, float]], bool | None]  # sees each row of metrics; True finishes the run


class Period:
    """Comes due when the step count passes a multiple of `length`, whatever the clock says. Length 0 never does."""

    def __init__(self, length: int, steps: int) -> None:
        self.length = length
        self.next = self._after(steps)

    def due(self, steps: int) -> bool:
        was_due, self.next = steps >= self.next, self._after(steps)
        return was_due

    def _after(self, steps: int) -> float:
        return (steps // self.length + 1) * self.length if self.length else math.inf


class Loop:
    def __init__(
        self,
        config: RunConfig,
        folder: Path,
        agent: Agent,
        start: Checkpoint | None,
        history: History,
        callbacks: Sequence[Callback],
    ) -> None:
        self.config, self.folder, self.agent, self.history, self.callbacks = config, folder, agent, history, callbacks
        self.state, saved = AgentState(agent), start.header if start else {}
        history.restore(saved.get("tapes", {}))
        if start:
            self._restore(start)
        self.seconds: float = saved.get("seconds", 0.0)
        self.averages = Averages(saved.get("sums", {}), saved.get("recent_returns", []))
        self.evaluations = Evaluations(config, folder, agent, saved.get("scores", {}))
        self.log = MetricsLog(folder, to_plain(config), saved.get("rows", []))  # last: it is the first to write
        limit = config.stop.reached(self.evaluations.scores["latest"], self.seconds)
        self.stopped = limit if saved.get("stopped") else None  # a stop holds for as long as its limit does
        self.iterate = driver(agent)
        self.last_metrics: Metrics = {}
        self.last_row = (agent.steps, self.seconds)
        self.save_at = time.perf_counter() + SAVE_SECONDS

        total, every = config.total_steps, config.eval.every
        self.log_period = Period(math.ceil(total / ROWS), agent.steps)
        self.eval_period = Period(math.ceil(total / EVALUATIONS) if every is None else every, agent.steps)
        self.save_period = Period(config.checkpoint.every or 0, agent.steps)

    @property
    def finished(self) -> bool:
        return self.agent.steps >= self.config.total_steps or self.agent.done or self.stopped is not None

    def run(self, report: Reporter | None, signals: HeldSignals) -> None:
        """Train to the end, or until a signal or the reporter says to stop. Either way the run is saved."""
        self.began = time.perf_counter() - self.seconds
        stop = False
        while not (self.finished or stop):
            self._iterate()
            self.seconds = time.perf_counter() - self.began
            self._record()
            stop = bool(report and report(self._progress())) or signals.stop is not None
            by_clock = self.config.checkpoint.every is None and time.perf_counter() >= self.save_at
            if self.save_period.due(self.agent.steps) or by_clock or stop or self.finished:
                self.save()
        if self.finished and self.agent.main_optimizer and not self.agent.updates:
            logging.getLogger("drlrun").warning("The run made no update, so this is an untrained policy's return.")

    def save(self) -> None:
        began = time.perf_counter()
        self._check_weights()
        header = self.averages.state() | {
            "step": self.agent.steps,
            "config": to_plain(self.config),
            "seconds": self.seconds,
            "scores": self.evaluations.scores,
            "stopped": self.stopped,
            "rows": self.log.rows,
            "generators": global_state(),
            "tapes": self.history.state(),
        }
        own = self.state.checkpoint()
        checkpoints.save(self.folder, self.agent.steps, Checkpoint(header | own.header, own.arrays))
        update_result(self.folder, **self.counts())
        ended = time.perf_counter()
        self.save_at = ended + max(SAVE_SECONDS, (ended - began) / SAVE_SHARE)

    def counts(self) -> dict[str, float]:
        return {"steps": self.agent.steps, "updates": self.agent.updates, "train_seconds": self.seconds}

    def close(self) -> None:
        with contextlib.closing(self.log):
            self.evaluations.close()

    def _restore(self, start: Checkpoint) -> None:
        try:
            self.state.restore(start)
        except Exception:
            edits = ", ".join(differences(start.header["config"], to_plain(self.config)))
            require(not edits, f"The checkpoint in {self.folder} does not fit config.yaml. Undo the edit of {edits}.")
            raise
        restore_globals(start.header["generators"])

    def _iterate(self) -> None:
        """Iterate until something is due. An iteration can take as little as 60 µs, so little is done beside it."""
        agent, add, clock = self.agent, self.averages.add, time.perf_counter
        due = min(self.log_period.next, self.eval_period.next, self.save_period.next, self.config.total_steps)
        report_at = clock() + REPORT_SECONDS
        while True:
            try:
                metrics = self.iterate(int(due)) or {}
            except Exception:
                self._check_weights()  # diverged weights break envs and distributions, and are the real cause
                raise
            self.last_metrics = metrics or self.last_metrics
            for tag, numbers in metrics.items():
                if math.isfinite(value := mean(numbers)):
                    add(tag, value)
                elif tag.startswith("loss/"):
                    raise self._divergence(f"{tag} is {value}")
            if agent.steps >= due or agent.done or clock() >= report_at:
                return

    def _record(self) -> None:
        steps = self.agent.steps
        for episode in self.agent.experience.tally.take_episodes():
            self.averages.add_episode(episode)
        for tag, values in self.agent.experience.tally.info.take().items():
            for value in values:
                self.averages.add(tag, value)
        self.stopped = self.config.stop.reached(None, self.seconds)
        scores = self._evaluate() if self.eval_period.due(steps) or self.finished else {}
        means = self._take_means() if self.log_period.due(steps) or self.finished else {}
        if means or scores:
            row = {"step": steps} | means | scores | {SECONDS: self.seconds}
            if any(callback(dict(row)) for callback in self.callbacks) and not self.finished:
                self.stopped = "callback"
                means, scores = means or self._take_means(), self._evaluate()
            self.log.add(steps, means | scores | {SECONDS: self.seconds})
            self.log.flush()
        if self.finished and self.stopped in (None, "stop.minutes"):
            self.evaluations.advise(self.log.rows)

    def _take_means(self) -> dict[str, float]:
        means = self.averages.take() | {"time/steps_per_second": self._speed(*self.last_row)}
        self.last_row = (self.agent.steps, self.seconds)
        return means

    def _evaluate(self) -> dict[str, float]:
        self._check_weights()
        reached, final = self.config.stop.reached, self.finished
        scores = self.evaluations.run(final)
        if not final and reached(scores["eval/return"], self.seconds):  # the final evaluation must bear it out
            scores = self.evaluations.run(final=True)
        self.stopped = reached(scores["eval/return"], self.seconds) or self.stopped
        return scores

    def _speed(self, steps: int, seconds: float) -> float:
        return (self.agent.steps - steps) / (self.seconds - seconds)

    def _progress(self) -> Progress:
        scores = self.evaluations.scores
        return Progress(
            steps=self.agent.steps,
            total_steps=self.config.total_steps,
            unit=self.agent.unit,
            steps_per_second=self._speed(0, 0),
            train_return=self.averages.recent_return(),
            eval_return=scores["latest"],
            eval_step=scores["step"],
        )

    def _check_weights(self) -> None:
        for name, weights in self.agent.named_parameters():
            if not weights.isfinite().all():
                losses = [f"{tag} {mean(x):.3g}" for tag, x in self.last_metrics.items() if tag.startswith("loss/")]
                raise self._divergence(f"{name} is not finite (last losses: {', '.join(losses) or 'none yet'})")

    def _divergence(self, symptom: str) -> DivergedError:
        return DivergedError(f"Training diverged at step {self.agent.steps}: {symptom}. Try a lower algo.lr.")
