"""Where things lie in a run's folder."""

from pathlib import Path

from drlrun.core.errors import require

FORMAT = 1

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
RESULT = "result.json"
POLICY = "policy.json"
EVENTS = "events.out.tfevents."
LOCK = ".lock"
CHECKPOINTS = "checkpoints"
BEST = "checkpoints/best.npz"
INPUTS = "inputs"
ANIMATIONS = "animations"
TRACKED = ".tracked"
SWEEP = "multirun.yaml"  # marks the folder that holds a sweep's runs
STUDY = "study.log"  # beside it, in a hyperparameter search
TRIALS = "trials"


def is_run(path: Path) -> bool:
    return (path / CONFIG).is_file()


def find_runs(root: Path) -> list[Path]:
    """The run folders at or under `root`, in order of their paths."""
    if is_run(root):
        return [root]
    inside = sorted(root.iterdir()) if root.is_dir() else []
    return [run for path in inside if not path.name.startswith(".") and not _loops(path) for run in find_runs(path)]


def animations(run: Path) -> dict[int, Path]:
    """The GIF of each evaluation, by its step."""
    steps = {path: path.stem.removeprefix("step_") for path in (run / ANIMATIONS).glob("step_*.gif")}
    return {int(step): path for path, step in steps.items() if step.isdecimal() and not path.is_symlink()}


def _loops(path: Path) -> bool:
    return path.is_symlink() and any(parent.resolve() == path.resolve() for parent in path.absolute().parents)


def check_format(version: object, path: Path) -> None:
    require(
        isinstance(version, int) and version <= FORMAT,
        f"{path} has format {version!r}, and this drlrun reads formats up to {FORMAT}. Upgrade drlrun to open it.",
    )
