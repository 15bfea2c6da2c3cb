"""What a Python caller sees of training as it goes: the display, and the rows that their callback gets."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import numpy as np

from drlrun.analysis.comparison import Comparison
from drlrun.core.errors import require
from drlrun.display.hints import PYTHON
from drlrun.display.sweep import SweepDisplay
from drlrun.launch.watcher import Watcher
from drlrun.run.generators import globals_aside
from drlrun.run.loop import Progress, Reporter

RowCallback = Callable[[dict[str, float]], object]


class Listener:
    """Stands between a run and the user's callback. An error in that is raised only once the run has been saved."""

    def __init__(self, callback: RowCallback | None) -> None:
        require(callback is None or callable(callback), "callback is a function that takes a row of metrics.")
        self.callback = callback
        self.callbacks = [self._row] if callback else []
        self.display: Reporter | None = None
        self.error: Exception | None = None

    @contextlib.contextmanager
    def watching(self, display: AbstractContextManager[Reporter] | None) -> Iterator[None]:
        with display or contextlib.nullcontext() as self.display:
            yield
        if self.error:
            raise self.error

    def progress(self, progress: Progress) -> bool:
        if self.display:
            self.display(progress)
        return self.error is not None

    def _row(self, row: dict[str, float]) -> bool:
        assert self.callback
        try:
            with globals_aside():  # or its random numbers would change the run
                answer = self.callback(row)
        except Exception as error:
            self.error = error
            return False
        return answer is True or answer is np.True_  # and not whatever a `write` or a `plot` returns


def sweep_watcher(quiet: bool) -> AbstractContextManager[Watcher]:
    return contextlib.nullcontext(Watcher()) if quiet else _SweepDisplay(hints=PYTHON)


class _SweepDisplay(SweepDisplay):
    def compared(self, comparison: Comparison) -> None:
        """The caller gets the comparison, and a notebook would show it twice."""
        self.close_bars()
