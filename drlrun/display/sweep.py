"""A sweep in the terminal: one live display for all its jobs (plain lines in a log), then the comparison."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from omegaconf import DictConfig
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from drlrun.analysis.comparison import RETURN, compare
from drlrun.analysis.painter import Painter
from drlrun.analysis.report import FOLDER, write_report
from drlrun.analysis.runs import load_results
from drlrun.config.jobs import CompareConfig
from drlrun.config.typed import build
from drlrun.core.errors import UsageError
from drlrun.core.records import read_result, read_sweep
from drlrun.core.text import number, printable
from drlrun.display.terminal import make_console, shell_path
from drlrun.display.verdict import print_comparison, print_files
from drlrun.launch import cluster
from drlrun.launch.pool import Event, Pool
from drlrun.launch.sizing import usable_workers
from drlrun.launch.worker import LOG
from drlrun.run import Progress, load_config

DRAW_SECONDS = 0.2
LINE_SECONDS = 30  # between plain lines, when no job ends
MAX_ROWS = 12


def run_sweep(root: Path, folders: list[Path], workers: int | None = None, painter: Painter | None = None) -> int:
    """Run the folders' jobs on this machine and compare everything under `root`. Returns the exit status."""
    painter = painter or Painter()
    workers = min(workers or usable_workers(map(load_config, folders)), len(folders))
    jobs = f"{len(folders):,} jobs, {workers} at a time," if len(folders) > 1 else "1 job"
    make_console().print(f"Running {jobs} in {shell_path(root)}", soft_wrap=True)
    with offering_resume(root, folders):
        run_jobs(root, folders, workers)
    conclude(root, painter)
    return exit_status(root, folders)


def run_on_cluster(root: Path, folders: list[Path], master: DictConfig, painter: Painter | None = None) -> int:
    painter = painter or Painter()
    with offering_resume(root, folders):
        cluster.launch(master, root, folders)
    conclude(root, painter)
    return exit_status(root, folders)


def run_jobs(root: Path, folders: list[Path], workers: int) -> None:
    with Pool(workers, folders) as pool, Board(root, len(folders), "jobs") as board:
        for folder, event in pool.events():
            board.show((folder, event))
            if isinstance(event, dict):
                score = event.get("eval_return")
                details = (event.get("error") or "") if score is None else f"return {number(score)}"
                board.count(event.get("status", "not started"), f"{board.name(folder)}  {details}".rstrip())


def conclude(root: Path, painter: Painter, judged: CompareConfig | None = None) -> None:
    judged = judged or build(CompareConfig, read_sweep(root).get("compare", {}), "compare.")
    runs = load_results(root, {judged.metric, RETURN})
    try:
        comparison = compare(runs, judged.metric, judged.stat)
    except UsageError as error:  # the runs are done, and should not end without a verdict
        comparison = compare(runs)
        comparison.notes.append(f"{error} This compares the final {RETURN}; `drlrun compare` judges by another.")
    print_comparison(comparison)
    with painter:
        write_report(comparison, root / FOLDER, painter)
    print_files(root / FOLDER, root)


def exit_status(root: Path, folders: list[Path]) -> int:
    if all(read_result(folder).get("status") == "finished" for folder in folders):
        return 0
    _print_resume(root, folders)
    return 1


@contextlib.contextmanager
def offering_resume(root: Path, folders: list[Path]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _print_resume(root, folders)
        raise


def _print_resume(root: Path, folders: list[Path]) -> None:
    statuses = Counter(read_result(folder).get("status", "not started") for folder in folders)
    logs = f". Each job's output and traceback are in its {LOG}" if statuses["failed"] else ""
    console = make_console()
    console.print(Text.assemble("\n", _tally(statuses), logs) if folders else "")
    console.print(Text.assemble(("Resume ", "dim"), (f"drlrun resume {shell_path(root)}", "cyan")), soft_wrap=True)


def _tally(statuses: Counter[str]) -> Text:
    return Text(", ").join(Text(f"{n:,} {status}", _colour(status)) for status, n in statuses.items() if n)


def _colour(status: str) -> str:
    return {"finished": "green", "best": "bold green", "failed": "red", "interrupted": "yellow"}.get(status, "")


class Board:
    """A bar for the whole, and one for each running job. It starts no thread, since the pool forks."""

    def __init__(self, root: Path, total: int, noun: str) -> None:
        self.root, self.total, self.noun = root, total, noun
        self.console = make_console()
        self.live = Live(console=self.console, auto_refresh=False, transient=True)
        self.running: dict[Path, Progress] = {}
        self.ended: Counter[str] = Counter()
        self.notices: set[str] = set()
        self.began = self.drawn = time.monotonic()

    def __enter__(self) -> "Board":
        if self.console.is_interactive:
            self.live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.live.stop()

    def name(self, folder: Path) -> str:
        return printable(str(folder.relative_to(self.root)), 120)

    def show(self, event: Event) -> None:
        folder, news = event
        if isinstance(news, Progress):
            self.running[folder] = news
        elif isinstance(news, dict):
            self.running.pop(folder, None)
        elif news not in self.notices:  # every seed gives the same notices
            self.notices.add(news)
            self.console.print(Text.assemble(("Note ", "yellow"), printable(news, 1000)))
        if time.monotonic() - self.drawn > (DRAW_SECONDS if self.console.is_interactive else LINE_SECONDS):
            self._draw()

    def count(self, status: str, details: str, always: bool = False) -> None:
        """One more has ended. A terminal keeps a line only of what deserves a look; a log keeps them all."""
        self.ended[status] += 1
        if always or status == "failed" or not self.console.is_interactive:
            place = (f"{self.ended.total():>{len(str(self.total))}}/{self.total} ", "dim")
            line = Text.assemble(place, (f"{status:<8} ", _colour(status)), printable(details, 600))
            self.console.print(line, soft_wrap=True)

    def _draw(self) -> None:
        self.drawn = time.monotonic()
        done = self.ended.total() + sum(min(job.steps / job.total_steps, 1) for job in self.running.values())
        left = timedelta(seconds=round((self.drawn - self.began) * (self.total - done) / done)) if done else "?"
        summary = Text.assemble(f"{self.ended.total():,}/{self.total:,} {self.noun}", (f"  {left} left", "dim"))
        if self.console.is_interactive:
            self.live.update(self._bars(done, summary), refresh=True)
        else:
            self.console.print(summary)

    def _bars(self, done: float, summary: Text) -> RenderableType:
        table = Table.grid(padding=(0, 2), expand=True)
        table.width = self.console.width - 4  # room for the terminal to echo ^C without starting a line
        table.add_column(ratio=3, no_wrap=True)
        table.add_column(ratio=2)
        table.add_column(width=14, no_wrap=True)
        table.add_row(summary, ProgressBar(self.total, done, complete_style="green"), "")
        for folder, job in list(self.running.items())[:MAX_ROWS]:
            score = job.train_return if job.train_return is not None else job.eval_return
            bar = ProgressBar(job.total_steps, job.steps, complete_style="cyan", finished_style="cyan")
            table.add_row(
                Text(f"  {self.name(folder)}", "dim"), bar, "" if score is None else f"return {number(score)}"
            )
        hidden = len(self.running) - MAX_ROWS
        return Group(table, *([Text(f"  and {hidden} more", "dim")] if hidden > 0 else []))
