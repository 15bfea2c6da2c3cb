"""Holding Ctrl-C and SIGTERM back until the run has been saved."""

import signal
import threading
import time
from typing import Any, Self

ECHO_SECONDS = 1.0  # a terminal or scheduler signals the whole process group, and a parent may pass that on again


class HeldSignals:
    """The first signal is noted and raised on leaving. A second one is raised at once, to get out of a stuck env."""

    def __init__(self) -> None:
        self.stop: BaseException | None = None
        self._noted_at = 0.0

    def __enter__(self) -> Self:
        can_handle = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if can_handle else ()
        self._previous = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self.stop and kind is None:
            raise self.stop

    def _note(self, number: int, _frame: Any) -> None:
        if self.stop is None:
            self.stop = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
            self._noted_at = time.monotonic()
        elif time.monotonic() - self._noted_at > ECHO_SECONDS:
            raise self.stop
