"""One live display for many jobs, or plain lines in a log."""

import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from drlrun.core.text import number, printable
from drlrun.display.live import make_live
from drlrun.display.terminal import make_console
from drlrun.launch.pool import Ended, Event
from drlrun.run import Progress

DRAW_SECONDS = 0.2
LINE_SECONDS = 30  # between plain lines, when no job ends
MAX_ROWS = 12
COLOURS = {"finished": "green", "best": "bold green", "failed": "red", "diverged": "red", "interrupted": "yellow"}


def colour(status: str) -> str:
    return COLOURS.get(status, "")


class Bars:
    """A bar for the whole, and one for each running job. It starts no thread, so that the pool can fork."""

    def __init__(self, root: Path, total: int, noun: str) -> None:
        self.root, self.total, self.noun = root, total, noun
        self.console = make_console()
        self.live = make_live(self.console)
        self.running: dict[Path, Progress] = {}
        self.ended: Counter[str] = Counter()
        self.notices: set[str] = set()
        self.began = self.drawn = time.monotonic()

    def close(self) -> None:
        if self.live:
            self.live.close()

    def name(self, folder: Path) -> str:
        return printable(folder.relative_to(self.root).as_posix(), 120)

    def show(self, event: Event) -> None:
        folder, news = event
        if isinstance(news, Progress):
            if not self.running and not self.ended:  # the time that workers take to start says nothing of the pace
                self.began = self.drawn = time.monotonic()
            self.running[folder] = news
        elif isinstance(news, Ended):
            self.running.pop(folder, None)
        elif news not in self.notices:  # every seed gives the same notices
            self.notices.add(news)
            self.console.print(Text.assemble(("Note ", "yellow"), printable(news, 1000)))
        if time.monotonic() - self.drawn > (DRAW_SECONDS if self.live else LINE_SECONDS):
            self._draw()

    def count(self, status: str, details: str, always: bool = False) -> None:
        """One more has ended. A terminal keeps a line only of what deserves a look; a log keeps them all."""
        self.ended[status] += 1
        if always or status in ("failed", "diverged") or not self.live:
            place = (f"{self.ended.total():>{len(str(self.total))}}/{self.total} ", "dim")
            line = Text.assemble(place, (f"{status:<8} ", colour(status)), printable(details, 600))
            self.console.print(line, soft_wrap=True)

    def _draw(self) -> None:
        self.drawn = time.monotonic()
        done = self.ended.total() + sum(min(job.steps / job.total_steps, 1) for job in self.running.values())
        left = timedelta(seconds=round((self.drawn - self.began) * (self.total - done) / done)) if done else "?"
        summary = Text.assemble(f"{self.ended.total():,}/{self.total:,} {self.noun}", (f"  {left} left", "dim"))
        if self.live:
            self.live.show(self._bars(done, summary))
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
