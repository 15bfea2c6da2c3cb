"""Continue a run, or every unfinished run of a sweep, to the result that it would have had without the break.

examples:
  drlrun resume RUN                    after Ctrl-C, a kill or a full disk
  drlrun resume RUN total_steps=2e5    train for longer; schedules are stretched to the new length
  drlrun resume SWEEP                  its interrupted, failed and never started runs, on all cores
"""

from pathlib import Path
from typing import Any

from drlrun.cli import importing, make_parser
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.records import read_result


def main(argv: list[str]) -> int:
    parser = make_parser("resume", __doc__)
    parser.add_argument("path", type=Path, metavar="PATH", help="a run's folder, or a folder of runs")
    parser.add_argument("overrides", nargs="*", metavar="total_steps=N", help="a new length, counted from step 0")
    arguments = parser.parse_args(argv)
    path, lengths = arguments.path, [_total_steps(override) for override in arguments.overrides]
    folders = layout.find_runs(path)
    require(folders, f"There is no run in {path}. Give the folder that `drlrun train` printed, or a sweep's folder.")

    with importing():
        from drlrun import run
        from drlrun.cli.display import watch

    if lengths:
        run.extend(folders, lengths[-1])
    unfinished = [folder for folder in folders if read_result(folder).get("status") != "finished"]
    if not unfinished:
        print(f"Nothing to resume: {path} has finished. Add total_steps=N to train for longer.")
        return 0
    for folder in unfinished:
        run.require_idle(folder)
    if layout.is_run(path):
        with watch(run.load_config(path), path, "Resuming") as progress:
            run.resume(path, progress)
        return 0

    from drlrun.cli.sweep_display import run_sweep

    return run_sweep(path, unfinished)


def _total_steps(text: str) -> Any:
    from drlrun.config.overrides import parse_override

    override = parse_override(text)
    require(
        override.key == "total_steps" and not override.sweep,
        f"Cannot resume with {text}: a run keeps its config, apart from one total_steps=N. "
        "To go on from its policy with other settings, use `drlrun train init_from=RUN ...`.",
    )
    return override.values[0]
