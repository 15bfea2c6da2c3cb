"""A tape's ways of being called, for any function. So taking `@tape` off a method changes only its speed."""

from collections.abc import Callable
from typing import Any

from drlrun.tape.wrapper import Tape


def scan(function: Callable[..., Any], *args: Any) -> Any:
    """One call for each slice along the arguments' first dimension, with the results stacked."""
    return _as_tape(function).scan(*args)


def repeat(function: Callable[[], Any], count: int) -> Any:
    """`count` calls, with the results stacked."""
    return _as_tape(function).repeat(count)


def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function of tensors as one of NumPy arrays. Its next call may overwrite the results."""
    return getattr(function, "numpy", None) or _Unrecorded(function).numpy


class _Unrecorded(Tape):
    def _program(self, *_: Any, **__: Any) -> None:
        return None


def _as_tape(function: Callable[..., Any]) -> Tape:
    return function if isinstance(function, Tape) else _Unrecorded(function)
