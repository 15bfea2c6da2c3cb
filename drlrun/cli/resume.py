"""Continue a run, or every unfinished run of a sweep, to the result that it would have had without the break.

examples:
  drlrun resume RUN                    after Ctrl-C, a kill or a full disk
  drlrun resume RUN total_steps=2e5    train for longer, counted from step 0; schedules stretch to the new length
  drlrun resume RUN device=cpu         go on without the GPU, or with one
  drlrun resume SWEEP                  its interrupted, failed and never started runs, on all cores
  drlrun resume SWEEP hydra.launcher.jobs=2
  drlrun resume SEARCH tune.trials=80  go on with `drlrun tune`
"""

from pathlib import Path
from typing import Any

from drlrun.cli import importing, make_parser, tune
from drlrun.core import layout
from drlrun.core.errors import require

LENGTH, DEVICE, JOBS = "total_steps", "device", "hydra.launcher.jobs"


def main(argv: list[str]) -> int:
    parser = make_parser("resume", __doc__)
    parser.add_argument("path", type=Path, metavar="PATH", help="the folder of a run, a sweep or a search")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="one of the keys in the examples")
    arguments = parser.parse_args(argv)
    path: Path = arguments.path
    if (path / layout.STUDY).is_file():
        return tune.search(arguments.overrides, resumed=path)
    with importing():
        from drlrun import run
        from drlrun.display.run import watch
        from drlrun.launch.resume import reopen

    changes = _changes(arguments.overrides, [LENGTH, DEVICE] if layout.is_run(path) else [LENGTH, DEVICE, JOBS])
    unfinished = reopen(path, changes.get(LENGTH), changes.get(DEVICE))
    if not unfinished:
        verdict = "" if layout.is_run(path) else " `drlrun compare` gives its verdict."
        print(f"Nothing to resume: it has finished.{verdict} Add {LENGTH}=N to train for longer.")
    elif layout.is_run(path):
        with watch(run.load_config(path), path, "Resuming") as progress:
            run.resume(path, progress)
    else:
        return _finish(path, unfinished, changes.get(JOBS))
    return 0


def _finish(root: Path, folders: list[Path], workers: int | None) -> int:
    from drlrun.analysis.painter import Painter
    from drlrun.display.sweep import SweepDisplay
    from drlrun.launch.sweep import finish_sweep

    with Painter() as painter, SweepDisplay(painter) as display:
        sweep = finish_sweep(root, folders, workers, display)
    return 0 if sweep.finished else 1


def _changes(overrides: list[str], keys: list[str]) -> dict[str, Any]:
    from drlrun.config.overrides import parse_override
    from drlrun.config.typed import convert
    from drlrun.core.settings import Count

    changes = {}
    for text in overrides:
        override = parse_override(text)
        require(
            override.key in keys and not override.sweep,
            f"Cannot resume with {text}: a run keeps its config, apart from one {LENGTH}=N or {DEVICE}=NAME. "
            "To go on from its policy with other settings, use `drlrun train init_from=RUN ...`.",
        )
        changes[override.key] = convert(str if override.key == DEVICE else Count, override.values[0], override.key)
    return changes
