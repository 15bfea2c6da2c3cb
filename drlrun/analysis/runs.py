"""Runs as they lie on disk, finished or not."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from drlrun.core import layout
from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.extras import import_extra
from drlrun.core.records import COMMON_TAGS, diverged, flatten, read_config, read_metrics, read_result

if TYPE_CHECKING:
    from pandas import DataFrame

PathLike = str | os.PathLike[str]
RETURN = "eval/return"
TRAINING_RETURN = "train/return"
# The keys of result.json that are computed with or shown, and their types where they are not null.
RESULT_TYPES: dict[str, Any] = {
    "status": str,
    "unit": str,
    "stopped": str,
    "steps": int,
    "code_sha256": dict,
    "advice": list,
} | dict.fromkeys(("eval_return", "eval_success", "solved_return", "wall_seconds"), int | float)


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray

    def to_dataframe(self) -> "DataFrame":
        return dataframe({"step": self.steps.astype(int), "value": self.values})


EMPTY = Curve(np.empty(0), np.empty(0))


@dataclass(eq=False, repr=False)
class Run:
    folder: Path
    config: dict[str, Any]  # by dotted key; empty if the run is unreadable
    result: dict[str, Any]
    curves: dict[str, Curve]  # by tag
    only: Collection[str] = ()  # the tags that have been read, if not all
    goal: float | None = None  # the return that counts as getting there: its stop.score, or else the env's threshold

    @property
    def seed(self) -> int:
        return self.config["seed"]

    @property
    def status(self) -> str:
        """The status in result.json, or "not started", "damaged" or "unreadable"."""
        return self.result.get("status") or "not started"

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @property
    def diverged(self) -> bool:
        return diverged(self.result)

    @property
    def reached_stop_score(self) -> bool:
        return self.result.get("stopped") == "stop.score"

    def curve(self, tag: str) -> Curve:
        """A tag that the run never logged is refused, unless it is a common one: those are just empty."""
        curve = self.logged(tag)
        if curve is EMPTY and tag not in COMMON_TAGS:
            raise UsageError(f"{self.folder} has logged no {tag!r}. {suggestion(tag, self.tags or COMMON_TAGS)}")
        return curve

    def logged(self, tag: str) -> Curve:
        """Like `curve`, but empty for any tag that the run never logged."""
        return (self.curves if tag in self.only else self._all_curves()).get(tag, EMPTY)

    @property
    def tags(self) -> list[str]:
        return sorted(self._all_curves())

    def to_dataframe(self) -> "DataFrame":
        """A row for each logged step, and a column for each tag."""
        columns = {tag: dict(zip(*self.logged(tag), strict=True)) for tag in self.tags}
        return dataframe(columns).sort_index().rename(int).reset_index(names="step")

    def _all_curves(self) -> dict[str, Curve]:
        if self.only:
            self.curves, self.only = load_run(self.folder).curves | self.curves, ()
        return self.curves

    def __fspath__(self) -> str:
        """So that it serves wherever its folder does, as in `train(init_from=run)`."""
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {self.status}>"


class Runs(list[Run]):
    def to_dataframe(self) -> "DataFrame":
        """A row for each run: its folder, how it ended, and its config."""
        keys = "eval_return", "eval_success", "steps", "wall_seconds", "error"
        ends = ({"status": run.status, "diverged": run.diverged} | {k: run.result.get(k) for k in keys} for run in self)
        return dataframe([{"folder": str(run.folder)} | end | run.config for run, end in zip(self, ends, strict=True)])

    def curves_dataframe(self) -> "DataFrame":
        """A row for each run and step: its folder, env, algorithm and seed, whatever else varies, and every tag."""
        runs = self.to_dataframe()
        varying = [key for key in runs if len({repr(run.config.get(key)) for run in self if run.config}) > 1]
        keys = [key for key in dict.fromkeys(["folder", "env.id", "algo.name", "seed", *varying]) if key in runs]
        curves = [run.to_dataframe().assign(folder=str(run.folder)) for run in self]
        return runs[keys].merge(import_extra("pandas", "pandas").concat(curves), on="folder")


def dataframe(data: Any) -> "DataFrame":
    return import_extra("pandas", "pandas").DataFrame(data)


def load_results(paths: PathLike | Iterable[PathLike], tags: Collection[str] = ()) -> Runs:
    """Every run at or under the paths, each once. Given tags, other curves are read only when they are asked for."""
    folders: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        require(path.exists(), f"{path} does not exist.")
        found = layout.find_runs(path)
        require(found, f"There are no runs in {path}. A run's folder holds {layout.CONFIG}.")
        folders |= {folder.resolve(): folder for folder in found}
    return Runs(load_run(folder, tags) for folder in folders.values())


def load_run(folder: Path, tags: Collection[str] = ()) -> Run:
    """One damaged run must not hide the rest, so it is returned with the reason."""
    try:
        config, result = flatten(read_config(folder)), read_result(folder)
        named = all(isinstance(config.get(key), str) for key in ("algo.name", "env.id"))
        counted = all(isinstance(config.get(key), int) for key in ("seed", "total_steps"))
        listed = isinstance(keys := config.get("preset_keys") or [], list) and all(isinstance(k, str) for k in keys)
        require(named and counted and listed, f"Its {layout.CONFIG} is not a drlrun config.")
        for key, kind in RESULT_TYPES.items():
            require(isinstance(result.get(key), kind | None), f"Its {layout.RESULT} has a wrong {key}.")
    except (UsageError, OSError) as error:
        return Run(folder, {}, _fault("unreadable", error), {})
    tags = tags and {*tags, RETURN}
    goal = stop if isinstance(stop := config.get("stop.score"), int | float) else result.get("solved_return")
    try:
        sound = result or not (folder / layout.RESULT).exists()
        require(sound, f"Its {layout.RESULT} is empty or torn. `drlrun resume` rebuilds it.")
        run = Run(folder, config, result, _by_tag(read_metrics(folder, tags), tags), tags, goal)
        _require_whole_log(run)
    except (UsageError, OSError) as error:
        return Run(folder, config, result if diverged(result) else result | _fault("damaged", error), {})
    return run


def _fault(status: str, error: Exception) -> dict[str, str]:
    return {"status": status, "error": " ".join(str(error).split())}


def _by_tag(rows: list[dict[str, float]], tags: Collection[str]) -> dict[str, Curve]:
    points: dict[str, dict[float, float]] = defaultdict(dict)
    try:
        steps = [row.pop("step") for row in rows]
        for step, row in zip(steps, rows, strict=True):
            for tag in row.keys() & tags if tags else row:
                points[tag][step] = row[tag]
        curves = {tag: Curve(*np.array([[*by_step], [*by_step.values()]], float)) for tag, by_step in points.items()}
        rising = (np.diff([0, *steps]) >= 0).all() and np.isfinite(steps).all()
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"Its {layout.METRICS} has a line that is not a step with numbers.") from error
    require(rising, f"Its {layout.METRICS} has steps that are out of order.")
    return curves


def _require_whole_log(run: Run) -> None:
    """A finished run's log ends with the evaluation that its result.json reports."""
    score = run.result.get("eval_return")
    if not run.finished or run.diverged or score is None:
        return
    steps, values = run.logged(RETURN)
    require(
        len(steps) and steps[-1] >= (run.result.get("steps") or 0) and math.isclose(values[-1], score),
        f"Its {layout.METRICS} is cut short or altered: it lacks the final evaluation that {layout.RESULT} reports.",
    )
