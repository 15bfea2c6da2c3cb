"""The switch between replaying and plain PyTorch."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

from drlrun.tape.trees import Arguments

TAPING = contextvars.ContextVar("taping", default=True)
NESTED = contextvars.ContextVar("nested", default=False)  # whether the caller is a taped function


@contextlib.contextmanager
def engine(name: str) -> Iterator[None]:
    """Under "eager", taped functions run untouched; "tape" is the default."""
    if name not in ("tape", "eager"):
        raise ValueError(f"The engine is 'tape' or 'eager', not {name!r}.")
    token = TAPING.set(name == "tape")
    try:
        yield
    finally:
        TAPING.reset(token)


def run_eagerly(function: Callable[..., Any], arguments: Arguments) -> Any:
    (args, kwargs), token = arguments, NESTED.set(True)
    try:
        return function(*args, **kwargs)
    finally:
        NESTED.reset(token)
