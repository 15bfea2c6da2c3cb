"""Where things lie in a run's folder."""

from pathlib import Path

from drlrun.core.errors import require

FORMAT = 1

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
RESULT = "result.json"
EVENTS = "events.out.tfevents."
LOCK = ".lock"
CHECKPOINTS = "checkpoints"
BEST = "checkpoints/best.npz"
INPUTS = "inputs"
SWEEP = "multirun.yaml"  # marks the folder that holds a sweep's runs
STUDY = "study.log"  # beside it, in a hyperparameter search


def is_run(path: Path) -> bool:
    return (path / CONFIG).is_file()


def find_runs(root: Path) -> list[Path]:
    """The run folders at or under `root`, in order of their paths."""
    if is_run(root):
        return [root]
    inside = sorted(root.iterdir()) if root.is_dir() else []
    return [run for path in inside if not path.name.startswith(".") and not _loops(path) for run in find_runs(path)]


def _loops(path: Path) -> bool:
    return path.is_symlink() and any(parent.resolve() == path.resolve() for parent in path.absolute().parents)


def check_format(version: object, path: Path) -> None:
    require(
        isinstance(version, int) and version <= FORMAT,
        f"{path} has format {version!r}, and this drlrun reads formats up to {FORMAT}. Upgrade drlrun to open it.",
    )
