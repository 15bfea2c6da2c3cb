"""The combinations of values that a command line and an experiment ask for."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from drlrun.config.catalog import GROUPS
from drlrun.config.files import ConfigFiles
from drlrun.config.overrides import Override, check_size, parse_override
from drlrun.config.values import Values, as_text, dotted, is_hydra, without
from drlrun.core.errors import require, suggestion


@dataclass(frozen=True)
class Point:
    """One combination of a sweep's values, not yet composed."""

    experiment: Values
    typed: Values
    swept: Values
    overrides: dict[str, str]  # by key, as Hydra would list them


def combinations(axes: Sequence[Override]) -> Iterator[Values]:
    check_size(math.prod(len(axis.values) for axis in axes))
    for values in itertools.product(*(axis.values for axis in axes)):
        yield {axis.key: value for axis, value in zip(axes, values, strict=True)}


def grid_points(
    study: Values, params: Values, typed: dict[str, Override], picked: Values, files: ConfigFiles, multirun: bool
) -> list[Point]:
    """An experiment's arms, times its swept values, times the command line's. The command line narrows the others."""
    arms = _arms(study)
    axes = {"arm": Override("arm", list(arms), sweep=True)} if arms else {}
    for key, value in params.items():
        text = ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
        item = parse_override(f"{key}={text}", files.options)
        axes[item.key] = item
    planned = without(axes, *picked)
    axes = picked | planned | typed
    settings = {key: value for key, value in without(study, "arms", "compare").items() if not is_hydra(key)}
    points = []
    for values in combinations(list(axes.values())):
        experiment = settings | (_arm(arms, values["arm"]) if "arm" in values else {})
        for key in planned:
            if files.is_group(key) and key not in GROUPS:  # a group of the user's own, swept by their experiment
                experiment |= files.read(key, files.match(key, values[key]))
            else:
                experiment |= dotted({key: values[key]})
        given = dotted({key: values[key] for key in typed})
        swept = {key: values[key] for key, item in axes.items() if item.sweep}
        written = {key: item.narrowed(values[key]) if multirun else item.text for key, item in axes.items()}
        points.append(Point(experiment, given, swept, written))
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
