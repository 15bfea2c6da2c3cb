"""Writing for the user's shell, on any system."""

import io
import os
import re
import shlex
import sys

WINDOWS = sys.platform == "win32"


def shell_word(text: str) -> str:
    """Quoted where it needs to be. On Windows, double quotes serve cmd.exe, PowerShell and Git Bash alike."""
    if not WINDOWS:
        return shlex.quote(text)
    if re.search("[$`]", text) and "PROMPT" not in os.environ:  # cmd.exe sets it; the others would expand these
        return "'" + text.replace("'", "''") + "'"
    return text if re.fullmatch(r"[\w./:=+-]+", text) else f'"{text}"'


def survive_any_encoding() -> None:
    """Have a character that the output cannot take, as a pipe on Windows cannot take γ, printed as its code."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")
