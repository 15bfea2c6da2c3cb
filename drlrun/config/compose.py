"""Stack one run's values: the base, the group files, the preset, init_from, the experiment and the command line."""

import dataclasses
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from drlrun.config.catalog import GROUPS
from drlrun.config.files import ConfigFiles, explained
from drlrun.config.plugins import load_plugins
from drlrun.config.refusals import bad_arguments_refused, refuse_unused, unknown_key, unused_keys
from drlrun.config.schema import RunConfig, parse
from drlrun.config.typed import build, convert, field_types, has_default
from drlrun.config.values import DELETE, IgnoredKeyError, Values, dotted, nest, under, within, without
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.records import read_config
from drlrun.core.registry import Kind, lookup, registered
from drlrun.envs.make import Spaces, describe
from drlrun.envs.settings import EnvConfig
from drlrun.nets.encoders import default_network

PATH_KEYS = ("init_from", "reward_from", "algo.dataset", "algo.expert")
# Three ways to size a batch. The earlier ones win where they are set, so choosing a later one switches them off.
BATCH_SIZES = ("algo.steps_per_batch", "algo.episodes_per_batch", "algo.rollout_steps")
NORMALIZING = "env.normalize_observations"
BOOKKEEPING = (*GROUPS, "arm", "preset_keys", "default_estimator", "default_network")
_ENV_ID = re.compile(r":|/|-v\d+$")


@dataclass(frozen=True)
class Composed:
    config: RunConfig
    choices: dict[str, str | None]  # the option taken in each group
    layers: dict[str, Values]  # by where they came from, lowest first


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
        """Both layers hold values under dotted keys, and choices under the names of groups."""
        unresolved = nest(self.files.base, experiment, typed)
        self.files.vet(unresolved)
        load_plugins(unresolved.get("plugins", []))
        experiment, typed = self._spell_out(experiment), self._spell_out(typed)
        if "env" in typed and typed["env"] != experiment.get("env"):
            experiment = without(experiment, "env.id", "env.kwargs") if "env.id" in experiment else experiment
        asked = experiment | typed
        choices: dict[str, Any] = {group: asked.get(group, self.files.base[group]) for group in GROUPS}
        if "env.id" in asked and "env" not in asked:
            choices["env"] = "gym"
        choices["preset"] = self._preset(choices)
        layers = {
            "config.yaml": self.files.base,
            "algo": self._option("algo", choices["algo"]),
            "env": self.files.read("env", choices["env"]),
            "preset": self.files.read("preset", choices["preset"]) if choices["preset"] else {},
            "init_from": {},
            "experiment": experiment,
            "command line": typed,
        }
        tree = self._tree(layers)
        if inherited := _inherited(tree.get("init_from")):
            layers |= {name: without(layers[name], "network", *inherited) for name in ("algo", "env", "preset")}
            layers["init_from"] = inherited
        agent = lookup("algo", convert(str, tree.get("algo", {}).get("name"), "algo.name"))
        spaces = self.spaces(build(EnvConfig, tree.get("env"), "env."))
        layers = self._with_group("network", default_network(spaces.observations), layers, choices)
        if agent.uses_estimator:
            layers = self._with_group("estimator", "", layers, choices)
        else:
            choices["estimator"] = None
        record = {"experiment": choices["experiment"], "arm": asked.get("arm"), "preset": choices["preset"]}
        return Composed(_checked(self._tree(layers), layers, record, spaces), choices, layers)

    def defaults(self, config: dict[str, Any]) -> Values:
        """What the files give to the algorithm, network and estimator that a config names."""
        named = dotted(config)
        values = dict(self.files.base)
        if named.get("estimator.name") in self.files.options("estimator"):
            values |= self.files.read("estimator", named["estimator.name"])
        network, algo = self._option("network", named["network.name"]), self._option("algo", named["algo.name"])
        return _settings(values | network | algo)

    def _tree(self, layers: dict[str, Values]) -> dict[str, Any]:
        tree: Any = nest(*map(_settings, layers.values()))
        if "${" in repr(tree):
            with explained("Cannot resolve a ${...} in the config"):
                tree = OmegaConf.to_container(OmegaConf.create(tree), resolve=True)
        self.files.vet(tree)
        return tree

    def _spell_out(self, layer: Values) -> Values:
        """The layer with each group's choice as the exact name of an option."""
        layer = dict(layer)
        for group in ("algo", "network", "estimator"):
            if f"{group}.name" in layer:
                layer.setdefault(group, layer.pop(f"{group}.name"))
            if layer.get(group) is None or layer[group] is DELETE:
                layer.pop(group, None)
            else:
                others = [*registered(group), *(["auto"] if group != "algo" else [])]  # type: ignore[arg-type]
                layer[group] = self.files.match(group, layer[group], others)
        if "preset" in layer:
            off = layer["preset"] in (None, DELETE, False)
            layer["preset"] = self.files.match("preset", "none" if off else layer["preset"], ["auto", "none"])
        return layer | self._env_choice(layer["env"], layer) if "env" in layer else layer

    def _env_choice(self, name: Any, layer: Values) -> Values:
        """`env=CartPole-v1` means the file that has that id, or else any env by its id."""
        if name in self.files.options("env") or not _ENV_ID.search(str(name)):
            return {"env": self.files.match("env", name)}
        for option in self.files.options("env"):
            if str(self.files.read("env", option).get("env.id")).lower() == str(name).lower():
                return {"env": option}
        return {"env": "gym", "env.id": layer.get("env.id", name)}

    def _preset(self, choices: dict[str, Any]) -> str | None:
        name = f"{choices['algo']}_{choices['env']}" if choices["preset"] == "auto" else choices["preset"]
        return name if name in self.files.options("preset") else None

    def _option(self, group: Kind, name: str) -> Values:
        """An option's file. A plugin's class needs none: it has its dataclass's defaults, over its parent's file."""
        options = self.files.options(group)
        if name in options:
            return {f"{group}.name": name} | self.files.read(group, name)
        plugin = lookup(group, name)
        names = {entry: known for known, entry in registered(group).items() if known in options}
        parent = next((names[base] for base in plugin.__mro__ if base in names), None)
        inherited = self.files.read(group, parent) if parent else self.files.shared(group)
        wanted = {field.name for field in dataclasses.fields(plugin.Config) if not has_default(field)}
        own = {f"{group}.{key}": value for key, value in under(inherited, group).items() if key.split(".")[0] in wanted}
        return without(inherited, group) | own | {f"{group}.name": name}

    def _with_group(self, group: Any, fallback: str, layers: dict[str, Values], choices: Values) -> dict[str, Values]:
        """Add the network's or the estimator's file, and drop the values that were meant for another option."""
        layers = dict(layers)
        chosen = nest(*layers.values()).get(f"default_{group}", fallback)
        below = ["algo", "env", "preset", "init_from"]
        for rank in ("experiment", "command line"):
            choice = layers[rank].get(group, "auto")
            if choice != "auto":
                # Naming the option that was coming anyway keeps its tuning, but nothing that makes it another.
                stale = [group] if choice != chosen else [f"{group}.{key}" for key in ("name", "target", "baseline")]
                layers |= {name: without(layers[name], *stale) for name in below}
                chosen = choice
            below = [*below, rank]
        choices[group] = chosen = self.files.match(group, chosen, [*registered(group)])
        values = self._option(group, chosen)
        if group == "network":  # an algorithm's defaults are written for whichever network has those keys
            fields = field_types(lookup(group, values["network.name"]).Config)
            foreign = [f"network.{key}" for key in under(layers["algo"], group) if key not in fields]
            layers["algo"] = without(layers["algo"], *foreign)
        return {"config.yaml": layers.pop("config.yaml"), group: values} | layers


