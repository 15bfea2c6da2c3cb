"""Say which setting is better, and how sure that is.

Runs that differ only in their seed form a group. Also writes figures and tables for a paper.

examples:
  drlrun compare outputs/
  drlrun compare outputs/ppo_sweep outputs/dqn_sweep --stat auc --out figures/
  drlrun compare outputs/ --metric train/return --json
  drlrun compare SWEEP --label ppo "PPO (ours)" --label eval/return Return --band std --columns 3
  drlrun compare SWEEP --reference scores.yaml      with lines such as `CartPole-v1: [22, 500]`
"""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from drlrun.analysis.look import BANDS, Look
from drlrun.analysis.painter import Painter
from drlrun.cli import importing, make_parser
from drlrun.core.errors import require

if TYPE_CHECKING:
    from drlrun.analysis.comparison import Comparison


def main(argv: list[str]) -> int:
    args = _parse(argv)
    look = Look(**{name: value for name, value in vars(args).items() if name in Look.__dataclass_fields__})
    with Painter() as painter:
        with importing():
            from drlrun.analysis.comparison import compare
            from drlrun.analysis.report import FOLDER
            from drlrun.analysis.runs import load_results
            from drlrun.core.records import read_yaml

        references = args.reference and read_yaml(args.reference)
        runs = load_results(args.paths, [args.metric])
        require(any(run.config for run in runs), f"Cannot read {runs[0].folder}. {runs[0].result.get('error')}")
        comparison = compare(runs, args.metric, args.stat, dict(args.label), references)
        only = args.paths[0] if len(args.paths) == 1 else None
        report(comparison, args.out or (only or Path("outputs")) / FOLDER, args.json, painter, look, only)
    return 0


def report(
    comparison: "Comparison",
    out: Path,
    as_json: bool,
    painter: Painter | None = None,
    look: Look | None = None,
    runs: Path | None = None,
) -> None:
    """Print the comparison and write its files."""
    from drlrun.analysis.report import write_report
    from drlrun.analysis.tables import to_plain
    from drlrun.display.verdict import print_comparison, print_files

    if as_json:
        write_report(comparison, out, painter, look)
        print(json.dumps(to_plain(comparison), indent=2))
    else:
        print_comparison(comparison)
        write_report(comparison, out, painter, look)
        print_files(out, runs)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = make_parser("compare", __doc__)
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="runs, or folders that hold runs")
    add("--metric", default="eval/return", metavar="TAG", help="the tag to judge (eval/return)")
    add("--stat", choices=("final", "auc"), default="final", help="its last value, or the area under its curve (final)")
    add("--reference", type=Path, metavar="FILE", help="each env's scores for 0 and 1, to rank across envs")
    add("--out", type=Path, metavar="DIR", help="where the files go (PATH/comparison for one PATH)")
    add("--json", action="store_true", help="print JSON in place of the tables")
    add = parser.add_argument_group("for a paper").add_argument
    renames = "rename a group, an env, the metric or the unit of steps; may be repeated"
    add("--label", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help=renames)
    add("--band", choices=BANDS, default=Look.band, help="what is shaded around a mean curve (ci, its 95%% interval)")
    add("--columns", type=int, metavar="N", help="envs side by side")
    add("--width", type=float, default=Look.width, metavar="INCHES", help="of the figure (%(default)s)")
    add("--height", type=float, metavar="INCHES", help="of each row of envs")
    add("--no-seeds", dest="seeds", action="store_false", help="leave out the dots of each seed's score")
    add("--no-notes", dest="notes", action="store_false", help="leave out the notes under the figure")
    return parser.parse_intermixed_args(argv)
