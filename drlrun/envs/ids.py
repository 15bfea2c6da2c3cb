"""What an `env.id` means: a registered id, or `SOURCE:Name`, where the source is a module or a file's path."""

import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version

from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.extras import require_extra
from drlrun.core.trust import fence, is_own
from drlrun.envs.sources import OLD_GYM, load_module, vouch_for

Creator = Callable[..., Any]  # an env's class, or a function that returns an env

IN_PYTHON = "__main__:"  # starts the id of a creator that no module holds
# Part of an id or entry point: the module that such envs need, and the extra that installs it.
EXTRAS = {
    "gymnasium.envs.box2d": ("Box2D", "box2d"),
    "gymnasium.envs.mujoco": ("mujoco", "mujoco"),
    "MinAtar/": ("minatar", "minatar"),
    "ALE/": ("ale_py", "atari"),
    "NoFrameskip-": ("ale_py", "atari"),
}

_handed_over: dict[str, Creator] = {}


def hand_over(creator: Creator, env_id: str | None = None) -> str:
    """The id to store for a class or function. With `env_id`, that id means this creator from now on.

    One from a notebook's cell or a script gets an id that resolves only in a process to which it was handed over.
    """
    require(callable(creator), f"An env is an id, a class or a function that returns one, not {creator!r}.")
    named = getattr(creator, "func", creator)  # of a partial
    source, name = getattr(named, "__module__", ""), getattr(named, "__name__", "env")
    importable = source != "__main__" and getattr(sys.modules.get(source), name, None) is creator
    env_id = env_id or (f"{source}:{name}" if importable else IN_PYTHON + re.sub(r"\W", "", name))
    _handed_over[env_id] = creator
    return env_id


def find_spec(env_id: str) -> EnvSpec:
    source, _, name = env_id.rpartition(":")
    if env_id in _handed_over or env_id.startswith(IN_PYTHON):
        return _spec_of(_handed(env_id))
    require(not env_id.endswith(".py"), f"Name the class too, as in env.id={env_id}:MyEnv.")
    module = load_module(source) if source else None
    spec, creator = _registered(name), getattr(module, name, None)
    # `Name` may also be short for `Name-v0`, which counts unless it is another package's.
    if callable(creator) and not (spec and package_of(spec.entry_point) == package_of(creator)):
        _require_creator(env_id, creator)
        return _spec_of(creator)
    if spec is None:
        raise _unknown(name, module)
    _require_extra(env_id, str(spec.entry_point))
    return spec


def find_class(name: str, base: type) -> tuple[Any, list[str]]:
    """The subclass that `SOURCE:Name` means, or None, and the names of all that the source holds."""
    source, _, member = name.rpartition(":")
    members = (
        {member: _handed(name)} if name in _handed_over or name.startswith(IN_PYTHON) else vars(load_module(source))
    )
    classes = {key: value for key, value in members.items() if isinstance(value, type) and issubclass(value, base)}
    return classes.get(member), list(classes)


def package_of(code: Any) -> str:
    """Of a class or function, or of the text `module:Name`."""
    module = code if isinstance(code, str) else getattr(getattr(code, "func", code), "__module__", None) or ""
    return re.split("[.:]", module)[0]


@dataclass(frozen=True)
class Knowledge:
    """What a new process needs to make sense of some names, as this one already has."""

    names: list[str]
    handed_over: dict[str, Creator]
    specs: dict[str, EnvSpec]
    fenced: set[Path]

    @classmethod
    def of(cls, names: list[str]) -> "Knowledge":
        """The first name is the env's id, which a plugin or a notebook may have registered."""
        spec, imports_itself = find_spec(names[0]), ":" in names[0] and names[0] not in _handed_over
        specs = {spec.id: spec} if spec.id in gym.registry and not imports_itself else {}
        return cls(names, {name: _handed_over[name] for name in names if name in _handed_over}, specs, fence.folders)

    def adopt(self) -> None:
        fence.folders |= self.fenced
        _handed_over.update(self.handed_over)
        gym.registry.update(self.specs)
        for name in self.names:
            vouch_for(name)


def _handed(env_id: str) -> Creator:
    name = env_id.removeprefix(IN_PYTHON)
    require(
        env_id in _handed_over,
        f"{name} was defined in a notebook or a script, and a run stores no code. In Python, pass it again as "
        f"env={name}. For the command line, move it to a file, and write FILE.py:{name} for {env_id} in config.yaml.",
    )
    return _handed_over[env_id]


def _require_creator(env_id: str, creator: Creator) -> None:
    """A stored config could otherwise call any function, with arguments of its choice."""
    if isinstance(creator, type):
        require(
            issubclass(creator, gym.Env),
            f"{env_id} is no Gymnasium env. Write `import gymnasium as gym` and `class {creator.__name__}(gym.Env)`.",
        )
        return
    file = getattr(sys.modules.get(getattr(inspect.unwrap(creator), "__module__", "")), "__file__", None)
    require(
        file and is_own(Path(file), env_id, scope=str(Path.cwd())),
        f"{env_id} is not a function of yours: a stored config only calls one that is defined in the folder that you "
        "work in. If you trust it, work in its folder.",
    )


def _spec_of(creator: Creator) -> EnvSpec:
    """A class that is registered once, as it is, keeps the time limit and threshold that it has there."""
    paths = creator, f"{getattr(creator, '__module__', '')}:{getattr(creator, '__name__', '')}"
    specs = [x for x in gym.registry.values() if x.entry_point in paths and not (x.kwargs or x.additional_wrappers)]
    # Nothing comes between the env and its first wrapper, as when the user puts that on.
    return replace(specs[0] if len(specs) == 1 else EnvSpec("Own", creator), order_enforce=False)


def _registered(name: str) -> EnvSpec | None:
    _require_extra(name, name)
    if name not in gym.registry:
        _register_family(name)
    namespace, _, bare_name = name.rpartition("/")
    if name not in gym.registry and (version := find_highest_version(namespace or None, bare_name)) is not None:
        name = f"{name}-v{version}"
    return gym.registry.get(name)


def _unknown(name: str, module: ModuleType | None) -> UsageError:
    if "gym" in sys.modules:
        return UsageError(f"Gymnasium has no {name}. Was it registered with the old gym package? {OLD_GYM}")
    if module is None:
        hint = suggestion(name, gym.registry)
        return UsageError(f"Unknown env id {name!r}. {hint} An env of your own is written file.py:ClassName.")
    own = [
        key
        for key, value in vars(module).items()
        if callable(value) and package_of(value) == package_of(module.__name__)
    ]
    own += [key for key, spec in gym.registry.items() if package_of(spec.entry_point) == package_of(module.__name__)]
    hint = suggestion(name, own or gym.registry)
    return UsageError(f"{module.__name__} has no class, function or registered id {name!r}. {hint}")


def _register_family(name: str) -> None:
    if name.startswith("MinAtar/") and not any(known.startswith("MinAtar/") for known in gym.registry):
        importlib.import_module("minatar.gym").register_envs()
    elif name.startswith("ALE/") or "NoFrameskip-" in name:
        importlib.import_module("ale_py")


def _require_extra(env_id: str, text: str) -> None:
    for marker, (module, extra) in EXTRAS.items():
        if marker in text:
            require_extra(module, extra, env_id)
