"""Starting a child process, on any system: a fork where that is safe, and otherwise a new Python ("spawning")."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker, util
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import ModuleType
from typing import Any

from drlrun.core.errors import UsageError, require
from drlrun.core.exits import exit_after

METHOD = "DRLRUN_START_METHOD"
SAFE_PATH = "PYTHONSAFEPATH"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_fork_spoilt = False


def context() -> Any:
    """The multiprocessing context to use now. Windows cannot fork, and macOS's own libraries do not survive it."""
    methods = multiprocessing.get_all_start_methods()
    method = os.environ.get(METHOD) or ("fork" if _can_fork() else "spawn")
    require(method in {"fork", "spawn"}.intersection(methods), f"{METHOD} must be spawn, or on Linux fork.")
    return multiprocessing.get_context(method)


def spawns() -> bool:
    return context().get_start_method() == "spawn"


def never_fork() -> None:
    """This process has started something that a fork could not use, such as CUDA."""
    global _fork_spoilt
    _fork_spoilt = True


def start(function: Callable[..., object], *args: Any, daemon: bool = False) -> tuple[BaseProcess, Connection]:
    """Call `function(pipe, *args)` in a child, and return it with the pipe's other end.

    The child ignores Ctrl-C, which is the parent's to handle, and its pipe breaks when the parent dies. The function
    and arguments may come from a notebook's cell or a script.
    """
    chosen = context()
    ours, theirs = chosen.Pipe()
    util.register_after_fork(ours, type(ours).close)  # a copy in any fork would keep the pipe from breaking
    with theirs, contextlib.ExitStack() as stack:
        if chosen.get_start_method() == "spawn":
            function, args = _spawned, (_by_value((function, args)), os.environ.get(SAFE_PATH))
            stack.enter_context(_bare_start())
        stack.enter_context(_signals_blocked())
        process = chosen.Process(target=_enter, args=(function, theirs, args), daemon=daemon)
        process.start()
    return process, ours


def kill(process: BaseProcess) -> None:
    """End a child at once, with all that it started."""
    if process.is_alive():
        kill_descendants(process.pid)
    process.kill()
    process.join()


def kill_descendants(pid: int | None) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.kill()


def _can_fork() -> bool:
    """A fork has none of the other threads, and would wait for ever on a lock or a task that one of them held."""
    if sys.platform != "linux" or _fork_spoilt:
        return False
    threads = threading.enumerate()
    harmless = {t.native_id for t in threads if t is threading.current_thread() or t.name.startswith("drlrun ")}
    if len(harmless) < len(threads):
        return False
    if _thread_ids() - harmless:  # OpenBLAS ends its own at a fork, so only those that outlast one count
        os.waitpid(os.fork() or os._exit(0), 0)
    return not _thread_ids() - harmless


def _thread_ids() -> set[int | None]:
    return {int(task.name) for task in Path("/proc/self/task").glob("*")}


def _by_value(call: object) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(call)
    except (pickle.PicklingError, TypeError) as error:
        remedy = "Make that object inside your class's __init__, or move the class to a .py file and import it."
        raise UsageError(f"Cannot send your code to another process: {error}. {remedy}") from error


@contextlib.contextmanager
def _bare_start() -> Iterator[None]:
    """A spawned Python would run the user's script again, and take its own modules from the current folder."""
    main, safe_path = sys.modules["__main__"], os.environ.get(SAFE_PATH)
    sys.modules["__main__"], os.environ[SAFE_PATH] = ModuleType("__main__"), "1"
    try:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # now, since starting it unblocks the signals
        yield
    finally:
        sys.modules["__main__"] = main
        _restore_safe_path(safe_path)


def _restore_safe_path(value: str | None) -> None:
    del os.environ[SAFE_PATH]
    os.environ.update({} if value is None else {SAFE_PATH: value})


@contextlib.contextmanager
def _signals_blocked() -> Iterator[None]:
    """Until the child has dropped this process's handlers."""
    _block_signals(True)
    try:
        yield
    finally:
        _block_signals(False)


def _block_signals(blocked: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, STOP_SIGNALS)


def _enter(function: Callable[..., object], pipe: Connection, args: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    _block_signals(False)
    function(pipe, *args)


def _spawned(pipe: Connection, call: bytes, safe_path: str | None) -> None:
    def main() -> int:
        function, args = pickle.loads(call)
        function(pipe, *args)
        return 0

    _restore_safe_path(safe_path)
    exit_after(main)
