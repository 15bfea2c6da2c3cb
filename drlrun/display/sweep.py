"""A sweep in the terminal: its jobs as they run, then the comparison, and how to go on if it did not finish."""

from collections import Counter
from pathlib import Path
from typing import Any, Self

from rich.text import Text

from drlrun.analysis.comparison import Comparison
from drlrun.analysis.painter import Painter
from drlrun.analysis.report import FOLDER
from drlrun.core.records import diverged, read_result
from drlrun.core.text import counted, number
from drlrun.display.bars import Bars, colour
from drlrun.display.hints import SHELL, ShellHints
from drlrun.display.terminal import make_console, shell_path
from drlrun.display.verdict import print_comparison, print_files
from drlrun.launch.pool import Ended, Event
from drlrun.launch.watcher import Watcher
from drlrun.launch.worker import LOG


class SweepDisplay(Watcher):
    """Launch inside its `with` block."""

    def __init__(self, painter: Painter | None = None, hints: ShellHints = SHELL) -> None:
        self.painter, self.hints = painter, hints
        self.console = make_console()
        self.console.soft_wrap = True  # a command that is wrapped cannot be pasted
        self.root: Path | None = None
        self.folders: list[Path] = []
        self.bars: Bars | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self.close_bars()
        statuses = Counter(_status(read_result(folder)) for folder in self.folders)
        if self.root and (kind or statuses.keys() - {"finished", "diverged"}):  # those would only diverge again
            tally = Text(", ").join(Text(f"{n:,} {status}", colour(status)) for status, n in statuses.items())
            logs = f". Each job's output and traceback are in its {LOG}" if statuses["failed"] else ""
            self.console.print(Text.assemble("\n", tally, logs) if statuses else "")
            self.console.print(Text.assemble(("Resume ", "dim"), (self.hints.resume(self.root, {}), "cyan")))

    def jobs_begin(self, root: Path, folders: list[Path], workers: int | None) -> None:
        if not self.root:  # else they belong to a search
            self.root = root
            pace = f", {workers} at a time," if workers and len(folders) > 1 else ""
            self.console.print(f"Running {counted(len(folders), 'job')}{pace} in {shell_path(root)}")
        self.folders = folders
        self.bars = Bars(root, len(folders), "jobs") if workers else None

    def job_reports(self, event: Event) -> None:
        assert self.bars
        self.bars.show(event)
        folder, news = event
        if isinstance(news, Ended) and self.folders:  # a search counts its trials, not their runs
            score = news.result.get("eval_return")
            details = (news.result.get("error") or "") if score is None else f"return {number(score)}"
            self.bars.count(_status(news.result), f"{self.bars.name(folder)}  {details}".rstrip())

    def compared(self, comparison: Comparison) -> None:
        self.close_bars()
        print_comparison(comparison)

    def report_written(self, root: Path) -> None:
        print_files(root / FOLDER, root)

    def close_bars(self) -> None:
        if self.bars:
            self.bars.close()


def _status(result: dict[str, Any]) -> str:
    return "diverged" if diverged(result) else result.get("status", "not started")
