"""Continue a run, or every unfinished run of a sweep, to the result that it would have had without the break.

examples:
  drlrun resume RUN                    after Ctrl-C, a kill or a full disk
  drlrun resume RUN total_steps=2e5    train for longer, counted from step 0; schedules stretch to the new length
  drlrun resume RUN device=cpu         go on without the GPU, or with one
  drlrun resume SWEEP                  its interrupted, failed and never started runs, on all cores
  drlrun resume SWEEP hydra.launcher.jobs=2
  drlrun resume SEARCH tune.trials=80  go on with `drlrun tune`
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from drlrun.cli import importing, make_parser
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.records import read_result

LENGTH, DEVICE, JOBS = "total_steps", "device", "hydra.launcher.jobs"


def main(argv: list[str]) -> int:
    parser = make_parser("resume", __doc__)
    parser.add_argument("path", type=Path, metavar="PATH", help="the folder of a run, a sweep or a search")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="one of the keys in the examples")
    arguments = parser.parse_args(argv)
    path: Path = arguments.path
    folders, is_search = layout.find_runs(path), (path / layout.STUDY).is_file()
    require(folders or is_search, f"There is no run in {path}. Give the folder that `drlrun train` printed.")
    with importing():
        from drlrun import run
        from drlrun.cli import tune
        from drlrun.display.run import watch
        from drlrun.run.devices import require_device
        from drlrun.run.fence import fence_off

    if is_search:
        return tune.resume(path, arguments.overrides)

    for folder in folders:  # all of them first: one's config could name another's files
        fence_off(folder)
    changes = _changes(arguments.overrides, [LENGTH, DEVICE] if layout.is_run(path) else [LENGTH, DEVICE, JOBS])
    for folder in folders if LENGTH in changes else _unfinished(folders):  # before anything is changed
        config = run.load_config(folder)
        require_device(replace(config, device=changes.get(DEVICE, config.device)).device)
    if LENGTH in changes:
        run.extend(folders, changes[LENGTH])
    unfinished = _unfinished(folders)
    if DEVICE in changes:
        run.move(unfinished, changes[DEVICE])
    for folder in unfinished:
        run.require_idle(folder)
    if not unfinished:
        print(f"Nothing to resume: it has finished. Add {LENGTH}=N to train for longer.")
    elif layout.is_run(path):
        with watch(run.load_config(path), path, "Resuming") as progress:
            run.resume(path, progress)
    else:
        from drlrun.display.sweep import run_sweep

        return run_sweep(path, unfinished, changes.get(JOBS))
    return 0


def _unfinished(folders: list[Path]) -> list[Path]:
    return [folder for folder in folders if read_result(folder).get("status") != "finished"]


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
