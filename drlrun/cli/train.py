"""Train one run, or with -m a sweep of runs that ends with their comparison.

examples:
  drlrun train                                        PPO on CartPole
  drlrun train algo=sac env=pendulum seed=1           `drlrun list` names the options
  drlrun train algo.lr=1e-3 "network.hidden=[128,128]" total_steps=2e5
  drlrun train env.id=my_file.py:MyEnv env.kwargs.size=5
  drlrun train -m algo=reinforce estimator=vanilla,reward_to_go "seed=range(10)"
  drlrun train experiment=variance_reduction          a whole study
  drlrun train algo=dqn --cfg job                     every key with its value, without training
"""

import argparse
from difflib import get_close_matches
from typing import TYPE_CHECKING

from drlrun.analysis.painter import Painter
from drlrun.cli import Parser, importing, make_parser
from drlrun.core.errors import UsageError

if TYPE_CHECKING:
    from drlrun.config.jobs import Plan

INFO = ("searchpath", "plugins", "defaults-tree", "defaults", "config")


def main(argv: list[str]) -> int:
    arguments = _parse(argv)
    painter = Painter() if arguments.multirun else None
    with importing():
        from drlrun.cli import show_config
        from drlrun.config import files, folders, hydra_node, jobs
        from drlrun.display.run import watch
        from drlrun.run import inputs, train
        from drlrun.tape import use_threads

    use_threads(1)  # while checking: once torch has started threads, a sweep cannot fork its workers
    config_files = files.ConfigFiles(arguments.config_dir, arguments.config_name)
    plan = jobs.plan(arguments.overrides, arguments.multirun, config_files)
    hydra_node.apply_settings(plan)
    if arguments.cfg:
        show_config.values(plan, arguments.cfg, arguments.package)
    elif arguments.info:
        show_config.info(plan, INFO if arguments.info == "all" else [arguments.info])
    elif plan.multirun:
        return _sweep(plan, painter or Painter())
    else:
        config = plan.jobs[0].config
        inputs.check_inputs([config])
        folder = folders.run_folder(plan)
        with watch(config, folder) as progress:
            train(config, folder, progress)
    return 0


def _sweep(plan: "Plan", painter: Painter) -> int:
    with importing():
        from drlrun.display.sweep import SweepDisplay
        from drlrun.launch.sweep import run_sweep

    with painter, SweepDisplay(painter) as display:
        sweep = run_sweep(plan, display)
    return 0 if sweep.finished else 1


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = make_parser("train", __doc__)
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="an option of a group, or the value of a key")
    add("-m", "--multirun", action="store_true", help="run every combination of the values given as A,B or range(N)")
    add("-r", "--run", action="store_true", help=argparse.SUPPRESS)
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="check and print the config")
    add("-p", "--package", metavar="KEY", help="with --cfg, print only this section")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always prints resolved values
    add("-i", "--info", nargs="?", const="all", choices=["all", *INFO], help="show where the config comes from")
    folder_help = "a folder of your own configs, which win over the built-in ones"
    add("-cd", "--config-dir", "-cp", "--config-path", action="append", default=[], metavar="DIR", help=folder_help)
    add("-cn", "--config-name", default="config", metavar="NAME", help="a file in that folder to start from")
    arguments, unknown = parser.parse_known_intermixed_args(argv)
    if unknown:
        _refuse_option(parser, unknown[0], argv)
    return arguments


def _refuse_option(parser: Parser, option: str, argv: list[str]) -> None:
    """`--seed 3` is how other programs say `seed=3`."""
    from drlrun.config.catalog import all_keys
    from drlrun.config.values import nearest_key

    name, _, value = option.removeprefix("--").partition("=")
    hint = nearest_key(name.replace("-", "_"), all_keys())
    if not option.startswith("--") or not hint.endswith("?") or get_close_matches(option, parser.options, cutoff=0.8):
        parser.error(f"unrecognized arguments: {option}")
    value = value or "".join(argv[argv.index(option) + 1 :][:1]) or "VALUE"
    raise UsageError(f"There is no option --{name}: settings are written KEY=VALUE. {hint[:-1]}={value}?")
