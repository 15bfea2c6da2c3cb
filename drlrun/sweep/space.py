"""A search's arguments: its own settings, the values that stay fixed, and the space to search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, RangeSweep
from hydra.errors import HydraException
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from drlrun.config.overrides import parse_override
from drlrun.config.typed import build
from drlrun.config.values import nearest_key
from drlrun.core.errors import UsageError, require
from drlrun.core.settings import Range, Settings

Few = Annotated[int, Range(1, 10_000, "a whole number from 1 to 10,000")]
EXAMPLE = "'algo.lr=tag(log,interval(1e-4,1e-2))' or algo.epochs=2,4,8"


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
    sweep = override._value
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
