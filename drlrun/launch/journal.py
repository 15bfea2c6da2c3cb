"""A search's study on disk, in Optuna's journal format: a line of JSON for each change.

Optuna's own file backend never recovers from a torn line, and locks with a link, which Windows refuses to make and a
kill leaves behind. Here the search's folder is already locked.
"""

import json
import logging
import os
from pathlib import Path
from typing import Any

from optuna.storages.journal import BaseJournalBackend

from drlrun.core.files import replacing, writing


class Journal(BaseJournalBackend):
    """Reads as far as the file is sound, and writes on from there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = path.read_bytes() if path.exists() else b""
        lines = content.split(b"\n")[:-1]
        self.lines = lines[: next((i for i, line in enumerate(lines) if not _is_entry(line)), None)]
        self.size = sum(len(line) + 1 for line in self.lines)
        if len(self.lines) < len(lines):  # worse than an unfinished write
            copy = path.with_name(f"{path.name}.damaged")
            with replacing(copy) as file:
                file.write(content)
            notice = "%s is damaged at line %d. The search goes on from there, and the old file is kept as %s."
            logging.getLogger("drlrun").warning(notice, path, len(self.lines) + 1, copy.name)

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.lines[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = [json.dumps(log, separators=(",", ":")).encode() for log in logs]
        with writing(self.path), self.path.open("ab") as file:
            file.truncate(self.size)
            written = file.write(b"\n".join([*lines, b""]))
            file.flush()
            os.fsync(file.fileno())
        self.lines += lines
        self.size += written


def _is_entry(line: bytes) -> bool:
    try:
        return "op_code" in json.loads(line)
    except (ValueError, TypeError):
        return False
