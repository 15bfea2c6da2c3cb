"""Step two of composing a run: its layers of values, merged in order, each over the ones before it."""

import functools
from dataclasses import dataclass, field
from typing import Any, Self

from omegaconf import OmegaConf

from drlrun.config.catalog import GROUPS
from drlrun.config.hydra_adapter import explained
from drlrun.config.values import Values, dotted, nest

EXPERIMENT, TYPED = "experiment", "command line"
_NOT_SETTINGS = (*GROUPS, "default_estimator", "default_network", "arm", "preset_keys")


@dataclass(frozen=True)
class Layer:
    source: str
    values: Values
    chosen: Values = field(default_factory=dict)  # the options that it names

    @classmethod
    def of(cls, source: str, written: Values) -> Self:
        values = {key: value for key, value in written.items() if key not in _NOT_SETTINGS}
        return cls(source, values, {key: value for key, value in written.items() if key in _NOT_SETTINGS})


class Merged:
    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        self.tree = nest(*(layer.values for layer in layers))
        self.chosen = {key: name for layer in layers for key, name in layer.chosen.items()}

    def get(self, *path: str) -> Any:
        """The value at this path, or with none the whole tree, each `${...}` in it resolved."""
        with explained("Cannot resolve a ${...} in the config"):
            node: Any = OmegaConf.create(self.tree) if "${" in repr(self.tree) else self.tree
            for name in path:
                node = node.get(name)
            return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        """Where each key's value came from."""
        return dotted(nest(*(dict.fromkeys(layer.values, layer.source) for layer in self.layers)))

    def given_by(self, source: str) -> Values:
        """The values from this source that no later layer replaced."""
        values = {key: value for layer in self.layers if layer.source == source for key, value in layer.values.items()}
        return {key: value for key, value in values.items() if self.sources.get(key) == source}
