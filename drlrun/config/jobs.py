"""From a command line to checked jobs: one for a run, and one for each combination of values in a sweep."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from drlrun.config.catalog import GROUPS, RUN_GROUPS
from drlrun.config.compose import Composed, Composer
from drlrun.config.files import ConfigFiles
from drlrun.config.overrides import Override, check_size, parse_override
from drlrun.config.schema import RunConfig
from drlrun.config.typed import build
from drlrun.config.values import DELETE, IgnoredKeyError, Values, dotted, under, within, without
from drlrun.core import layout
from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.registry import lookup
from drlrun.core.settings import Settings
from drlrun.envs.film import require_renderer

PARAMS = "hydra.sweeper.params"
COMMON_TAGS = [
    f"{when}/{what}" for when in ("train", "eval") for what in ("return", "discounted_return", "episode_length")
]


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


@dataclass(frozen=True)
class _Point:
    """One combination of a sweep's values, not yet composed."""

    experiment: Values
    typed: Values
    swept: Values


def compose_run(overrides: Sequence[str] = (), config_dirs: Sequence[str | Path] = ()) -> RunConfig:
    """The checked config of the one run that these overrides describe."""
    jobs = plan(overrides, files=ConfigFiles(config_dirs)).jobs
    require(len(jobs) == 1, f"These overrides describe a sweep of {len(jobs)} runs, where one run is needed.")
    return jobs[0].config


def plan(overrides: Sequence[str], multirun: bool = False, files: ConfigFiles | None = None) -> Plan:
    """Every job that the overrides describe, each checked against its env. Nothing is written."""
    files = files or ConfigFiles()
    typed = {item.key: item for item in (parse_override(text, files.options) for text in overrides)}
    hydra = {key: _single(typed.pop(key)) for key in list(typed) if _is_hydra(key)}
    judged = {key: _single(typed.pop(key)) for key in list(typed) if key.startswith("compare.")}
    own_groups = [typed.pop(key) for key in list(typed) if files.is_group(key) and key not in RUN_GROUPS]
    studies = [(chosen, files.study(_present(chosen))) for chosen in _product(own_groups)]
    hydra = {key: value for key, value in studies[0][1].items() if _is_hydra(key)} | hydra
    mode = str(hydra.get("hydra.mode") or "").upper()
    require(mode in ("", "RUN", "MULTIRUN"), f"hydra.mode must be RUN or MULTIRUN, not {mode!r}.")
    multirun = multirun or mode == "MULTIRUN" or (not mode and "arms" in studies[0][1] and "arm" not in typed)
    for item in (*own_groups, *typed.values()):
        remedy = f"Add -m to sweep over them, or write {item.key}=[A,B] for a list."
        require(multirun or not item.sweep, f"{item.key} is given several values. {remedy}")

    require(multirun or not judged, "compare.* would have no effect: only a sweep ends with a comparison. Add -m.")
    compare = build(CompareConfig, under(studies[0][1] | judged, "compare"), "compare.")

    points: list[_Point] = []
    for chosen, study in studies:
        params = under(study, PARAMS) | under(without(hydra, *studies[0][1]), PARAMS) if multirun else {}
        swept = {item.key: chosen[item.key] for item in own_groups if item.sweep}
        study = study | {"experiment": _present(chosen).get("experiment", study.get("experiment"))}
        points += _points(study, params, typed, swept, files)
        check_size(len(points))
    return Plan(_compose_all(points, Composer(files)), multirun, hydra, list(overrides), files, compare)


def as_text(value: Any) -> str:
    """A value as one would type it."""
    if isinstance(value, list):
        return f"[{','.join(map(as_text, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _is_hydra(key: str) -> bool:
    return key.startswith(("hydra.", "hydra/"))


def _single(item: Override) -> Any:
    require(not item.sweep, f"{item.key} takes one value: the settings of a sweep itself cannot be swept.")
    return None if item.values[0] is DELETE else item.values[0]


def _present(chosen: Values) -> Values:
    return {group: name for group, name in chosen.items() if name not in (None, DELETE, "none")}


