"""How every command shows text and paths."""

from pathlib import Path

from rich.console import Console

from drlrun.core.shell import shell_word, survive_any_encoding
from drlrun.core.text import printable


def make_console() -> Console:
    """Prints text as it is. A log or a pipe has no width to keep to, so paths and rows stay whole there."""
    survive_any_encoding()
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def shell_path(path: Path) -> str:
    short = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return printable(shell_word(short.as_posix()), 4096)
