"""One run in the terminal: what starts, a live bar (plain lines in a log), and a closing summary."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from drlrun.config.schema import RunConfig
from drlrun.core.errors import UsageError
from drlrun.core.records import read_result
from drlrun.core.registry import lookup
from drlrun.core.text import counted, number, printable, short_id
from drlrun.display.hints import SHELL, ShellHints
from drlrun.display.live import make_live
from drlrun.display.terminal import make_console, shell_path
from drlrun.run import Progress

BAR_SECONDS = 0.1
LINE_SECONDS = (0.5, 60)  # the shortest and longest gap between plain lines
SPEED_SECONDS = 5  # the speed shown is that of the latest few seconds


@contextlib.contextmanager
def watch(config: RunConfig, folder: Path, verb: str = "Training", hints: ShellHints = SHELL) -> Iterator["Display"]:
    """Show the run that the block trains. Pass what this yields to `train` or `resume` as `progress`."""
    console = make_console()
    console.soft_wrap = True  # a command that is wrapped cannot be pasted
    console.print(_start_line(config, verb))
    try:
        with contextlib.closing(Display(console, config.stop.minutes)) as display:
            yield display
    except UsageError:  # the folder may well hold some other run
        raise
    except BaseException:
        _summarise(console, config, folder, hints)
        raise
    _summarise(console, config, folder, hints)


class Display:
    def __init__(self, console: Console, minutes: float | None = None) -> None:
        self.console, self.live = console, make_live(console)
        self.most_seconds = 60 * (minutes or math.inf)
        self.history: deque[tuple[float, int]] = deque()
        self.began, self.draw_at = time.monotonic(), 0.0

    def __call__(self, progress: Progress) -> None:
        now = time.monotonic()
        if now < self.draw_at:
            return
        end = min(progress.total_steps, self.most_seconds * progress.steps_per_second)  # the step that it should reach
        figures = _figures(progress, self._speed(progress, now), end)
        if self.live:
            self.live.show(_bar(progress, figures, end))
        elif self.draw_at:  # the first report's speed would be mostly start-up
            self.console.print(figures)
        self.draw_at = now + (BAR_SECONDS if self.live else self._line_gap(now))

    def close(self) -> None:
        if self.live:
            self.live.close()

    def _line_gap(self, now: float) -> float:
        """Lines come further apart as a run goes on, so that a long one does not flood its log."""
        return min(max((now - self.began) / 2, LINE_SECONDS[0]), LINE_SECONDS[1])

    def _speed(self, progress: Progress, now: float) -> float:
        while len(self.history) > 1 and self.history[1][0] < now - SPEED_SECONDS:
            self.history.popleft()
        self.history.append((now, progress.steps))
        then, steps = self.history[0]
        return (progress.steps - steps) / (now - then) if progress.steps > steps else progress.steps_per_second


def _start_line(config: RunConfig, verb: str) -> Text:
    unit = lookup("algo", config.algo.name).unit
    preset = f"preset {printable(config.preset)}" if config.preset else "no preset"
    return Text.assemble(
        f"{verb} ",
        (config.algo.name, "bold"),
        " on ",
        (printable(short_id(config.env.id)), "bold"),
        f" for {config.total_steps:,} {unit}",
        (f" (seed {config.seed}, {preset})", "dim"),
    )


def _figures(progress: Progress, speed: float, end: float) -> Text:
    left = timedelta(seconds=round(max(end - progress.steps, 0) / speed)) if speed else "?"
    returns = {"return": progress.train_return, "eval": progress.eval_return}
    parts = [
        Text(f"{progress.steps:,}/{progress.total_steps:,}"),
        Text(f"{speed:,.0f}/s", "dim"),
        *(Text.assemble(f"{name} ", (number(value), "bold")) for name, value in returns.items() if value is not None),
        Text(f"{left} left", "dim"),
    ]
    return Text("  ").join(parts)


def _bar(progress: Progress, figures: Text, end: float) -> RenderableType:
    row = Table.grid(padding=(0, 1), expand=True)
    row.add_column(ratio=1)
    row.add_column(no_wrap=True, min_width=64)  # wide enough that the bar keeps its length as the figures change
    row.add_row(ProgressBar(end, progress.steps, complete_style="cyan"), figures)
    return row


def _summarise(console: Console, config: RunConfig, folder: Path, hints: ShellHints) -> None:
    result = read_result(folder)
    if not result:
        return
    console.print(_verdict(result))
    path = shell_path(folder)
    console.print(Text.assemble(("Folder ", "dim"), path))
    finished = result["status"] == "finished"
    longer: dict[str, int | None] = {"total_steps": max(2 * result["steps"], config.total_steps)}
    if result.get("stopped") not in (None, "callback"):
        longer[result["stopped"]] = None
    commands = {
        "Curves": f"drlrun board {path}",
        "Assess": hints.evaluate(folder, 1000 if result.get("eval_episodes") == 100 else 100) if finished else None,
        "Extend": hints.resume(folder, longer) if finished else None,
        "Resume": None if finished else hints.resume(folder, {}),
    }
    for purpose, command in commands.items():
        if command:
            console.print(Text.assemble((f"{purpose} ", "dim"), (command, "cyan")))


def _verdict(result: dict[str, Any]) -> Text:
    work = f"{result['steps']:,} {result['unit'] or 'steps'} in {number(result['train_seconds'])} s"
    if result["status"] == "interrupted":
        return Text.assemble(("Interrupted", "bold yellow"), f" after {work}")
    if result["status"] != "finished":
        return Text.assemble(("Failed", "bold red"), f" after {work}")
    score, solved = result["eval_return"], result["solved_return"]
    against = "" if solved is None else f" ({'not ' * (score < solved)}solved: the mark is {number(solved)})"
    played = f" over {counted(result['eval_episodes'], 'episode')}" if result.get("eval_episodes") else ""
    success = "" if result.get("eval_success") is None else f", {result['eval_success']:.0%} of them successes"
    advice = [
        part for line in result.get("advice") or [] for part in (("\nAdvice ", "yellow"), printable(str(line), 500))
    ]
    why = {None: "", "callback": ", stopped by the callback"}.get(key := result.get("stopped"), f", on reaching {key}")
    return Text.assemble(
        ("Finished", "bold green"),
        f" {work}{why}\n",
        ("Return ", "dim"),
        (number(score), "bold"),
        against,
        played,
        success,
        *advice,
    )
