"""Step three of composing a run: refusing unknown keys, keys without effect, and arguments that an env rejects."""

import contextlib
import dataclasses
import itertools
import traceback
from collections.abc import Iterator
from typing import Any

from drlrun.config.catalog import GROUPS
from drlrun.config.layers import EXPERIMENT, TYPED, Merged
from drlrun.config.schema import RunConfig, parse
from drlrun.config.typed import field_types
from drlrun.config.values import IgnoredKeyError, is_stored, nearest_key, only, stacked, within, without
from drlrun.core.errors import UsageError
from drlrun.core.registry import lookup, registered
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig

LIBRARIES = {"contextlib", "drlrun", "gymnasium", "numpy", "ale_py", "minatar", "mujoco"}


def checked(tree: dict[str, Any], merged: Merged, choices: dict[str, Any], spaces: Spaces) -> RunConfig:
    """The typed config, with a record of where its values came from."""
    record = {"experiment": choices["experiment"], "arm": merged.chosen.get("arm"), "preset": choices["preset"]}
    try:
        config = parse(record | {"preset_keys": []} | tree)
    except IgnoredKeyError as error:
        raise _unknown_key(error.key, tree, merged) from None
    unused = _unused_keys(config, spaces)
    _refuse_unused(unused, merged)
    return dataclasses.replace(config, preset_keys=list(without(merged.given_by("preset"), *unused)))


def _unused_keys(config: RunConfig, spaces: Spaces) -> dict[str, str]:
    """Keys and whole sections without effect on this run, each with the reason."""
    unused = config.unused() | lookup("algo", config.algo.name).unused(config.blueprint(spaces))
    return unused if config.estimator else unused | {"estimator": f"{config.algo.name} takes no estimator"}


def _refuse_unused(unused: dict[str, str], merged: Merged) -> None:
    """Only the user's own keys count. Their file may repeat what is already so, and a stored config has every key."""
    lower = itertools.takewhile(lambda layer: layer.source != EXPERIMENT, merged.layers)
    beneath = stacked(*(layer.values for layer in lower))
    written = {} if is_stored(merged.chosen) else merged.given_by(EXPERIMENT)
    changed = [key for key, value in written.items() if value != beneath.get(key)]
    typed = merged.layers[-1]
    for key in (*(key for key, value in (typed.chosen | typed.values).items() if value != "auto"), *changed):
        for section, reason in unused.items():
            if within(key, section):
                raise IgnoredKeyError(key, f"{key} would have no effect: {reason.removesuffix('.')}. Leave it out.")


def _unknown_key(key: str, tree: dict[str, Any], merged: Merged) -> IgnoredKeyError:
    """Say where the key was written, and which one was probably meant."""
    written, source = next(iter(only(merged.sources, key).items()), (key, TYPED))
    others = [layer.values for layer in merged.layers if layer.source not in (source, TYPED)]
    known = {*GROUPS, *itertools.chain(*others)}
    owner = ""
    for kind in ("algo", "network"):
        name = tree.get(kind, {}).get("name")
        if name in registered(kind):
            known |= {f"{kind}.{field}" for field in field_types(lookup(kind, name).Config)}
            owner = f" for {kind} {name}" if within(key, kind) else owner
    where = "" if source == TYPED else f" in the {source} file"
    hint = nearest_key(written, sorted(other for other in known if not within(other, key)))
    return IgnoredKeyError(key, f"Unknown key {written}{owner}{where}. {hint}")


@contextlib.contextmanager
def bad_arguments_refused(env: EnvConfig) -> Iterator[None]:
    """A library's env that fails on its arguments is a mistake in the config. The user's code keeps its traceback."""
    try:
        yield
    except Exception as error:
        given = " and ".join(f"env.{key}={value}" for key in ("kwargs", "wrappers") if (value := getattr(env, key)))
        modules = {frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)}
        if isinstance(error, UsageError) or not given or any(name.split(".")[0] not in LIBRARIES for name in modules):
            raise
        raise UsageError(f"{env.id} cannot be made with {given}. {type(error).__name__}: {error}") from None
