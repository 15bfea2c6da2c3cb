"""Something that is redrawn in place, and cleared at the end: in a terminal, or in a notebook's cell."""

from typing import Any

from rich import get_console
from rich.console import Console, RenderableType
from rich.constrain import Constrain
from rich.live import Live
from rich.theme import Theme

from drlrun.display.terminal import in_notebook


class TerminalLive:
    def __init__(self, console: Console) -> None:
        self.live = Live(console=console, auto_refresh=False, transient=True)

    def show(self, picture: RenderableType) -> None:
        self.live.start()
        self.live.update(picture, refresh=True)

    def close(self) -> None:
        self.live.stop()


class NotebookLive:
    """Rich's own needs the ipywidgets package, and leaves a saved notebook with a widget that no viewer shows."""

    def __init__(self, console: Console) -> None:
        self.width = console.width
        self.output: Any = None

    def show(self, picture: RenderableType) -> None:
        from IPython.display import display

        with get_console().use_theme(Theme({"bar.back": "grey78"})):  # on white, a dark track would look full
            if self.output:
                self.output.update(Constrain(picture, self.width))
            else:
                self.output = display(Constrain(picture, self.width), display_id=True)

    def close(self) -> None:
        if self.output:
            self.output.update({"text/plain": ""}, raw=True)


def make_live(console: Console) -> TerminalLive | NotebookLive | None:
    """None in a log or a pipe, which can only take plain lines."""
    return NotebookLive(console) if in_notebook() else TerminalLive(console) if console.is_interactive else None
