"""Record episodes of a run's policy as a .npz dataset, for algo.dataset.

examples:
  drlrun collect RUN --episodes 10 --out demos.npz
  drlrun train algo=bc algo.dataset=demos.npz
  drlrun collect RUN --episodes 500 --stochastic --out varied.npz    with more varied actions, as fqi needs
"""

from pathlib import Path

from drlrun.cli import importing
from drlrun.cli.outputs import new_file
from drlrun.cli.policy_options import add_play_options, env_changes, parse, policy_parser
from drlrun.core.files import writing
from drlrun.core.text import number, printable

EPISODES = 10


def main(argv: list[str]) -> int:
    parser = policy_parser("collect", __doc__)
    add_play_options(parser, f"how many to record (default: {EPISODES})")
    parser.add_argument("--out", type=Path, required=True, metavar="DATASET", help="the .npz file to write")
    arguments = parse(parser, argv)
    episodes, changes = arguments.episodes or EPISODES, env_changes(arguments.overrides)

    with new_file(arguments.out, [".npz"], arguments.overwrite) as draft:
        with importing():
            from drlrun.data.datasets import write_dataset
            from drlrun.tools.playback import Playback

        playback = Playback(arguments.run, arguments.best, changes)
        steps, returns = playback.record(episodes, arguments.seed, arguments.stochastic)
        with writing(arguments.out):
            write_dataset(draft, steps, playback.spaces)

    mean = number(sum(returns) / episodes)
    summary = f"Wrote {len(steps.rewards):,} steps of {episodes:,} episodes, with a mean return of {mean}, to"
    print(summary, printable(str(arguments.out), 1000))
    return 0
