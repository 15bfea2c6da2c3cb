"""One run's config: choose the groups, merge their layers in order, and check the result."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drlrun.config.checks import bad_arguments_refused, checked
from drlrun.config.choices import choose
from drlrun.config.files import ConfigFiles
from drlrun.config.layers import EXPERIMENT, TYPED, Layer, Merged
from drlrun.config.plugins import load_plugins
from drlrun.config.schema import RunConfig
from drlrun.config.typed import build, convert, field_types
from drlrun.config.values import Values, dotted, nest, only, under, without
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.records import read_config
from drlrun.core.registry import lookup, registered
from drlrun.core.settings import Location
from drlrun.envs.make import Spaces, describe
from drlrun.envs.settings import EnvConfig
from drlrun.nets.encoders import default_network


@dataclass(frozen=True)
class Composed:
    config: RunConfig
    choices: dict[str, str | None]  # the option taken in each group
    asked: Values  # the options and values that the experiment and the command line gave
    sources: dict[str, str]  # where each key's value came from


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

    def compose(self, experiment: Values, typed: Values) -> Composed:
        """Both requests hold values under dotted keys, and options under the names of groups."""
        files = self.files
        load_plugins(self._vetted(nest(experiment, typed)).get("plugins", []))
        choices, experiment, typed = choose(files, experiment, typed)
        base = Layer.of("config.yaml", files.base)
        algo = Layer.of("algo", files.named("algo", choices["algo"]))
        tuning = [Layer.of(group, files.read(group, choices[group])) for group in ("env", "preset") if choices[group]]
        requests = [Layer.of(EXPERIMENT, experiment), Layer.of(TYPED, typed)]

        # The network and the estimator are chosen last, since they depend on what these layers say.
        outline = Merged(base, algo, *tuning, *requests)
        agent = lookup("algo", convert(str, outline.get("algo", "name"), "algo.name"))
        spaces = self.spaces(build(EnvConfig, self._vetted({"env": outline.get("env")})["env"], "env."))
        tuning += _inherited(outline.get("init_from"))
        named = Merged(base, algo, *tuning, *requests).chosen
        usual = {"network": named.get("default_network", default_network(spaces.observations))}
        usual |= {"estimator": named["default_estimator"]} if agent.uses_estimator else {}
        parts, requests = self._choose_parts(usual, requests)

        part_files = [Layer.of(group, files.named(group, name)) for group, name in parts.items()]
        algo = _for_network(algo, part_files[0].values["network.name"])
        merged = Merged(base, *part_files, algo, *tuning, _cleared(agent.Config, experiment | typed), *requests)

        choices |= {"estimator": None} | parts
        config = checked(self._vetted(merged.get()), merged, choices, spaces)
        asked = Merged(*requests).chosen | merged.given_by(EXPERIMENT) | merged.given_by(TYPED)
        return Composed(config, choices, asked, merged.sources)

    def _vetted(self, tree: dict[str, Any]) -> dict[str, Any]:
        self.files.vet(tree)
        return tree

    def _choose_parts(self, usual: dict[Any, str], requests: list[Layer]) -> tuple[Values, list[Layer]]:
        """The options that the run ends up with, and the requests, each preceded by the options that it chooses."""
        current = {group: self.files.match(group, name, [*registered(group)]) for group, name in usual.items()}
        layers = []
        for request in requests:
            for group in usual:
                if (name := request.chosen.get(group, "auto")) != "auto":
                    layers.append(self._switch(group, current[group], name))
                    current[group] = name
            layers.append(request)
        return current, layers

    def _switch(self, group: str, old: str, new: str) -> Layer:
        """Another option starts its section afresh. The same one keeps its tuning, and only insists on what it is."""
        values = only(self.files.named(group, new), group)
        if new == old:
            return Layer(group, only(values, f"{group}.name", "estimator.target", "estimator.baseline"))
        return Layer(group, {group: {}} | values)


def _inherited(init_from: Any) -> list[Layer]:
    """The settings of that run which its weights only make sense with."""
    folder = Path(convert(Location | None, init_from, "init_from") or "")
    if not (folder.is_absolute() and layout.is_run(folder)):  # a wrong path is refused with the other checks
        return []
    values = only(dotted(read_config(folder)), "network", "env.normalize_observations")
    require("${" not in repr(values), f"The config of {folder} holds a ${{...}}, which no run writes.")
    return [Layer("init_from", {"network": {}} | values, {"default_network": values.get("network.name")})]


def _for_network(algo: Layer, network: str) -> Layer:
    """An algorithm's file is written for any network, and each takes the keys that it has."""
    known = [f"network.{name}" for name in field_types(lookup("network", network).Config)]
    return dataclasses.replace(algo, values=without(algo.values, "network") | only(algo.values, *known))


def _cleared(section: Any, asked: Values) -> Layer:
    """Null for the algorithm's keys that would win over the alternative that was asked for."""
    keys = [key for key in section.alternatives if key in field_types(section)]
    first_asked = next((rank for rank, key in enumerate(keys) if under(asked, "algo").get(key)), 0)
    return Layer("", {f"algo.{key}": None for key in keys[:first_asked]})
