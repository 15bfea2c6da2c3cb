"""Step two of composing a run: its layers of values, merged in order, each over the ones before it."""

import functools
from dataclasses import dataclass, field
from typing import Self

from drlrun.config.catalog import GROUPS
from drlrun.config.values import Values, dotted, nest, stacked
from drlrun.core.errors import require

EXPERIMENT, TYPED = "experiment", "command line"
_NOT_SETTINGS = (*GROUPS, "default_estimator", "default_network", "default_hidden", "arm", "preset_keys")


@dataclass(frozen=True)
class Layer:
    source: str
    values: Values
    chosen: Values = field(default_factory=dict)  # the options that it names

    @classmethod
    def of(cls, source: str, written: Values) -> Self:
        values = {key: value for key, value in written.items() if key not in _NOT_SETTINGS}
        return cls(source, values, {key: value for key, value in written.items() if key in _NOT_SETTINGS})

    @classmethod
    def of_option(cls, group: str, written: Values) -> Self:
        """An option's file may name a network or an estimator, which is then the default."""
        for key in ("algo", "env", "preset", "experiment"):
            require(key not in written, f"The {group} file sets `{key}`, which only an experiment can choose.")
        parts = [key for key in ("network", "estimator") if written.get(key, "auto") not in ("auto", None)]
        return cls.of(group, written | {f"default_{key}": written[key] for key in parts})


class Merged:
    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        self.tree = nest(*(layer.values for layer in layers))
        self.chosen = stacked(*(layer.chosen for layer in layers))

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        """Where each key's value came from."""
        return dotted(nest(*(dict.fromkeys(layer.values, layer.source) for layer in self.layers)))

    def given_by(self, source: str) -> Values:
        """The values from this source that no later layer replaced."""
        values = stacked(*(layer.values for layer in self.layers if layer.source == source))
        return {key: value for key, value in values.items() if self.sources.get(key) == source}
