"""Users' text, made safe to show and to use as a folder's name."""

import re


def printable(text: str, limit: int = 200) -> str:
    """One line with control characters spelled out, and the middle cut if it is longer than the limit."""
    line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return line if len(line) <= limit else f"{line[: limit // 2]}…{line[-(limit // 2) + 1 :]}"


def folder_name(text: str, limit: int = 80) -> str:
    """One component of a path, whatever the text."""
    name = re.sub(r"[^\w.,=+-]+|\.{2,}|^[.-]", "_", text)
    return name.encode()[:limit].decode(errors="ignore") or "_"
