"""policy.json: what rebuilds a run's policy without its env, and where possible without its algorithm's class."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from drlrun.algos.agent import Agent, Blueprint
from drlrun.config.older import added, lacking
from drlrun.config.schema import RunConfig
from drlrun.config.typed import build, convert, field_types
from drlrun.config.values import nest
from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.core.files import write_text
from drlrun.core.registry import lookup, registered
from drlrun.envs.make import Spaces
from drlrun.envs.plain import spaces_from_plain, spaces_to_plain
from drlrun.envs.settings import EnvConfig


class Recipe(NamedTuple):
    spaces: Spaces
    maker: type[Agent] | None  # the built-in class whose `make_policy` the algorithm has, if it has no other


def write_recipe(config: RunConfig, folder: Path, spaces: Spaces) -> None:
    owner = next(base for base in lookup("algo", config.algo.name).__mro__ if "make_policy" in vars(base))
    maker = owner.__name__ if owner in _built_in().values() else None
    plain = {"maker": maker, "spaces": spaces_to_plain(spaces)}
    write_text(folder / layout.POLICY, json.dumps(plain, default=lambda number: number.item()) + "\n")


def read_recipe(folder: Path) -> Recipe | None:
    """None for a run from before there was such a file."""
    path = folder / layout.POLICY
    if not path.is_file():
        return None
    try:
        plain = json.loads(path.read_bytes())
        return Recipe(spaces_from_plain(plain["spaces"]), _built_in().get(plain["maker"]))
    except Exception as error:  # Gymnasium refuses a bad space in many ways
        raise UsageError(f"{path} is damaged ({error}). Delete it, and the spaces are taken from the env.") from error


def maker_blueprint(maker: Any, plain: dict[str, Any], spaces: Spaces) -> Blueprint:
    """From the parts of a stored config that the maker knows. A plugin's own keys are no concern of the policy's."""
    keys = [f"algo.{key}" for key in field_types(maker.Config)]
    plain = nest(
        plain, added(plain, [key for key in keys if key.removeprefix("algo.") not in plain["algo"]]), lacking(plain)
    )
    return Blueprint(
        algo=build(maker.Config, {key: x for key, x in plain["algo"].items() if f"algo.{key}" in keys}, "algo."),
        env=build(EnvConfig, plain.get("env"), "env."),
        network=build(lookup("network", plain["network"]["name"]).Config, plain["network"], "network."),
        estimator=None,
        spaces=spaces,
        seed=convert(int, plain.get("seed"), "seed"),
        total_steps=convert(int, plain.get("total_steps"), "total_steps"),
    )


def _built_in() -> dict[str, type[Agent]]:
    bases = (base for algo in registered("algo").values() for base in algo.__mro__)
    return {base.__name__: base for base in bases if base.__module__.startswith("drlrun.algos.")}
