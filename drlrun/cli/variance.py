"""Measure the variance of each policy-gradient estimator at one fixed policy, and on tabular envs its bias.

All estimators see the same batches. Those with a critic share one, fitted first on total_steps other steps.

examples:
  drlrun variance                                     a fresh policy on CartPole
  drlrun variance env=cliff_walking network=linear    with the bias against the exact gradient
  drlrun variance init_from=RUN algo.episodes_per_batch=4
  drlrun variance estimator=gae estimator.lam=0,0.5,0.9,1 --batches 1000 --json
  drlrun variance estimator.target=reward_to_go estimator.baseline=none,mean,optimal
"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING

from drlrun.cli import importing, make_parser
from drlrun.core.errors import require
from drlrun.core.files import writing
from drlrun.core.text import folder_name, number, printable

if TYPE_CHECKING:
    from drlrun.tools.variance import Measurement

BATCHES = range(10, 1_000_001)


def main(argv: list[str]) -> int:
    parser = make_parser("variance", __doc__)
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="as for `drlrun train algo=reinforce`")
    add("--batches", type=int, default=200, metavar="N", help="how many to draw (200)")
    add("--out", type=Path, metavar="FILE", help="the figure: .png, .pdf or .svg (outputs/variance/ENV.png)")
    add("--json", action="store_true", help="print JSON in place of the table")
    add("-cd", "--config-dir", action="append", default=[], metavar="DIR", help="a folder of your own configs")
    args = parser.parse_intermixed_args(argv)
    require(args.batches in BATCHES, f"--batches must be from {BATCHES[0]} to {BATCHES[-1]:,}.")
    require(not args.out or args.out.suffix in (".png", ".pdf", ".svg"), "--out must end in .png, .pdf or .svg.")
    with importing():
        from rich.console import Console
        from rich.progress import Progress

        from drlrun.analysis.spread_figure import write_figure
        from drlrun.config.files import ConfigFiles
        from drlrun.display.terminal import shell_path
        from drlrun.tools.variance import measure
        from drlrun.tools.variance_setup import set_up

    setup = set_up(args.overrides, ConfigFiles(args.config_dir))
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_interactive) as bar:
        task = bar.add_task("", total=1)
        found = measure(setup, args.batches, lambda stage, done: bar.update(task, description=stage, completed=done))

    policy = "a trained" if setup.config.init_from else "a fresh"
    title = f"{found.env} at {policy} policy: {found.batches:,} batches of {found.episodes_per_batch:.4g} episodes"
    if args.json:
        print(json.dumps(dataclasses.asdict(found), indent=2))
    else:
        _print_table(found, title)
    figure = args.out or Path("outputs", "variance", f"{folder_name(found.env)}.png")
    with writing(figure):
        figure.parent.mkdir(parents=True, exist_ok=True)
        write_figure(found.estimators, found.exact_gradient_norm, title, figure)
    if not args.json:
        print(f"\nFigure {shell_path(figure)}")
    return 0


def _print_table(found: "Measurement", title: str) -> None:
    from drlrun.analysis.page import interval_text
    from drlrun.display.terminal import make_console
    from drlrun.display.verdict import grid

    exact, largest = found.exact_gradient_norm, found.estimators[0].variance
    bias_columns = [] if exact is None else ["bias", "95% interval", ""]
    table = grid("estimator", "variance", "95% interval", "less by", *bias_columns)
    for row in found.estimators:
        cells = [number(row.variance), interval_text(row.variance_ci, "no spread observed")]
        cells.append(f"{number(largest / row.variance)}×" if row.variance else "")
        if row.bias is not None:
            verdict = "biased" if row.bias_ci and row.bias_ci[0] > 0 else ""
            cells += [number(row.bias), interval_text(row.bias_ci, ""), verdict]
        table.add_row(printable(row.name), *cells)

    notes = [f"The policy's mean return is {number(found.mean_return)}, and γ is {found.gamma:g}."]
    if found.critic_explained_variance is not None:
        notes.append(f"The critic explains {found.critic_explained_variance:.0%} of the reward to go's variance.")
    if exact is not None:
        notes.append(f"Bias is the distance from the exact gradient, whose norm is {number(exact)}.")
        notes.append("Where its interval starts at 0, noise alone could explain it.")
    console = make_console()
    console.print(printable(title), style="bold")
    console.print(table)
    console.print("\n" + "\n".join(notes), style="dim")
