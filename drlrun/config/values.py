"""Config values as a flat mapping from dotted keys, the form in which layers are stacked."""

from collections.abc import Iterable, Mapping
from typing import Any

from drlrun.core.errors import UsageError, suggestion

Values = dict[str, Any]

DELETE = object()  # the value of `~key`


class IgnoredKeyError(UsageError):
    """A key that is unknown, or that this config leaves without effect."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def as_text(value: Any) -> str:
    """A value as one would type it."""
    if isinstance(value, list):
        return f"[{','.join(map(as_text, value))}]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def is_hydra(key: str) -> bool:
    return key.startswith(("hydra.", "hydra/"))


def is_stored(values: Values) -> bool:
    """Whether these are a run's own config.yaml, as with `--config-dir RUN`."""
    return "preset_keys" in values


def within(key: str, section: str) -> bool:
    return key == section or key.startswith(f"{section}.")


def without(values: Values, *sections: str) -> Values:
    return {key: value for key, value in values.items() if not any(within(key, section) for section in sections)}


def only(values: Values, *sections: str) -> Values:
    return {key: value for key, value in values.items() if any(within(key, section) for section in sections)}


def under(values: Values, section: str) -> Values:
    """The section's own keys, without its name."""
    prefix = f"{section}."
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def stacked(*layers: Values) -> Values:
    return {key: value for layer in layers for key, value in layer.items()}


def dotted(tree: Mapping[Any, Any], prefix: str = "") -> Values:
    """Flatten a tree. A mapping whose keys are not all text, like {0: a}, is one value."""
    values: Values = {}
    for key, value in tree.items():
        if isinstance(value, dict) and value and all(isinstance(name, str) for name in value):
            values |= dotted(value, f"{prefix}{key}.")
        else:
            values[f"{prefix}{key}"] = value
    return values


def nest(*layers: Values) -> dict[str, Any]:
    """The tree that the layers make, each over the ones before it."""
    tree: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            *path, last = key.split(".")
            node = tree
            for name in path:
                node[name] = dict(node[name]) if isinstance(node.get(name), dict) else {}
                node = node[name]
            if value is DELETE:
                node.pop(last, None)
            else:
                node[last] = value
    return tree


def overlaid(lower: Any, upper: Any) -> Any:
    """Two mappings merged key by key, at any depth. Any other value is replaced."""
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: overlaid(lower.get(key), value) for key, value in upper.items()}
    return upper


def nearest_key(key: str, known: Iterable[str]) -> str:
    """Like `suggestion`, but a right name in the wrong section, such as `lr`, comes first."""
    known = list(known)
    namesakes = [other for other in known if other.split(".")[-1] == key.split(".")[-1]]
    if namesakes:
        return f"Did you mean {' or '.join(namesakes)}?"
    section = key.rpartition(".")[0]
    siblings = [other.rpartition(".")[2] for other in known if other.rpartition(".")[0] == section]
    hint = suggestion(key.rpartition(".")[2], siblings) if siblings else suggestion(key, known)
    return hint.replace("mean ", f"mean {section}.") if section and siblings else hint
