"""Which preset a run gets. A variant of an algorithm gets its parent's, so that comparing them is fair."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from drlrun.config.files import ConfigFiles
from drlrun.config.hydra_adapter import File
from drlrun.config.typed import field_types, has_default
from drlrun.config.values import Values, only, without
from drlrun.core.registry import lookup


def find_preset(files: ConfigFiles, choices: Values) -> tuple[str | None, Values]:
    """The name of the preset, and those of its values that apply."""
    name, algo, env = choices["preset"], choices["algo"], choices["env"]
    if name != "auto":
        return (name, files.read("preset", name)) if name in files.options("preset") else (None, {})
    for owner in [algo] if files.is_format1 else _lineage(files, algo):
        if (name := f"{owner}_{env}") in files.options("preset"):
            values = files.read("preset", name)
            return name, values if owner == algo else _for_variant(files, values, algo, owner)
        if owner in files.options("algo") and all(file.built_in for file in files.parts("algo", owner)):
            break  # a built-in algorithm is tuned for itself, even where it extends another
    return None, {}


def _lineage(files: ConfigFiles, algo: str) -> Iterator[str]:
    """The algorithm, then the files that its file extends, then the classes that its class does."""
    yield algo
    yield from (file.name.removeprefix("algo/") for file in reversed(_files_of(files, algo)))
    yield files.named("algo", algo)["algo.name"]
    yield from files.class_names("algo", _class_of(files, algo))


def _files_of(files: ConfigFiles, algo: str) -> list[File]:
    return files.parts("algo", algo) if algo in files.options("algo") else []


def _class_of(files: ConfigFiles, algo: str) -> Any:
    return lookup("algo", str(files.named("algo", algo)["algo.name"]))


def _for_variant(files: ConfigFiles, preset: Values, algo: str, parent: str) -> Values:
    """What the variant itself sets is its point, so the parent's preset leaves that alone."""
    ours, theirs = _class_of(files, algo).Config, _class_of(files, parent).Config
    own = [key for file in _files_of(files, algo) if file not in _files_of(files, parent) for key in file.values]
    own_fields = set(dataclasses.fields(ours)) - set(dataclasses.fields(theirs))
    own += [f"algo.{field.name}" for field in own_fields if has_default(field)]
    own += [key.removeprefix("default_") for key in own if key.startswith("default_")]  # tuned for another option
    alternatives = [f"algo.{key}" for key in ours.alternatives]
    own += alternatives if set(own) & set(alternatives) else []
    foreign = without(only(preset, "algo"), *(f"algo.{name}" for name in field_types(ours)))
    return without(preset, *own, *foreign)
