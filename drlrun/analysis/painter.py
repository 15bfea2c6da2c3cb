"""Drawing the figure in a second process.

Importing matplotlib and drawing take as long as several short runs. Started early, this process does the slow part on
a core that would idle while the first one imports torch or reads runs. So this module imports nothing heavy.
"""

import contextlib
import multiprocessing
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from drlrun.analysis.comparison import Comparison


class Painter:
    """Draws one figure. Leaving the `with` block ends it, and so does the end of this process."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self._pipe), daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def begin(self, comparison: "Comparison", paths: list[Path]) -> None:
        self._pipe.send((comparison, [path.absolute() for path in paths]))

    def finish(self) -> None:
        if error := self._pipe.recv():
            raise error


def _serve(pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    from drlrun.analysis.figure import warm_up, write_figure

    warm_up()
    with contextlib.suppress(EOFError, ConnectionError):  # the parent is gone
        comparison, paths = pipe.recv()
        try:
            write_figure(comparison, *paths)
        except OSError as error:
            pipe.send(error)
        else:
            pipe.send(None)
