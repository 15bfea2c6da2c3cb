"""From a command line to checked jobs: one for a run, and one for each combination of values in a sweep."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from drlrun.config.catalog import RUN_GROUPS
from drlrun.config.compose import Composed, Composer
from drlrun.config.files import ConfigFiles
from drlrun.config.grid import Point, combinations, grid_points
from drlrun.config.interpolation import at_one_time, job_node
from drlrun.config.overrides import Override, Overrides, check_size, read_overrides
from drlrun.config.schema import RunConfig
from drlrun.config.typed import build
from drlrun.config.values import DELETE, IgnoredKeyError, Values, as_text, is_hydra, under, within, without
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.records import COMMON_TAGS
from drlrun.core.registry import lookup
from drlrun.core.settings import Settings
from drlrun.envs.film import require_renderer

PARAMS = "hydra.sweeper.params"


@dataclass(frozen=True)
class Job(Composed):
    swept: Values  # what sets it apart from the sweep's other jobs

    @property
    def label(self) -> str:
        return ",".join(f"{key}={as_text(value)}" for key, value in self.swept.items()) or f"seed={self.config.seed}"


@dataclass(frozen=True, kw_only=True)
class CompareConfig(Settings):
    """What a sweep's closing comparison judges. It belongs to the sweep, not to any of its runs."""

    metric: str = "eval/return"
    stat: Literal["final", "auc"] = "final"

    def __post_init__(self) -> None:
        """Only a run shows which tags an algorithm logs, so only near misses of the common ones are refused."""
        near = get_close_matches(self.metric.lower(), COMMON_TAGS, cutoff=0.9)
        if near and self.metric not in near and not self.metric.startswith(f"{near[0]}_"):
            raise UsageError(f"No run logs compare.metric={self.metric}. Did you mean {near[0]}?")


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    multirun: bool
    hydra: Values  # the hydra.* values and hydra/* choices that were set
    overrides: list[str]
    files: ConfigFiles
    compare: CompareConfig


def compose_run(overrides: Overrides = (), config_dirs: Sequence[str | Path] = ()) -> RunConfig:
    """The checked config of the one run that these overrides describe."""
    jobs = plan(overrides, files=ConfigFiles(config_dirs)).jobs
    require(len(jobs) == 1, f"These overrides describe a sweep of {len(jobs)} runs, where one run is needed.")
    return jobs[0].config


def plan(overrides: Overrides, multirun: bool = False, files: ConfigFiles | None = None) -> Plan:
    """Every job that the overrides describe, each checked against its env. Nothing is written."""
    files = files or ConfigFiles()
    items = read_overrides(overrides, files.options)
    typed = {item.key: item for item in items}
    hydra = {key: _single(typed.pop(key)) for key in list(typed) if is_hydra(key)}
    judged = {key: _single(typed.pop(key)) for key in list(typed) if key.startswith("compare.")}
    own_groups = [typed.pop(key) for key in list(typed) if files.is_group(key) and key not in RUN_GROUPS]
    studies = [(chosen, files.study(_present(chosen))) for chosen in combinations(own_groups)]
    hydra = {key: value for key, value in studies[0][1].items() if is_hydra(key)} | hydra
    mode = str(hydra.get("hydra.mode") or "").upper()
    require(mode in ("", "RUN", "MULTIRUN"), f"hydra.mode must be RUN or MULTIRUN, not {mode!r}.")
    multirun = multirun or mode == "MULTIRUN" or (not mode and "arms" in studies[0][1] and "arm" not in typed)
    for item in (*own_groups, *typed.values()):
        remedy = f'Add -m to sweep over them, or write "{item.key}=[A,B]" for a list.'
        require(multirun or not item.sweep, f"{item.key} is given several values. {remedy}")

    require(multirun or not judged, "compare.* would have no effect: only a sweep ends with a comparison. Add -m.")
    compare = build(CompareConfig, under(studies[0][1] | judged, "compare"), "compare.")

    points: list[Point] = []
    for chosen, study in studies:
        params = under(study, PARAMS) | under(without(hydra, *studies[0][1]), PARAMS) if multirun else {}
        study = study | {"experiment": _present(chosen).get("experiment", study.get("experiment"))}
        picked = {item.key: dataclasses.replace(item, values=[chosen[item.key]]) for item in own_groups}
        points += grid_points(study, params, typed, picked, files, multirun)
        check_size(len(points))
    hydra = at_one_time(hydra)
    jobs = _compose_all(points, Composer(files), functools.partial(job_node, hydra, multirun, files.primary))
    return Plan(jobs, multirun, hydra, [item.text for item in items], files, compare)


def _single(item: Override) -> Any:
    require(not item.sweep, f"{item.key} takes one value: the settings of a sweep itself cannot be swept.")
    return None if item.values[0] is DELETE else item.values[0]


def _present(chosen: Values) -> Values:
    return {group: name for group, name in chosen.items() if name not in (None, DELETE, "none")}


def _compose_all(points: list[Point], composer: Composer, node: Callable[[dict[str, str], int], Values]) -> list[Job]:
    """A sweep over algorithms may set a key that only some of them have. The others run once, without it."""
    several_algos = len({repr((point.experiment | point.typed).get("algo")) for point in points}) > 1
    jobs: list[Job] = []
    skipped: dict[str, IgnoredKeyError] = {}
    used: set[str] = set()
    narrowed: set[str] = set()
    suited: set[str] = set()

    def compose(point: Point) -> Composed:
        return composer.compose(point.experiment, point.typed, node(point.overrides, len(jobs)))

    for whole in points:
        try:
            point, composed = _compose_one(whole, compose, skipped if several_algos else None)
            _check(composed.config, composer, suited)
        except UsageError as error:
            where = ", ".join(f"{key}={as_text(value)}" for key, value in whole.swept.items())
            raise UsageError(f"{error}\nThis is about the job with {where}.") if where else error from None
        used |= {*point.experiment, *point.typed}
        if point is whole or repr(point) not in narrowed:
            narrowed.add(repr(point) if point is not whole else "")
            jobs.append(Job(**vars(composed), swept=point.swept))
    for key, refusal in skipped.items():
        if not any(within(other, key) for other in used):
            raise refusal
    return jobs


def _compose_one(
    point: Point, compose: Callable[[Point], Composed], skipped: dict[str, IgnoredKeyError] | None
) -> tuple[Point, Composed]:
    try:
        return point, compose(point)
    except IgnoredKeyError as error:
        narrower = Point(*(without(values, error.key) for values in vars(point).values()))
        if skipped is None or narrower == point:
            raise
        skipped.setdefault(error.key, error)
        return _compose_one(narrower, compose, skipped)


def _check(config: RunConfig, composer: Composer, suited: set[str]) -> None:
    """Refuse now what the run would refuse at its start. Jobs that differ only in their seed are checked once."""
    likeness = repr(dataclasses.replace(config, seed=0))
    if likeness in suited:
        return
    suited.add(likeness)
    lookup("algo", config.algo.name).check(config.blueprint(composer.spaces(config.env)))
    composer.spaces(config.evaluation_env)
    if config.eval.animate:
        require_renderer(config.env, "rgb_array")
    if config.init_from is not None:
        is_run = Path(config.init_from).is_absolute() and layout.is_run(Path(config.init_from))
        require(is_run, f"init_from={config.init_from} is not a run's folder: it has no {layout.CONFIG}.")