def _product(axes: Sequence[Override]) -> Iterator[Values]:
    check_size(math.prod(len(axis.values) for axis in axes))
    for values in itertools.product(*(axis.values for axis in axes)):
        yield {axis.key: value for axis, value in zip(axes, values, strict=True)}


def _points(
    study: Values, params: Values, typed: dict[str, Override], swept: Values, files: ConfigFiles
) -> list[_Point]:
    """An experiment's arms, times its swept values, times the command line's. The command line narrows the others."""
    arms = _arms(study)
    axes = {"arm": Override("arm", list(arms), sweep=True)} if arms else {}
    for key, value in params.items():
        text = ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
        item = parse_override(f"{key}={text}", files.options)
        axes[item.key] = item
    planned = set(axes)
    axes |= typed
    settings = {key: value for key, value in without(study, "arms", "compare").items() if not _is_hydra(key)}
    points = []
    for values in _product(list(axes.values())):
        experiment = settings | (_arm(arms, values["arm"]) if "arm" in values else {})
        for key in planned:
            if files.is_group(key) and key not in GROUPS:  # a group of the user's own, swept by their experiment
                experiment |= files.read(key, files.match(key, values[key]))
            else:
                experiment |= dotted({key: values[key]})
        given = dotted({key: values[key] for key in typed})
        points.append(_Point(experiment, given, swept | {key: values[key] for key in axes if axes[key].sweep}))
    return points


def _arms(study: Values) -> dict[str, Values]:
    arms = study.get("arms") or {}
    well_formed = isinstance(arms, dict) and all(isinstance(arm, dict | None) for arm in arms.values())
    require(well_formed, "arms must map names to settings, as in `arms: {fast: {algo.lr: 0.01}}`.")
    return {as_text(name): dotted(arm or {}) for name, arm in arms.items()}


def _arm(arms: dict[str, Values], name: Any) -> Values:
    name = as_text(name)
    require(arms, "arm= picks one of an experiment's arms, and there are none here.")
    require(name in arms, f"Unknown arm {name!r}. {suggestion(name, arms)}")
    return arms[name]


def _compose_all(points: list[_Point], composer: Composer) -> list[Job]:
    """A sweep over algorithms may set a key that only some of them have. The others run once, without it."""
    several_algos = len({repr((point.experiment | point.typed).get("algo")) for point in points}) > 1
    jobs: list[Job] = []
    skipped: dict[str, IgnoredKeyError] = {}
    used: set[str] = set()
    narrowed: set[str] = set()
    suited: set[str] = set()
    for whole in points:
        try:
            point, composed = _compose_one(whole, composer, skipped if several_algos else None)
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
    point: _Point, composer: Composer, skipped: dict[str, IgnoredKeyError] | None
) -> tuple[_Point, Composed]:
    try:
        return point, composer.compose(point.experiment, point.typed)
    except IgnoredKeyError as error:
        narrower = _Point(*(without(values, error.key) for values in vars(point).values()))
        if skipped is None or narrower == point:
            raise
        skipped.setdefault(error.key, error)
        return _compose_one(narrower, composer, skipped)


def _check(config: RunConfig, composer: Composer, suited: set[str]) -> None:
    """Refuse now what the run would refuse at its start. Jobs that differ only in their seed are checked once."""
    likeness = repr(dataclasses.replace(config, seed=0))
    if likeness in suited:
        return
    suited.add(likeness)
    lookup("algo", config.algo.name).check(config.blueprint(composer.spaces(config.env)))
    if config.eval.env_kwargs:
        composer.spaces(dataclasses.replace(config.env, kwargs=config.env.kwargs | config.eval.env_kwargs))
    if config.eval.animate:
        require_renderer(config.env, "rgb_array")
    if config.init_from is not None:
        is_run = Path(config.init_from).is_absolute() and layout.is_run(Path(config.init_from))
        require(is_run, f"init_from={config.init_from} is not a run's folder: it has no {layout.CONFIG}.")
