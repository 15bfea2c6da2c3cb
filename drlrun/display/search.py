"""A search in the terminal: its trials as they end, the winner, and the winner's test on fresh seeds."""

from pathlib import Path

from rich.text import Text

from drlrun.core import layout
from drlrun.core.text import counted, number, printable
from drlrun.display.bars import Bars
from drlrun.display.sweep import SweepDisplay
from drlrun.display.terminal import shell_path
from drlrun.launch.tuning import Tuned
from drlrun.launch.watcher import TrialEnd
from drlrun.launch.winner import EXPERIMENT


class SearchDisplay(SweepDisplay):
    def trials_begin(self, root: Path, trials: int, seeds: int, workers: int) -> None:
        self.root = root
        plan = f"{counted(trials, 'trial')} of {counted(seeds, 'seed')}, {workers} at a time"
        self.console.print(f"Running {plan}, in {shell_path(root)}")
        self.bars = Bars(root / layout.TRIALS, trials, "trials")

    def trial_ends(self, trial: TrialEnd) -> None:
        assert self.bars
        if trial.score is None:
            status, score = "failed" if trial.error else "pruned", ""
        else:
            status, score = "best" if trial.best else "finished", number(trial.score)
        self.bars.count(status, f"{score:>8}  {_values(trial)}  {trial.error or ''}".rstrip(), always=True)

    def winner_found(self, trial: TrialEnd, fresh_seeds: int) -> None:
        self.close_bars()
        score = f"  {number(trial.score or 0)} on the seeds that chose it, which flatter it"
        values = printable(_values(trial), 600)
        self.console.print(Text.assemble(("\nWinner ", "bold green"), (values, "bold"), (score, "dim")))
        self.console.print(f"Scoring it on {counted(fresh_seeds, 'fresh seed')}")

    def show_winner(self, tuned: Tuned) -> None:
        config_dirs = " ".join(f"--config-dir {shell_path(folder)}" for folder in tuned.config_dirs)
        self.console.print(Text.assemble(("Winner ", "dim"), shell_path(tuned.root / EXPERIMENT)))
        self.console.print(Text.assemble(("Train  ", "dim"), (f"drlrun train {config_dirs} experiment=tuned", "cyan")))


def _values(trial: TrialEnd) -> str:
    values = {key: f"{value:.3g}" if isinstance(value, float) else value for key, value in trial.params.items()}
    return " ".join(f"{key}={value}" for key, value in ({"trial": trial.number} | values).items())
