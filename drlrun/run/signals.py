"""Holding Ctrl-C and SIGTERM back until the run has been saved."""

import contextlib
import ctypes
import signal
import sys
import threading
import time
from typing import Any, Self

ECHO_SECONDS = 1.0  # a terminal or scheduler signals the whole process group, and a parent may pass that on again
CTRL_C, CTRL_BREAK = 0, 1  # events of a Windows console


class HeldSignals:
    """The first signal is noted and raised on leaving. A second one is raised at once, to get out of a stuck env."""

    def __init__(self) -> None:
        self.stop: BaseException | None = None
        self._noted_at = 0.0
        self._handlers = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, self._handle)
                self._handlers.callback(signal.signal, number, signal.SIG_DFL if previous is None else previous)
            self._hold_console_keys()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._handlers.close()
        if self.stop and kind is None:
            raise self.stop

    def _hold_console_keys(self) -> None:
        """On Windows, a Ctrl-C that reaches Python breaks off any wait on a pipe, such as for an env's step."""
        if sys.platform == "win32":
            install = ctypes.windll.kernel32.SetConsoleCtrlHandler
            kind = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
            handler = kind(lambda event: event in (CTRL_C, CTRL_BREAK) and self._hold(signal.SIGINT))
            install(handler, True)
            self._handlers.callback(install, handler, False)

    def _handle(self, number: int, _frame: Any) -> None:
        if not self._hold(number) and self.stop:
            raise self.stop

    def _hold(self, number: int) -> bool:
        if self.stop is None:
            self._noted_at = time.monotonic()
            self.stop = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
        return time.monotonic() - self._noted_at <= ECHO_SECONDS
