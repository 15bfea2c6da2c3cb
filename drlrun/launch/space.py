"""A search's arguments: its own settings, the values that stay fixed, and the space to search."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, RangeSweep
from hydra.errors import HydraException
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import Plan, plan
from drlrun.config.overrides import parse_override
from drlrun.config.schema import to_plain
from drlrun.config.snapshot import of_search
from drlrun.config.typed import build, convert
from drlrun.config.values import nearest_key
from drlrun.core import layout
from drlrun.core.errors import UsageError, require
from drlrun.core.files import write_text
from drlrun.core.records import config_text, flatten, read_sweep
from drlrun.core.settings import Range, Settings
from drlrun.run.fence import check_modules, fence_off

Params = dict[str, Any]
Few = Annotated[int, Range(1, 10_000, "a whole number from 1 to 10,000")]
EXAMPLE = '"algo.lr=tag(log,interval(1e-4,1e-2))" or algo.epochs=2,4,8'


@dataclass(frozen=True, kw_only=True)
class TuneConfig(Settings):
    trials: Few = 20
    seeds: Few = 3  # a trial's score is its mean over these
    fresh_seeds: Few = 5  # on which the winner is scored again
    stat: Literal["final", "auc"] = "final"
    prune: bool = True


@dataclass(frozen=True)
class Space:
    settings: TuneConfig
    fixed: list[str]
    axes: dict[str, BaseDistribution]  # a choice's values are text, as they were typed

    def extremes(self) -> dict[str, Sequence[Any]]:
        """The ends of each interval, and every choice."""
        return {
            key: axis.choices if isinstance(axis, CategoricalDistribution) else (axis.low, axis.high)  # type: ignore[attr-defined]
            for key, axis in self.axes.items()
        }


def read_space(overrides: Sequence[str]) -> Space:
    own, fixed, axes = {}, [], {}
    known = [f"tune.{name}" for name in vars(TuneConfig())]
    for key, text in {text.partition("=")[0].strip().lstrip("+~"): text for text in overrides}.items():
        if key.startswith("tune."):
            require(key in known, f"Unknown key {key}. {nearest_key(key, known)}")
            values = parse_override(text).values
            require(len(values) == 1, f"{key} takes one value.")
            own[key.removeprefix("tune.")] = values[0]
        elif not key.startswith("hydra") and (axis := _axis(text)) is not None:
            require(key != "seed", "A search does not choose seeds. Set their number with tune.seeds.")
            require(key not in ("env", "env.id"), "Returns of different envs cannot be ranked. Search one at a time.")
            axes[key] = axis
        else:
            fixed.append(text)
    require(axes, f"There is nothing to search. Give a key an interval or choices, such as {EXAMPLE}.")
    return Space(build(TuneConfig, own, "tune."), fixed, axes)


def _axis(text: str) -> BaseDistribution | None:
    """None for a plain value. What Hydra cannot read is left for composing to accept or explain."""
    try:
        override = OverridesParser.create().parse_override(text)
    except HydraException:
        return None
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        kind = IntDistribution if isinstance(sweep.start, int) else FloatDistribution
        require(sweep.tags <= {"log"}, f"Cannot search {text}: the only tag is log.")
        try:
            return kind(sweep.start, sweep.end, log="log" in sweep.tags)  # type: ignore[arg-type]
        except (ValueError, OverflowError):
            raise UsageError(f"Cannot search {text}: write its low end first, and above 0 for log.") from None
    if not isinstance(sweep, ChoiceSweep | RangeSweep):
        return None
    values = parse_override(text).values
    if isinstance(sweep, RangeSweep) and len(values) > 1 and all(isinstance(value, int) for value in values):
        return IntDistribution(min(values), max(values), step=abs(int(sweep.step)))
    return CategoricalDistribution(list(override.sweep_string_iterator()))


def compose(space: Space, params: Params, files: ConfigFiles) -> Plan:
    planned = plan([*space.fixed, *(f"{key}={value}" for key, value in params.items())], files=files)
    require(len(planned.jobs) == 1, "A search tunes one setup. Pick one of this experiment's arms with arm=NAME.")
    return planned


def check(space: Space, files: ConfigFiles) -> list[Plan]:
    """Refuse a value at the edge of the space that works neither alone nor beside the others' extremes."""
    extremes = space.extremes()
    contexts = [*({key: values[end] for key, values in extremes.items()} for end in (0, -1)), {}]
    plans = []
    for key, values in extremes.items():
        plans += [_first_valid(space, [context | {key: value} for context in contexts], files) for value in values]
        whole = type(flatten(to_plain(plans[-1].jobs[0].config)).get(key)) is int
        require(
            not (whole and isinstance(space.axes[key], FloatDistribution)),
            f'{key} takes whole numbers. Write "{key}=int(interval(LOW,HIGH))".',
        )
    return plans


def _first_valid(space: Space, candidates: list[Params], files: ConfigFiles) -> Plan:
    try:
        return compose(space, candidates[0], files)
    except UsageError:
        if len(candidates) == 1:
            raise
        return _first_valid(space, candidates[1:], files)


def remember(root: Path, overrides: list[str], files: ConfigFiles) -> None:
    """With the config files as they are now."""
    record = {"format": layout.FORMAT, "overrides": overrides, "config_dirs": [str(path) for path in files.folders]}
    write_text(root / layout.SWEEP, config_text(record | {"config_files": vars(files.take_snapshot())}))


def recall(root: Path) -> tuple[list[str], ConfigFiles]:
    """The overrides and config files that a search was started with. Like a run's, they may name no stored code."""
    record, snapshot = read_sweep(root), of_search(root)
    require(snapshot, f"{root} has lost its {layout.SWEEP}, which says what it searches.")
    overrides, folders = (convert(list[str], record.get(key), key) for key in ("overrides", "config_dirs"))
    fence_off(root)
    require(not (root / layout.STUDY).is_symlink(), f"{root / layout.STUDY} is a link. Put the file itself there.")
    return overrides, ConfigFiles([] if "config_files" in record else folders, vet=check_modules, snapshot=snapshot)
