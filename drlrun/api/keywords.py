"""From the strings, dicts and keywords of a Python call to overrides."""

import os
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Union, get_args, get_origin

import numpy as np

from drlrun.api.code import ENV_KEYS, KINDS, Names
from drlrun.config.files import ConfigFiles
from drlrun.config.overrides import Override, parse_override
from drlrun.config.plugins import load_plugins
from drlrun.config.schema import RunConfig
from drlrun.config.typed import field_types
from drlrun.config.values import DELETE, Values, dotted
from drlrun.core.errors import require
from drlrun.core.registry import registered

Settings = str | Mapping[str, Any]


def single_values(arguments: Sequence[Settings], keywords: Values) -> Values:
    """For a stored run, where nothing is swept."""
    texts, values = _split(arguments, keywords)
    overrides = [*map(parse_override, texts)]
    for override in overrides:
        require(not override.sweep and override.values[0] is not DELETE, f"Give {override.key} one value.")
    plain = {key: x if key in (*ENV_KEYS, *KINDS) else Override.of(key, x).values[0] for key, x in values.items()}
    return {override.key: override.values[0] for override in overrides} | plain


def _split(arguments: Sequence[Settings], keywords: Values) -> tuple[list[str], Values]:
    """The override strings, and all other values by dotted key. Of two for one key, the later counts."""
    for argument in arguments:
        require(
            isinstance(argument, Mapping) or (isinstance(argument, str) and ("=" in argument or "~" in argument)),
            f'Settings are keywords, dicts or "KEY=VALUE" strings. Give {argument!r} its keyword, as in env=MyEnv.',
        )
    mappings = [*(argument for argument in arguments if isinstance(argument, Mapping)), keywords]
    values = {key: value for mapping in mappings for key, value in dotted(mapping).items()}
    return [argument for argument in arguments if isinstance(argument, str)], values


def as_overrides(arguments: Sequence[Settings], keywords: Values, files: ConfigFiles, sweep: bool) -> list[Override]:
    texts, values = _split(arguments, keywords)
    overrides = [parse_override(text, files.options) for text in texts]
    _load_plugins(overrides, values, files)
    names = Names()
    values |= {key: names.within(key, values[key]) for key in KINDS if key in values}  # their classes say so too
    for key, value in values.items():
        if _is_axis(key, value, sweep):
            overrides.append(Override.of(key, (names.within(key, one) for one in value), sweep=True))
        else:
            overrides.append(Override.of(key, names.within(key, value)))
    return overrides


def _load_plugins(overrides: list[Override], values: Values, files: ConfigFiles) -> None:
    """Now, since their classes say which of their keys take lists."""
    given = {override.key: override.values[0] for override in overrides if not override.sweep} | values
    experiment = given.get("experiment")
    study = files.study({"experiment": experiment}) if isinstance(experiment, str) else {}
    plugins = (study | given).get("plugins", [])
    load_plugins([name for name in _leaves(plugins) if isinstance(name, str)])


def _leaves(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, list | tuple) else [value]


def _is_axis(key: str, value: Any, sweep: bool) -> bool:
    """Whether these are several values for the key, as against one value that is a list."""
    if isinstance(value, str | bytes | Mapping | os.PathLike | type) or not isinstance(value, Iterable):
        return False
    if getattr(value, "ndim", 1) == 0:  # NumPy's and torch's single numbers
        return False
    kinds = list(_types_of(key))
    if Any in kinds:  # an env's own argument, of which nothing is known
        return sweep and not isinstance(value, tuple)
    return isinstance(value, range | Iterator) or _depth(value) > max(map(_list_depth, kinds), default=0)


def _depth(value: Any) -> int:
    if isinstance(value, list | tuple | set):
        return 1 + max(map(_depth, value), default=0)
    return int(np.ndim(value)) if hasattr(value, "ndim") else 0


def _list_depth(kind: Any) -> int:
    lists = [option for option in _alternatives(kind) if (get_origin(option) or option) in (list, tuple)]
    return max((1 + max(map(_list_depth, get_args(option)), default=0) for option in lists), default=0)


def _types_of(key: str) -> Iterator[Any]:
    """The key's type in every config that has it."""
    first, _, rest = key.partition(".")
    if first in ("algo", "network") and rest:
        for entry in registered(first).values():  # type: ignore[arg-type]
            yield from _descend(entry.Config, rest.split("."))
    else:
        yield from _descend(RunConfig, key.split("."))


def _descend(kind: Any, path: list[str]) -> Iterator[Any]:
    if not path or kind is Any:
        yield kind
        return
    for option in _alternatives(kind):
        if hasattr(option, "__dataclass_fields__") and path[0] in field_types(option):
            yield from _descend(field_types(option)[path[0]], path[1:])
        elif (get_origin(option) or option) is dict:
            yield from _descend((Any, *get_args(option))[-1], path[1:])


def _alternatives(kind: Any) -> list[Any]:
    """The types in a union, without their annotations."""
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, types.UnionType):
        return [option for argument in get_args(kind) for option in _alternatives(argument)]
    return [kind]
