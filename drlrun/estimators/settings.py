"""The `estimator` section of the config."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from drlrun.core.errors import require
from drlrun.core.registry import lookup
from drlrun.core.settings import Fraction, Range, Settings

Need = Literal["critic", "episodes", "other_episodes", "gradient", "n", "lam"]
Formula = TypeVar("Formula", bound=Callable[..., object])

UNDECLARED: tuple[Need, ...] = ("critic", "episodes", "n", "lam")
VALUE_TARGETS = {"monte_carlo": "reward_to_go", "td": "td", "lambda": "gae"}


def needs(*what: Need) -> Callable[[Formula], Formula]:
    """Declare what a target or baseline reads, so that it is given no more. Undeclared, it gets a critic and episodes.

    `episodes` are whole ones. `gradient` marks a baseline with a value for each episode and parameter.
    """

    def declare(formula: Formula) -> Formula:
        formula.__dict__["needs"] = frozenset(what)
        return formula

    return declare


@dataclass(frozen=True, kw_only=True)
class EstimatorConfig(Settings):
    name: str
    target: str
    baseline: str
    normalize: bool
    value_target: Literal["monte_carlo", "td", "lambda"]
    n: Annotated[int, Range(1, 1000, "a whole number from 1 to 1000")]
    lam: Fraction
    leave_one_out: bool
    discount_gradient: bool

    def __post_init__(self) -> None:
        require(
            not ("gradient" in self.needs and self.normalize),
            f"The {self.baseline} baseline gives no advantages to normalise. Set estimator.normalize=false.",
        )

    @property
    def needs(self) -> set[Need]:
        formulas = lookup("target", self.target), lookup("baseline", self.baseline)
        found = {need for formula in formulas for need in getattr(formula, "needs", UNDECLARED)}
        if "critic" in found:
            found |= lookup("target", VALUE_TARGETS[self.value_target]).needs
        if self.discount_gradient or "other_episodes" in found:
            found.add("episodes")
        return found

    def unused(self) -> dict[str, str]:
        reason = f"target {self.target} with baseline {self.baseline} does not use it"
        keys = {"n": "n", "lam": "lam", "value_target": "critic", "leave_one_out": "other_episodes"}
        return {f"estimator.{key}": reason for key, need in keys.items() if need not in self.needs}
