"""Runs as they lie on disk, finished or not."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.records import flatten, read_config, read_metrics, read_result

PathLike = str | os.PathLike[str]


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


@dataclass(eq=False, repr=False)
class Run:
    folder: Path
    config: dict[str, Any]  # by dotted key; empty if the run is unreadable
    result: dict[str, Any]
    curves: dict[str, Curve]  # by tag

    @property
    def seed(self) -> int:
        return self.config["seed"]

    @property
    def status(self) -> str:
        """The status in result.json, or "not started", or "unreadable"."""
        return self.result.get("status", "not started")

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    def curve(self, tag: str) -> Curve:
        """Empty if the run never logged the tag."""
        return self.curves.get(tag) or Curve(np.empty(0), np.empty(0))

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.status}>"


def load_results(paths: PathLike | Iterable[PathLike], tags: Collection[str] = ()) -> list[Run]:
    """Every run at or under the paths, each once. Given tags, only their curves are read, which is much quicker."""
    folders: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        require(path.exists(), f"{path} does not exist.")
        found = layout.find_runs(path)
        require(found, f"There are no runs in {path}. A run's folder holds {layout.CONFIG}.")
        folders |= {folder.resolve(): folder for folder in found}
    return [_load(folder, tags) for folder in folders.values()]


def _load(folder: Path, tags: Collection[str]) -> Run:
    """One damaged run must not hide the rest, so it is returned with the reason."""
    try:
        config = flatten(read_config(folder))
        named = all(isinstance(config.get(key), str) for key in ("algo.name", "env.id"))
        counted = all(isinstance(config.get(key), int) for key in ("seed", "total_steps"))
        require(named and counted, f"Its {layout.CONFIG} is not a drlrun config.")
        return Run(folder, config, read_result(folder), _by_tag(read_metrics(folder, tags), tags))
    except (UsageError, OSError) as error:
        return Run(folder, {}, {"status": "unreadable", "error": " ".join(str(error).split())}, {})


def _by_tag(rows: list[dict[str, float]], tags: Collection[str]) -> dict[str, Curve]:
    points: dict[str, dict[float, float]] = defaultdict(dict)
    try:
        for row in rows:
            step = row.pop("step")
            for tag in row.keys() & tags if tags else row:
                points[tag][step] = row[tag]
        return {tag: Curve(*np.array([[*by_step], [*by_step.values()]], float)) for tag, by_step in points.items()}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"Its {layout.METRICS} has a line that is not a step with numbers.") from error
