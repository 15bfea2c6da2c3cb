"""One run's config: choose the groups, merge their layers in order, and check the result."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drlrun.config import older
from drlrun.config.checks import bad_arguments_refused, checked
from drlrun.config.choices import choose, choose_parts
from drlrun.config.files import ConfigFiles
from drlrun.config.interpolation import CHOICES, resolve
from drlrun.config.layers import EXPERIMENT, TYPED, Layer, Merged
from drlrun.config.presets import find_preset
from drlrun.config.schema import RunConfig
from drlrun.config.typed import build, convert, field_types
from drlrun.config.values import Values, dotted, is_stored, nest, only, stacked, without
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.records import read_config
from drlrun.core.registry import lookup
from drlrun.core.settings import Location
from drlrun.envs.make import Spaces, describe
from drlrun.envs.settings import EnvConfig
from drlrun.nets.encoders import default_network, is_small

# The settings that a run's weights only make sense with.
FOLLOW_WEIGHTS = ("network", "env.normalize_observations", "env.normalizer")


@dataclass(frozen=True)
class Composed:
    config: RunConfig
    choices: dict[str, str | None]  # the option taken in each group
    asked: Values  # the options and values that the experiment and the command line gave
    sources: dict[str, str]  # where each key's value came from
    hydra: Values  # what `${hydra:...}` reads


class Composer:
    """Composes any number of runs, making each distinct env only once."""

    def __init__(self, files: ConfigFiles) -> None:
        self.files = files
        self._spaces: dict[str, Spaces] = {}

    def spaces(self, env: EnvConfig) -> Spaces:
        if repr(env) not in self._spaces:
            with bad_arguments_refused(env):
                self._spaces[repr(env)] = describe(env)
        return self._spaces[repr(env)]

    def compose(self, experiment: Values, typed: Values, hydra: Values | None = None) -> Composed:
        """Both requests hold values under dotted keys, and options under the names of groups."""
        files = self.files
        choices, requests = choose(files, experiment, typed)
        choices["preset"], preset = find_preset(files, choices)
        base = Layer.of("config.yaml", files.base)
        algo = Layer.of_option("algo", files.named("algo", choices["algo"]))
        tuning = [Layer.of_option("env", files.read("env", choices["env"])), Layer.of_option("preset", preset)]

        # The network and the estimator are chosen last, since they depend on what the other layers say.
        hydra = (hydra or {}) | {CHOICES: choices}
        look_up = functools.partial(self._resolved, Merged(base, algo, *tuning, *requests), hydra)
        agent = lookup("algo", convert(str, look_up("algo", "name"), "algo.name"))
        env = build(EnvConfig, look_up("env"), "env.")
        if not (files.snapshot or is_stored(experiment)):  # a search's or a run's record may be someone else's
            env.vouch()
        copies = typed.get("env.num_envs", 1), typed.get("env.subprocesses", False)
        require(
            not env.single or copies == (1, False),
            "env.single=true is one copy, in this process. Leave out env.num_envs and env.subprocesses.",
        )
        spaces = self.spaces(env)
        tuning += _inherited(look_up("init_from"))
        usual = {"network": default_network(spaces.observations)} | ({"estimator": ""} if agent.uses_estimator else {})
        parts, requests = choose_parts(files, usual, [base, algo, *tuning], requests)
        hydra[CHOICES] = choices = choices | {"estimator": None} | parts
        part_files = [Layer.of(group, files.named(group, name)) for group, name in parts.items()]
        algo = _for_network(algo, part_files[0].values["network.name"], spaces)

        merged = Merged(base, *part_files, algo, *tuning, _cleared(agent.Config, requests), *requests)
        settled = {"env.action_mask": bool(spaces.observations.mask_size)}
        config = checked(nest(self._resolved(merged, hydra), settled), merged, choices, spaces)
        asked = Merged(*requests).chosen | merged.given_by(EXPERIMENT) | merged.given_by(TYPED)
        return Composed(config, choices, asked, merged.sources, hydra)

    def _resolved(self, merged: Merged, hydra: Values, *path: str) -> Any:
        """The plain value at this path, or with none the whole config."""
        tree = merged.tree
        if self.files.snapshot:  # its files know nothing of later keys
            keys = [key for key, has_default in older.absent(tree) if not has_default]
            tree = nest(tree, older.added(tree, [key for key in keys if key.startswith(".".join(path))]))
        value = resolve(tree, hydra, *path)
        self.files.vet(nest({".".join(path): value}) if path else value)
        return value


def _inherited(init_from: Any) -> list[Layer]:
    folder = Path(convert(Location | None, init_from, "init_from") or "")
    if not (folder.is_absolute() and layout.is_run(folder)):  # a wrong path is refused with the other checks
        return []
    theirs = read_config(folder)
    values = only(dotted(theirs) | older.lacking(theirs), *FOLLOW_WEIGHTS)
    require("${" not in repr(values), f"The config of {folder} holds a ${{...}}, which no run writes.")
    return [Layer("init_from", {"network": {}} | values, {"default_network": values.get("network.name")})]


def _for_network(algo: Layer, network: str, spaces: Spaces) -> Layer:
    """An algorithm's file is written for any network, and each takes the keys that it has.

    Its `default_hidden` gives an mlp's layers for a small env, and for any other.
    """
    if network == "mlp" and (hidden := algo.chosen.get("default_hidden")):
        small, large = hidden
        algo = dataclasses.replace(algo, values={"network.hidden": small if is_small(spaces) else large} | algo.values)
    known = [f"network.{name}" for name in field_types(lookup("network", network).Config)]
    return dataclasses.replace(algo, values=without(algo.values, "network") | only(algo.values, *known))


def _cleared(section: Any, requests: list[Layer]) -> Layer:
    """Null for the algorithm's keys that would win over the alternative that was asked for."""
    keys = [key for key in section.alternatives if key in field_types(section)]
    asked = stacked(*(layer.values for layer in requests))
    first_asked = next((rank for rank, key in enumerate(keys) if asked.get(f"algo.{key}")), 0)
    return Layer("", {f"algo.{key}": None for key in keys[:first_asked]})
