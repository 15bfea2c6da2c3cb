import copy
import sys

import pytest

from drlrun.config.plugins import load_plugins
from drlrun.core import registry


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    """Work in an empty folder with a registry of one's own. Returns a function that writes a file there."""
    load_plugins()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(registry, "_entries", {kind: copy.copy(known) for kind, known in registry._entries.items()})

    def write_file(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())

    return write_file
