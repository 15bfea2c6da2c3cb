"""Search for hyperparameters with Optuna, then test the winner on fresh seeds.

Give each key to search an interval or a list of choices. The search's own keys, with their defaults:
  tune.trials=20  tune.seeds=3  tune.fresh_seeds=5  tune.stat=final (or auc)  tune.prune=true

examples:
  drlrun tune algo=ppo env=acrobot "algo.lr=tag(log,interval(1e-4,1e-2))" tune.trials=40 tune.seeds=3
  drlrun tune algo=dqn "algo.target_every=int(interval(10,1000))" algo.double=true,false tune.stat=auc
  drlrun resume SEARCH tune.trials=80      continue a search, or give it more trials
"""

from collections.abc import Sequence
from pathlib import Path

from drlrun.analysis.painter import Painter
from drlrun.cli import importing, make_parser
from drlrun.core.extras import require_extra


def main(argv: list[str]) -> int:
    parser = make_parser("tune", __doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train, with intervals and choices")
    folder_help = "a folder of your own configs, which win over the built-in ones"
    parser.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help=folder_help)
    arguments = parser.parse_intermixed_args(argv)
    return search(arguments.overrides, arguments.config_dir)


def search(overrides: list[str], config_dirs: Sequence[str] = (), resumed: Path | None = None) -> int:
    require_extra("optuna", "tune", "A search")
    with Painter() as painter:
        with importing():
            from drlrun.config.files import ConfigFiles
            from drlrun.display.search import SearchDisplay
            from drlrun.launch.tuning import resume_search, run_search
            from drlrun.tape import use_threads

        use_threads(1)  # while checking: once torch has started threads, a search cannot fork its workers
        with SearchDisplay(painter) as display:
            if resumed:
                tuned = resume_search(resumed, overrides, display)
            else:
                tuned = run_search(overrides, ConfigFiles(config_dirs), display)
            display.show_winner(tuned)
    return 0 if tuned.rematch.finished else 1
