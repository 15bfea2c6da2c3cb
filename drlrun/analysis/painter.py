"""Drawing the figures in a second process.

Importing matplotlib and drawing take as long as several short runs. Started early, this process does the slow part on
a core that would idle while the first one imports torch or reads runs. So this module imports nothing heavy.
"""

import contextlib
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Self

from drlrun.analysis.look import Look
from drlrun.core import processes

if TYPE_CHECKING:
    from drlrun.analysis.comparison import Comparison


class Painter:
    """Draws one comparison's figures. Leaving the `with` block ends it, and so does the end of this process."""

    def __init__(self) -> None:
        self._process, self._pipe = processes.start(_serve, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def begin(self, comparison: "Comparison", out: Path, look: Look) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send((comparison, out.absolute(), look))

    def succeeded(self) -> bool:
        """Wait for the figures. If it failed, or was killed during a long sweep, the caller draws them itself."""
        try:
            return self._pipe.recv()
        except (EOFError, OSError):
            return False


def _serve(pipe: Connection) -> None:
    # The working folder may be a stranger's run, and libraries try to import optional modules.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd().resolve()]
    with contextlib.suppress(Exception):
        from drlrun.analysis.figure import warm_up, write_figures

        warm_up()
        write_figures(*pipe.recv())
        pipe.send(True)
