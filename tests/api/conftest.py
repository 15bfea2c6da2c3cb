import copy

import pytest

from drlrun.core import registry
from drlrun.envs import ids


@pytest.fixture(autouse=True)
def session(tmp_path, monkeypatch):
    """An empty folder to work in. Call it to forget the test's classes, as a restart of the kernel would."""
    monkeypatch.chdir(tmp_path)
    entries = {kind: dict(known) for kind, known in registry._entries.items()}

    def restart():
        monkeypatch.setattr(registry, "_entries", {kind: copy.copy(known) for kind, known in entries.items()})
        monkeypatch.setattr(ids, "_handed_over", {})

    restart()
    return restart
