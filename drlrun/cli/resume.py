"""Continue a run, or every unfinished run of a sweep, to the result that it would have had without the break.

examples:
  drlrun resume RUN                    after Ctrl-C, a kill or a full disk
  drlrun resume RUN total_steps=2e5    train for longer, counted from step 0; schedules stretch to the new length
  drlrun resume RUN stop.score=null    go on past a limit that ended it early; stop.minutes too
  drlrun resume RUN "trackers=[]"      go on with other trackers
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

JOBS = "hydra.launcher.jobs"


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
        from drlrun.config.typed import convert
        from drlrun.core.settings import Count
        from drlrun.display.run import watch
        from drlrun.launch.resume import reopen

    changes = _changes(arguments.overrides)
    workers = None if layout.is_run(path) else convert(Count | None, changes.pop(JOBS, None), JOBS)
    unfinished = reopen(path, changes)
    if not unfinished:
        verdict = "" if layout.is_run(path) else " `drlrun compare` gives its verdict."
        print(f"Nothing to resume: it has finished.{verdict} Add total_steps=N to train for longer.")
    elif layout.is_run(path):
        with watch(run.load_config(path), path, "Resuming") as progress:
            run.resume(path, progress)
    else:
        return _finish(path, unfinished, workers)
    return 0


def _finish(root: Path, folders: list[Path], workers: int | None) -> int:
    from drlrun.analysis.painter import Painter
    from drlrun.display.sweep import SweepDisplay
    from drlrun.launch.sweep import finish_sweep

    with Painter() as painter, SweepDisplay(painter) as display:
        sweep = finish_sweep(root, folders, workers, display)
    return 0 if sweep.finished else 1


def _changes(overrides: list[str]) -> dict[str, Any]:
    from drlrun.config.overrides import parse_override

    changes = {}
    for override in map(parse_override, overrides):
        require(not override.sweep, f"Cannot resume with {override.text}: a run keeps its config, or takes one value.")
        changes[override.key] = override.values[0]
    return changes
