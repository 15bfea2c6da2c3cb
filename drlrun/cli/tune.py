"""Search for hyperparameters with Optuna, then test the winner on fresh seeds.

Give each key to search an interval or a list of choices. The search's own keys, with their defaults:
  tune.trials=20  tune.seeds=3  tune.fresh_seeds=5  tune.stat=final (or auc)  tune.prune=true

examples:
  drlrun tune algo=ppo env=acrobot 'algo.lr=tag(log,interval(1e-4,1e-2))' tune.trials=40 tune.seeds=3
  drlrun tune algo=dqn 'algo.target_every=int(interval(10,1000))' algo.double=true,false tune.stat=auc
  drlrun resume SEARCH tune.trials=80      continue a search, or give it more trials
"""

from pathlib import Path

from drlrun.cli import importing, make_parser
from drlrun.core.errors import require
from drlrun.core.extras import require_extra


def main(argv: list[str]) -> int:
    parser = make_parser("tune", __doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train, with intervals and choices")
    folder_help = "a folder of your own configs, which win over the built-in ones"
    parser.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help=folder_help)
    arguments = parser.parse_intermixed_args(argv)
    require_extra("optuna", "tune", "A search")
    with importing():
        from drlrun.config.files import ConfigFiles
        from drlrun.display.search import run_search

    return run_search(arguments.overrides, ConfigFiles(arguments.config_dir))


def resume(root: Path, overrides: list[str]) -> int:
    for text in overrides:
        allowed = text.startswith(("tune.trials=", "hydra.launcher.jobs="))
        require(allowed, f"Cannot resume a search with {text}: only tune.trials and hydra.launcher.jobs can change.")
    require_extra("optuna", "tune", "A search")
    with importing():
        from drlrun.display.search import resume_search

    return resume_search(root, overrides)
