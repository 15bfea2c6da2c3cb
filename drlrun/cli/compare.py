"""Say which setting is better, and how sure that is.

Runs that differ only in their seed form a group. Also writes a figure, CSV tables and TensorBoard bands.

examples:
  drlrun compare outputs/
  drlrun compare outputs/ppo_sweep outputs/dqn_sweep --stat auc --out figures/
  drlrun compare outputs/ --metric train/return --json
"""

import argparse
import json
from pathlib import Path

from drlrun.analysis.painter import Painter
from drlrun.cli import importing, make_parser
from drlrun.core.errors import require


def main(argv: list[str]) -> int:
    parser = make_parser("compare", __doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="runs, or folders that hold runs")
    parser.add_argument("--metric", default="eval/return", metavar="TAG", help="the tag to judge (eval/return)")
    parser.add_argument(
        "--stat", choices=("final", "auc"), default="final", help="its last value, or the area under its curve (final)"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="where the files go (PATH/comparison for one PATH)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")
    args = parser.parse_intermixed_args(argv)

    with Painter() as painter:
        return _compare(args, painter)


def _compare(args: argparse.Namespace, painter: Painter) -> int:
    with importing():
        from drlrun.analysis.comparison import RETURN, compare
        from drlrun.analysis.report import FOLDER, write_report
        from drlrun.analysis.runs import load_results
        from drlrun.analysis.tables import to_plain
        from drlrun.display.verdict import print_comparison, print_files

    runs = load_results(args.paths, {args.metric, RETURN})
    require(any(run.config for run in runs), f"Cannot read {runs[0].folder}. {runs[0].result.get('error')}")
    comparison = compare(runs, args.metric, args.stat)
    out = args.out or (args.paths[0] if len(args.paths) == 1 else Path("outputs")) / FOLDER
    if args.json:
        write_report(comparison, out, painter)
        print(json.dumps(to_plain(comparison), indent=2))
    else:
        print_comparison(comparison)
        write_report(comparison, out, painter)
        print_files(out)
    return 0
