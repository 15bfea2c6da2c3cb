"""Averaging what an agent reports, and writing the averages to metrics.jsonl and TensorBoard."""

import json
import math
import textwrap
from collections import deque
from pathlib import Path
from typing import Any

from drlrun.core import layout
from drlrun.core.events import EventWriter
from drlrun.core.files import write_text, writing
from drlrun.core.records import config_text, flatten
from drlrun.data.info import SUCCESS
from drlrun.data.tally import Episode
from drlrun.run.animations import show_animation

SECONDS = "time/train_seconds"
RECENT_EPISODES = 20


class Averages:
    """Each tag's mean since the last row. Values are summed in order, so a checkpoint in between changes no bit."""

    def __init__(self, sums: dict[str, list[float]], recent_returns: list[float]) -> None:
        self.sums = sums
        self.recent_returns = deque(recent_returns, RECENT_EPISODES)

    def add(self, tag: str, value: float) -> None:
        entry = self.sums.get(tag) or self.sums.setdefault(tag, [0.0, 0.0])
        entry[0] += value
        entry[1] += 1.0

    def add_episode(self, episode: Episode) -> None:
        self.add("train/return", float(episode.total))
        self.add("train/discounted_return", float(episode.discounted))
        self.add("train/episode_length", float(episode.length))
        self.recent_returns.append(float(episode.total))

    def take(self) -> dict[str, float]:
        reported = self.sums.pop(SUCCESS, None)
        if reported and "train/return" in self.sums:  # out of all episodes, since an env may only report successes
            self.sums[SUCCESS] = [reported[0], self.sums["train/return"][1]]
        means = {tag: total / count for tag, (total, count) in sorted(self.sums.items())}
        self.sums = {SUCCESS: [0.0, 0.0]} if reported else {}
        return means

    def recent_return(self) -> float | None:
        return sum(self.recent_returns) / len(self.recent_returns) if self.recent_returns else None

    def state(self) -> dict[str, Any]:
        return {"sums": self.sums, "recent_returns": list(self.recent_returns)}


class MetricsLog:
    """Both logs of a run. They start again from a checkpoint's rows, so that no step is ever there twice."""

    def __init__(self, folder: Path, config: dict[str, Any], rows: list[dict[str, Any]]) -> None:
        self.path = folder / layout.METRICS
        self.rows = rows
        write_text(self.path, "".join(map(_line, rows)))
        with writing(self.path):
            self.file = self.path.open("a", encoding="utf-8", newline="")
            self.events = EventWriter(folder)
            self.events.hparams(flatten(config))
            self.events.text("config", textwrap.indent(config_text(config), "    "))  # indented, it is not Markdown
            for row in rows:
                self._draw(row, seconds_ago=rows[-1][SECONDS] - row[SECONDS])

    def add(self, step: int, values: dict[str, float]) -> None:
        row = {"step": step} | {tag: value for tag, value in values.items() if math.isfinite(value)}
        self.rows.append(row)
        with writing(self.path):
            self.file.write(_line(row))
            self._draw(row)

    def flush(self) -> None:
        with writing(self.path):
            self.file.flush()
            self.events.flush()

    def close(self) -> None:
        with writing(self.path), self.file:
            self.events.close()

    def _draw(self, row: dict[str, Any], seconds_ago: float = 0) -> None:
        self.events.scalars(row["step"], {tag: value for tag, value in row.items() if tag != "step"}, seconds_ago)
        if "eval/return" in row:
            show_animation(self.events, self.path.parent, row["step"])


def _line(row: dict[str, Any]) -> str:
    return json.dumps(row) + "\n"
