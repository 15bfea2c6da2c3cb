"""Names in a config, and the classes or functions that they stand for."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from drlrun.core.errors import UsageError, require, suggestion

Kind = Literal["algo", "network", "target", "baseline", "expert"]
Entry = TypeVar("Entry")

_entries: dict[str, dict[str, Any]] = {}


def register(kind: Kind, *names: str) -> Callable[[Entry], Entry]:
    """Make a class or function selectable by name: `@register("algo", "ppo")`."""

    def add(entry: Entry) -> Entry:
        known = _entries.setdefault(kind, {})
        for name in names:
            free = name not in known or _redefines(entry, known[name])
            require(free, f"There is already {kind} {name!r}. Register yours under another name.")
            known[name] = entry
        return entry

    return add


def _redefines(new: object, old: object) -> bool:
    """Whether the same definition has run again, as in a reloaded module. A notebook's cell may also rename it."""
    (module, name), (old_module, old_name) = ((x.__module__, getattr(x, "__qualname__", "")) for x in (new, old))
    return module == old_module and (name == old_name != "" or module == "__main__")


def registered(kind: Kind) -> dict[str, Any]:
    return dict(sorted(_entries.get(kind, {}).items()))


def lookup(kind: Kind, name: str) -> Any:
    known = _entries.get(kind, {})
    if name not in known:
        raise UsageError(f"Unknown {kind} {name!r}. {suggestion(name, known)}")
    return known[name]
