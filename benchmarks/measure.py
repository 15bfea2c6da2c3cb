"""What the tables of scores share: train on several seeds, and put a row into a page."""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.tape import warm_up
from drlrun.tools.playback import Playback

DOCS = Path(__file__).parents[1] / "docs"
SEEDS = 5


class Outcome(NamedTuple):
    score: float  # the final policy's mean return
    steps: int
    unit: str
    seconds: float  # of processor time, which other work on the machine changes little


def table_parser(description: str | None) -> argparse.ArgumentParser:
    """With the options that pick a table's rows, seeds and processes."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="runs at once; by default, one for each core")
    return parser


def train(overrides: Sequence[str], episodes: int) -> Outcome:
    config = compose_run([*overrides, "threads=1", "eval.every=0", "eval.episodes=1", "eval.advice=false"])
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        result = run.train(config, Path(folder, "run"))
        seconds = time.process_time() - began
        returns = Playback(Path(folder, "run"), best=False).evaluate(episodes, seed=None, stochastic=False).returns
    return Outcome(statistics.fmean(returns), result["steps"], result["unit"], seconds)


def on_seeds(pool: Executor, overrides: Sequence[str], episodes: int, seeds: range) -> list[Outcome]:
    return list(pool.map(train, [[*overrides, f"seed={seed}"] for seed in seeds], [episodes] * len(seeds)))


def figure(score: float, target: float) -> str:
    """To about as many digits as tell it from the target."""
    return f"{score:,.{3 if abs(target) < 1 else 1 if abs(target) < 100 else 0}f}"


def write_row(page: Path, line: str) -> None:
    """Replace the row that has the same first two cells, or else add it to the table, which ends the page."""
    text, old = page.read_text("utf-8"), rf"(?m)^{re.escape('|'.join(line.split('|')[:3]))}\|.*$"
    page.write_text(re.sub(old, line, text) if re.search(old, text) else f"{text}{line}\n", "utf-8")
