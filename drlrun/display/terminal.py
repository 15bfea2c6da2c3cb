"""How every command shows text and paths."""

import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.theme import Theme

from drlrun.core.shell import shell_word, survive_any_encoding
from drlrun.core.text import printable


def make_console() -> Console:
    """Prints text as it is. A log or a pipe has no width to keep to, so paths and rows stay whole there."""
    survive_any_encoding()
    # A cell's text output takes colours, but cannot be redrawn. Rich would give each line an output of its own.
    cell: dict[str, Any] = {
        "force_terminal": True,
        "force_interactive": False,
        "color_system": "standard",
        "width": 100,
    }
    console = Console(markup=False, highlight=False, emoji=False, force_jupyter=False, **cell if in_notebook() else {})
    if in_notebook():
        console.push_theme(Theme({"cyan": "blue"}))  # Jupyter's cyan is too pale to read on white
    if not console.is_terminal:
        console.width = 200
    return console


def in_notebook() -> bool:
    """Only the shell of a Jupyter or Colab session has a kernel."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def short_path(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def shell_path(path: Path) -> str:
    return printable(shell_word(short_path(path)), 4096)
