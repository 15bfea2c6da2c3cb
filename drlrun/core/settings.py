"""The base of every config section, and the number types that say which values a key takes."""

import inspect
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    meaning: str

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


Count = Annotated[int, Range(1, 1e12, "a whole number from 1 to 1e12")]
CountOrZero = Annotated[int, Range(0, 1e12, "a whole number from 0 to 1e12")]
Fraction = Annotated[float, Range(0, 1, "a number from 0 to 1")]
PositiveFraction = Annotated[float, Range(math.ulp(0), 1, "a number above 0, up to 1")]
Positive = Annotated[float, Range(math.ulp(0), 1e30, "a finite number above 0")]
NonNegative = Annotated[float, Range(0, 1e30, "a finite number, 0 or more")]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A section of the config. Its fields give the types and YAML gives the values.

    `__post_init__` refuses values that do not go together.
    """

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
