"""One run: the only loop that owns the clock, evaluation, logs, checkpoints and progress."""

from drlrun.run.changes import change
from drlrun.run.folder import locked, require_idle
from drlrun.run.lifecycle import create, mark_failed, resume, train
from drlrun.run.loop import Progress
from drlrun.run.results import provenance
from drlrun.run.stored import load_config, load_policy

__all__ = [
    "Progress",
    "change",
    "create",
    "load_config",
    "load_policy",
    "locked",
    "mark_failed",
    "provenance",
    "require_idle",
    "resume",
    "train",
]
