"""What to type next, in a shell or in Python."""

import json
from pathlib import Path
from typing import Any

from drlrun.config.values import as_text, nest
from drlrun.core.text import printable
from drlrun.display.terminal import shell_path, short_path


class ShellHints:
    def evaluate(self, folder: Path, episodes: int) -> str:
        return f"drlrun eval {shell_path(folder)} --episodes {episodes}"

    def resume(self, folder: Path, changes: dict[str, Any]) -> str:
        return " ".join(["drlrun resume", shell_path(folder), *(f"{k}={as_text(x)}" for k, x in changes.items())])


class PythonHints(ShellHints):
    def evaluate(self, folder: Path, episodes: int) -> str:
        return _call("evaluate", folder, {"episodes": episodes})

    def resume(self, folder: Path, changes: dict[str, Any]) -> str:
        return _call("resume", folder, nest(changes))


def _call(function: str, folder: Path, keywords: dict[str, Any]) -> str:
    arguments = [json.dumps(short_path(folder), ensure_ascii=False), *(f"{k}={x!r}" for k, x in keywords.items())]
    return printable(f"drlrun.{function}({', '.join(arguments)})", 4096)


SHELL, PYTHON = ShellHints(), PythonHints()
