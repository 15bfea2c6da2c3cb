"""Ending a process without the interpreter's teardown, which takes most of a second once torch is loaded."""

import atexit
import contextlib
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn


def exit_after(main: Callable[[], int]) -> NoReturn:
    """Call `main`, and exit with the status that it returns."""
    outcome: list[int] = []
    # Registered first, so it runs last: after threads have been joined and every other exit handler has run.
    atexit.register(_leave, outcome)
    outcome.append(main())
    sys.exit(outcome[0])


def _leave(outcome: list[int]) -> None:
    if not outcome:
        return
    left_open = [item for item in gc.get_objects() if issubclass(type(item), io.IOBase)]  # by an env, say
    for file in (*left_open, sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            file.flush()
    os._exit(outcome[0])
