"""From the overrides of `drlrun variance` to one fixed policy's config, and the estimators to measure at it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from drlrun.config.compose import Composer
from drlrun.config.files import ConfigFiles
from drlrun.config.overrides import Override, parse_override
from drlrun.config.schema import RunConfig, to_plain
from drlrun.config.values import IgnoredKeyError, Values, as_text, dotted, within, without
from drlrun.core.errors import require
from drlrun.core.registry import lookup
from drlrun.estimators.settings import EstimatorConfig
from drlrun.nets.policies import StochasticPolicy
from drlrun.run.stored import load_config, new_policy

MOST_ROWS = 50
# REINFORCE collects the batches and fits the critic, by Monte Carlo for total_steps, but never steps its policy.
DEFAULTS = {"algo": "reinforce", "preset": "none", "total_steps": 50_000, "algo.lr_schedule": "linear"}
WITHOUT_EFFECT = (
    *("eval", "checkpoint", "experiment", "hydra", "device", "env.normalize_rewards", "env.solved_return"),
    *("algo.lr", "algo.entropy_weight", "estimator.value_target"),
)


@dataclass(frozen=True)
class Setup:
    config: RunConfig
    estimators: dict[str, EstimatorConfig]


def set_up(overrides: Sequence[str], files: ConfigFiles) -> Setup:
    items = {item.key: item for item in (parse_override(text, files.options) for text in overrides)}
    for key in items:
        require(
            not any(within(key, section) for section in WITHOUT_EFFECT),
            f"{key} would have no effect: `drlrun variance` measures gradients at a fixed policy. Leave it out.",
        )
    axes = [items.pop(key) for key in list(items) if within(key, "estimator")]
    for item in items.values():
        require(not item.sweep, f"{item.key} is given several values, which only the estimator's keys take here.")
    typed = dotted({key: item.values[0] for key, item in items.items()})
    algo = typed.get("algo", typed.get("algo.name", "reinforce"))
    require(
        str(algo).lower() == "reinforce",
        f"`drlrun variance` measures the estimators as reinforce uses them, so leave algo={algo} out. "
        "To measure at a policy that it trained, pass init_from=RUN.",
    )

    composer = Composer(files)
    defaults = DEFAULTS | (_settings_of(str(typed["init_from"])) if typed.get("init_from") else {})
    config = composer.compose(defaults, typed | {"estimator": "value_baseline"}).config
    shared = {key: value for key, value in typed.items() if not key.startswith("algo.value_")}
    estimators = _estimators(composer, defaults, shared, axes)
    for estimator in estimators.values():
        lookup("algo", "reinforce").check(replace(config, estimator=estimator).blueprint(composer.spaces(config.env)))
    return Setup(config, estimators)


def _settings_of(run: str) -> Values:
    """What a run's policy needs to mean the same here."""
    config = load_config(run)
    require(
        isinstance(new_policy(config), StochasticPolicy),
        f"init_from={run} was trained by {config.algo.name}, whose kind of policy the estimators do not take. "
        "Pass a run of a policy-gradient algorithm.",
    )
    plain = to_plain(config)
    return dotted({key: plain[key] for key in ("env", "network", "plugins")}) | {"algo.gamma": config.algo.gamma}


def _estimators(
    composer: Composer, defaults: Values, typed: Values, axes: list[Override]
) -> dict[str, EstimatorConfig]:
    """Every estimator, or those named, times the values of its keys. A key applies to the estimators that read it."""
    values = {axis.key: axis.values for axis in axes}
    defining = {"estimator.target", "estimator.baseline"} & set(values)
    values = {"estimator": ["gae"] if defining else composer.files.options("estimator")} | values
    count = math.prod(map(len, values.values()))
    require(count <= MOST_ROWS, f"That is {count:,} estimators, and the limit is {MOST_ROWS}. Name fewer.")
    rows, used = {}, {"estimator"}
    for combination in itertools.product(*values.values()):
        estimator, own = _compose(composer, defaults, typed, dict(zip(values, combination, strict=True)))
        name = f"{estimator.target}-{estimator.baseline}" if defining else estimator.name
        swept = [key for key in own if len(values[key]) > 1 and key not in {"estimator", *defining}]
        label = " ".join([name, *(f"{key.removeprefix('estimator.')}={as_text(own[key])}" for key in swept)])
        # Discounted, all rows estimate the same gradient.
        rows[label] = estimator if "estimator.discount_gradient" in own else replace(estimator, discount_gradient=True)
        used |= set(own)
    for key in values:
        require(key in used, f"{key} would have no effect: none of these estimators uses it. Leave it out.")
    return rows


def _compose(composer: Composer, defaults: Values, typed: Values, own: Values) -> tuple[EstimatorConfig, Values]:
    try:
        estimator = composer.compose(defaults, typed | own).config.estimator
    except IgnoredKeyError as error:
        if error.key not in own or error.key.removeprefix("estimator.") not in EstimatorConfig.__dataclass_fields__:
            raise
        return _compose(composer, defaults, typed, without(own, error.key))
    assert estimator
    return estimator, own