def _inherited(init_from: Any) -> Values:
    """The settings of that run which its weights only make sense with."""
    folder = Path(str(_absolute(init_from)))
    if not (folder.is_absolute() and layout.is_run(folder)):  # a wrong path is refused with the other checks
        return {}
    theirs = dotted(read_config(folder))
    values = {key: value for key, value in theirs.items() if within(key, "network") or key == NORMALIZING}
    require("${" not in repr(values), f"The config of {folder} holds a ${{...}}, which no run writes.")
    return without(values, "network.name") | {"default_network": theirs.get("network.name")}


def _settings(layer: Values) -> Values:
    return {key: value for key, value in layer.items() if key not in BOOKKEEPING}


def _checked(tree: dict[str, Any], layers: dict[str, Values], record: Values, spaces: Spaces) -> RunConfig:
    asked = layers["experiment"] | layers["command line"]
    paths = {key: _absolute(value) for key, value in dotted(tree).items() if key in PATH_KEYS}
    sized_by = next((rank for rank, key in enumerate(BATCH_SIZES) if asked.get(key)), 0)
    displaced = {key: None for key in BATCH_SIZES[:sized_by] if key in dotted(tree)}
    try:
        config = parse(nest(record, {"preset_keys": []}, tree, paths, displaced))
    except IgnoredKeyError as error:
        raise unknown_key(error.key, tree, layers) from None
    unused = unused_keys(config, spaces)
    refuse_unused(unused, layers)
    from_preset = without(_settings(layers["preset"]), *_settings(asked), *displaced, *unused)
    return dataclasses.replace(config, preset_keys=list(from_preset))


def _absolute(value: Any) -> Any:
    """A path that still means the same when the run is resumed from another folder."""
    if not isinstance(value, str) or value in (*registered("expert"), "auto"):
        return value
    path = os.path.expanduser(value)  # noqa: PTH111  (pathlib raises on an unknown user or an overlong name)
    return str(Path(path).absolute()) if os.path.lexists(path) else value
