"""Users' text, made safe to show and to use as a folder's name, and the one way that figures are written."""

import math
import re
import sys

LONGEST_NAME = 96 if sys.platform == "win32" else 255  # on Windows, a whole path has at most 260 characters
WINDOWS_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\.|$)")


def printable(text: str, limit: int = 200) -> str:
    """One line with control characters spelled out, and the middle cut if it is longer than the limit."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return line if len(line) <= limit else f"{line[: limit // 2]}…{line[-(limit // 2) + 1 :]}"


def short_id(text: str) -> str:
    """An id, or a JSON list of them, less the folders before `file.py:Name` and the `__main__:` of a cell's class."""
    return re.sub(r'(?:^|(?<="))(?:[^"]*[/\\](?=[^/\\"]*\.py:)|__main__:)', "", text)


def folder_name(text: str, limit: int = 80) -> str:
    """One component of a path, whatever the text. Windows can open it too, wherever it was made."""
    name = re.sub(r"[^\w.,=+-]+|\.{2,}|^[.-]", "_", text)
    name = re.sub(r"\.$", "_", name.encode()[: min(limit, LONGEST_NAME)].decode(errors="ignore"))
    return name if name and not WINDOWS_DEVICES.match(name) else f"_{name}"


def number(value: float) -> str:
    """A score or any other measured figure: three digits or more, as in 0.542, 9.31, 487.2 and 12,340."""
    if not math.isfinite(value):
        return "–"
    size = abs(value)
    if size < 9.995 or size >= 1e9:
        return f"{value:z.3g}"
    return f"{value:.1f}" if size < 999.95 else f"{value:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
