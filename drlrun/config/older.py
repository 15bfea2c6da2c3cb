"""A stored config keeps the behaviour that it was trained with, whatever keys and defaults came later."""

import dataclasses
import functools
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from drlrun.config.catalog import GROUPS
from drlrun.config.plugins import load_plugins
from drlrun.config.schema import RunConfig, parse
from drlrun.config.snapshot import format1
from drlrun.config.typed import field_types, has_default
from drlrun.config.values import Values, dotted, nest
from drlrun.core.added_keys import ADDED, meaning
from drlrun.core.registry import registered
from drlrun.estimators.settings import EstimatorConfig

if TYPE_CHECKING:
    from drlrun.config.files import ConfigFiles


def parse_stored(plain: dict[str, Any]) -> RunConfig:
    load_plugins(plain.get("plugins", []))
    return parse(nest(plain, lacking(plain)))


def lacking(plain: dict[str, Any]) -> Values:
    """What the keys that a stored config lacks mean. One that it should have had gets a notice."""
    keys = [key for key, _ in absent(plain)]
    defaults = _format1_defaults(dotted(plain)) if keys else {}
    lost = {key: defaults[key] for key in keys if defaults.get(key, "???") != "???"}
    for key, value in lost.items():
        _notice_once(f"The stored config has no {key}, which takes the default that it first had: {value}.")
    return added(nest(plain, lost), [key for key in keys if key not in lost]) | lost


def added(plain: dict[str, Any], keys: list[str]) -> Values:
    """The values of those of these keys that are newer than the config."""
    return {key: meaning(key, dotted(plain)) for key in keys if key in ADDED}


def absent(plain: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """Today's keys that a config lacks, and whether each has a default in its dataclass."""
    named = dotted(plain)
    algo, network = (registered(kind).get(str(named.get(f"{kind}.name"))) for kind in ("algo", "network"))  # type: ignore[arg-type]
    estimator = EstimatorConfig if algo and algo.uses_estimator else None
    sections = {"algo": algo and algo.Config, "network": network and network.Config, "estimator": estimator}

    def walk(section: Any, given: Any, prefix: str) -> Iterator[tuple[str, bool]]:
        for field in dataclasses.fields(section) if isinstance(given, dict) else ():
            key = prefix + field.name
            kind = sections.get(key, field_types(section).get(field.name))
            if dataclasses.is_dataclass(kind):
                yield from walk(kind, given.get(field.name, {}), f"{key}.")
            elif kind and field.name not in given:
                yield key, has_default(field)

    return walk(RunConfig, plain, "")


def _format1_defaults(stored: Values) -> Values:
    """What the files gave to the estimator, network and algorithm that a config names."""
    files = _format1_files()
    values = dict(files.base)
    for group in ("estimator", "network", "algo"):
        name = str(stored.get(f"{group}.name"))
        if name in (*files.options(group), *registered(group)):  # type: ignore[arg-type]
            values |= files.named(group, name)
    return {key: value for key, value in values.items() if key not in GROUPS}


@functools.cache
def _format1_files() -> "ConfigFiles":
    from drlrun.config.files import ConfigFiles  # only now, since Hydra is slow to import

    return ConfigFiles(snapshot=format1())


@functools.cache
def _notice_once(text: str) -> None:
    logging.getLogger("drlrun").warning(text)
