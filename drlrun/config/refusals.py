"""Refusing what the types let through: unknown keys, keys without effect, and arguments that an env rejects."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

from drlrun.config.catalog import GROUPS
from drlrun.config.schema import RunConfig
from drlrun.config.typed import field_types
from drlrun.config.values import IgnoredKeyError, Values, nearest_key, within
from drlrun.core.errors import UsageError
from drlrun.core.registry import lookup, registered
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig

LIBRARIES = {"contextlib", "drlrun", "gymnasium", "numpy", "ale_py", "minatar", "mujoco"}


def unused_keys(config: RunConfig, spaces: Spaces) -> dict[str, str]:
    """Keys and whole sections without effect on this run, each with the reason."""
    unused = config.unused() | lookup("algo", config.algo.name).unused(config.blueprint(spaces))
    return unused if config.estimator else unused | {"estimator": f"{config.algo.name} takes no estimator"}


def refuse_unused(unused: dict[str, str], layers: dict[str, Values]) -> None:
    """Only the user's own keys count. Their file may repeat what is already so, as a stored config.yaml does."""
    *lower, experiment, typed = layers.values()
    beneath = {key: value for layer in lower for key, value in layer.items()}
    changed = [key for key, value in experiment.items() if value != beneath.get(key) and key not in GROUPS]
    for key in (*typed, *changed):
        for section, reason in unused.items():
            if within(key, section) and typed.get(key) != "auto":
                raise IgnoredKeyError(key, f"{key} would have no effect: {reason.removesuffix('.')}. Leave it out.")


def unknown_key(key: str, tree: dict[str, Any], layers: dict[str, Values]) -> IgnoredKeyError:
    """Say where the key was written, and which one was probably meant."""
    setters = [(name, own) for name, layer in layers.items() for own in layer if within(own, key)]
    source, written = setters[-1] if setters else ("command line", key)
    known = {other for name, layer in layers.items() if name not in (source, "command line") for other in layer}
    owner = ""
    for kind in ("algo", "network"):
        name = tree.get(kind, {}).get("name")
        if name in registered(kind):
            known |= {f"{kind}.{field}" for field in field_types(lookup(kind, name).Config)}
            owner = f" for {kind} {name}" if within(key, kind) else owner
    where = "" if source == "command line" else f" in the {source} file"
    hint = nearest_key(written, sorted(other for other in known if not within(other, key) and "default_" not in other))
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
