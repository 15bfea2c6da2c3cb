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

from drlrun.analysis.look import Look

if TYPE_CHECKING:
    from drlrun.analysis.comparison import Comparison


class Painter:
    """Draws one comparison's figures. Leaving the `with` block ends it, and so does the end of this process."""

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

    def begin(self, comparison: "Comparison", out: Path, look: Look) -> None:
        self._pipe.send((comparison, out.absolute(), look))

    def finish(self) -> None:
        if error := self._pipe.recv():
            raise error


def paint(comparison: "Comparison", out: Path, look: Look) -> None:
    from drlrun.analysis.figure import write_figures

    write_figures(comparison, out, look)


def _serve(pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    from drlrun.analysis.figure import warm_up

    warm_up()
    with contextlib.suppress(EOFError, ConnectionError):  # the parent is gone
        order = pipe.recv()
        try:
            paint(*order)
        except OSError as error:
            pipe.send(error)
        else:
            pipe.send(None)
