"""The base of every config section, and the types that say which values a key takes and what they mean."""

import inspect
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from drlrun.core.registry import Kind


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    meaning: str

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class OnDisk:
    """Marks a path. A run stores it as an absolute one, so that it means the same from any folder."""

    unless: Kind | None = None  # `auto` and the names registered as this kind are not paths

    @property
    def meaning(self) -> str:
        return "a path or a name" if self.unless else "a path"


@dataclass(frozen=True)
class StartsPolicy:
    """Marks a key that only sets where some of the policy's weights start, so that a loaded policy leaves it unused."""


Count = Annotated[int, Range(1, 1e12, "a whole number from 1 to 1e12")]
CountOrZero = Annotated[int, Range(0, 1e12, "a whole number from 0 to 1e12")]
Fraction = Annotated[float, Range(0, 1, "a number from 0 to 1")]
PositiveFraction = Annotated[float, Range(math.ulp(0), 1, "a number above 0, up to 1")]
Positive = Annotated[float, Range(math.ulp(0), 1e30, "a finite number above 0")]
NonNegative = Annotated[float, Range(0, 1e30, "a finite number, 0 or more")]
Location = Annotated[str, OnDisk()]
ExpertSource = Annotated[str, OnDisk(unless="expert")]
InitialSpread = Annotated[Positive, StartsPolicy()]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A section of the config. Its fields give the types and YAML gives the values.

    `__post_init__` refuses values that do not go together.
    """

    # Fields that are ways of saying one thing. The first that is set counts, so asking for one clears those before it.
    alternatives: ClassVar[tuple[str, ...]] = ()

    def unused(self) -> dict[str, str]:
        """Dotted keys or whole sections that these values leave without effect, each with the reason.

        Setting one of them is refused, since it would silently do nothing.
        """
        return {}


class Configurable:
    """A registered class names its config's dataclass once, as the type of its `config` attribute."""

    Config: ClassVar[type[Any]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if config := inspect.get_annotations(cls, eval_str=True).get("config"):
            cls.Config = config
