"""Explaining the errors of an env that keeps to the old gym package's rules, or to none."""

import contextlib
import re
import traceback
from collections.abc import Iterator
from typing import Any

from drlrun.core.errors import UsageError, require
from drlrun.envs.ids import package_of
from drlrun.envs.sources import OLD_GYM

RESET = (
    "Write `def reset(self, *, seed=None, options=None)`, begin it with `super().reset(seed=seed)`, "
    "and end it with `return observation, {}`."
)
STEP = (
    "Write `return observation, reward, terminated, truncated, info`, where `terminated` means that the task has "
    "ended, and `truncated` that it was only cut short. The old `done` is usually `terminated`, with False beside it."
)
# By the error that Python or Gymnasium raises.
CAUSES = {
    r"got an unexpected keyword argument '(seed|options)'": f"The env's reset() takes no \\1. {RESET}",
    r"values to unpack \(expected 2": f"The env's reset() must return two values. {RESET}",
    r"values to unpack \(expected 5": f"The env's step() must return five values. {STEP}",
    r"cannot unpack non-iterable (\S+)": "The env's reset() or step() returned one \\1. They return "
    "(observation, info) and (observation, reward, terminated, truncated, info).",
    r"Gym is incompatible with Gymnasium": f"The env is built on the old gym package. {OLD_GYM}",
    r"must inherit from the gymnasium.Env class, actual class: <class '(\S+)'>": "\\1 is not one Gymnasium env. Give a "
    "subclass of gymnasium.Env, or a function that returns one.",
    r"no attribute '((?:observation|action)_space)'": "The env has no \\1. Set self.\\1 in its __init__.",
}


def explain(error: Exception) -> None:
    """Raise a UsageError in its place, if it is one of those. An error inside the user's code keeps its traceback."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if not error.__cause__ and package_of(frame.f_globals.get("__name__", "")) in ("drlrun", "gymnasium"):
        for pattern, cause in CAUSES.items():
            if found := re.search(pattern, str(error)):
                raise UsageError(found.expand(cause)) from None


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError, ValueError) as error:
        explain(error)
        raise


def check_reset(result: Any) -> tuple[Any, dict[str, Any]]:
    is_pair = isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict | None)
    require(is_pair, f"The env's reset() must return two values, the observation and a dict. {RESET}")
    return result[0], result[1] or {}
