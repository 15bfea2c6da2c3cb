"""Turn plain values into a typed section, or say exactly which value is wrong."""

import dataclasses
import functools
import math
import os
import reprlib
import types
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from drlrun.config.values import IgnoredKeyError
from drlrun.core.errors import UsageError, require, suggestion
from drlrun.core.registry import registered
from drlrun.core.settings import OnDisk, Range

_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text", dict: "a mapping"}


@functools.cache
def field_types(section: type) -> dict[str, Any]:
    hints = get_type_hints(section, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(section) if field.init}


def marked(section: Any, note: Any) -> list[str]:
    """The fields whose type is annotated with `note`, also inside a union."""

    def carries(kind: Any) -> bool:
        return kind == note or any(map(carries, get_args(kind)))

    return [name for name, kind in field_types(section).items() if carries(kind)]


def has_default(field: dataclasses.Field) -> bool:
    return field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING


def build(section: Any, plain: Any, prefix: str = "", **built: Any) -> Any:
    """An instance of the dataclass `section`. Fields given in `built` are taken as they are."""
    name = prefix.removesuffix(".")
    require(isinstance(plain, dict), f"{name} is a section. Set one of its keys, as in {prefix}KEY=VALUE.")
    kinds = field_types(section)
    for key in plain:
        if key not in kinds:
            raise IgnoredKeyError(f"{prefix}{key}", f"Unknown key {prefix}{key}. {suggestion(str(key), kinds)}")
    given = {key: convert(kinds[key], value, prefix + key) for key, value in plain.items() if key not in built} | built
    for field in dataclasses.fields(section):
        if field.init and field.name not in given and not has_default(field):
            raise _missing(prefix + field.name)
    return section(**given)


def meaning(kind: Any) -> str:
    """The values that a type takes, in words."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        return next((note.meaning for note in arguments if isinstance(note, Range | OnDisk)), meaning(arguments[0]))
    if origin in (Union, types.UnionType):
        return ", or ".join(meaning(argument) for argument in arguments)
    if origin is Literal:
        return " or ".join(filter(None, [", ".join(map(str, arguments[:-1])), str(arguments[-1])]))
    if origin in (list, tuple):
        return f"a list, each item {meaning(arguments[0])}" if arguments and arguments[0] is not Any else "a list"
    return "null" if kind is types.NoneType else _NAMES.get(origin, "any value")


def convert(kind: Any, value: Any, key: str) -> Any:
    if dataclasses.is_dataclass(kind):
        return build(kind, value, f"{key}.")
    if value == "???":
        raise _missing(key)
    try:
        return _cast(kind, value)
    except (ValueError, OverflowError):
        spelling = suggestion(str(value), map(str, get_args(kind))) if get_origin(kind) is Literal else ""
        hint = f" {spelling}" if spelling.endswith("?") else ""
        raise UsageError(f"{key} must be {meaning(kind)}, not {_shown(value)}.{hint}") from None


def _missing(key: str) -> UsageError:
    return UsageError(f"{key} has no value. Give it one: {key}=VALUE.")


def _shown(value: Any) -> str:
    return (
        {None: "null", True: "true", False: "false"}[value] if isinstance(value, bool | None) else reprlib.repr(value)
    )


def _cast(kind: Any, value: Any) -> Any:
    """The value as that type. Raises ValueError if it is not one."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        value = _cast(arguments[0], value)
        _expect(all(value in note for note in arguments if isinstance(note, Range)))
        return next((_absolute(value, note) for note in arguments if isinstance(note, OnDisk)), value)
    if origin in (Union, types.UnionType):
        return _cast_to_any(arguments, value)
    if origin is Literal:
        spelt = {str(option).lower(): option for option in arguments}
        _expect(str(value).lower() in spelt)
        return spelt[str(value).lower()]
    if origin in (list, tuple):
        _expect(value is not None)
        items = value if isinstance(value, list | tuple) else [value]
        return origin(_cast(arguments[0] if arguments else Any, item) for item in items)
    if origin in (int, float):
        if isinstance(value, str):  # quoted, or from an environment variable
            value = int(value) if value.isdecimal() else float(value)
        _expect(type(value) in (int, float) and math.isfinite(value) and (origin is float or value == int(value)))
        return origin(value)
    if origin is str:
        _expect(type(value) in (str, int) and "\0" not in str(value))  # a folder may be called 2024
        return str(value)
    if origin is dict:
        _expect(isinstance(value, dict) and all(isinstance(name, str) for name in value))
    elif origin is bool:
        return _cast(Literal[True, False], value)
    elif origin is types.NoneType:
        _expect(value is None)
    return value


def _absolute(text: str, place: OnDisk) -> str:
    _expect(text != "")  # as from a shell variable that is not set
    path = os.path.expanduser(text)  # noqa: PTH111  (pathlib raises on an unknown user or an overlong name)
    is_name = place.unless and text in ("auto", *registered(place.unless))
    return str(Path(path).absolute()) if os.path.lexists(path) and not is_name else text


def _cast_to_any(kinds: tuple[Any, ...], value: Any) -> Any:
    if types.NoneType in kinds and (value is None or value == "None"):
        return None
    for kind in sorted(kinds, key=lambda kind: kind is not type(value)):
        try:
            return _cast(kind, value)
        except ValueError:
            continue
    _expect(types.NoneType in kinds and value == "none")
    return None


def _expect(condition: bool) -> None:
    if not condition:
        raise ValueError
