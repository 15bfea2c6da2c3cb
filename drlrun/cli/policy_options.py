"""The arguments that the commands on a run's policy have in common."""

import argparse
from pathlib import Path
from typing import Any

from drlrun.cli import Parser, make_parser
from drlrun.core import layout
from drlrun.core.errors import require

MOST_EPISODES = 1_000_000


def policy_parser(command: str, doc: str | None) -> Parser:
    parser = make_parser(command, doc)
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run's folder")
    add("--best", action="store_true", help="take the policy that scored best during training, not the last")
    add("--overwrite", action="store_true", help="replace the file if it exists")
    return parser


def add_play_options(parser: Parser, episodes_help: str) -> None:
    add = parser.add_argument
    add("overrides", nargs="*", metavar="env.kwargs.KEY=VALUE", help="change the env; also env.max_episode_steps=N")
    add("--episodes", type=_episodes, metavar="N", help=episodes_help)
    add("--seed", type=int, metavar="N", help="chooses the episodes' starts (default: the run's own)")
    add("--stochastic", action="store_true", help="sample the actions in place of taking the greedy ones")


def parse(parser: Parser, argv: list[str], sweeps: bool = False) -> argparse.Namespace:
    arguments = parser.parse_intermixed_args(argv)
    runs = layout.find_runs(arguments.run)
    require(runs, f"There is no run in {arguments.run}. Give the folder that `drlrun train` printed.")
    require(sweeps or runs == [arguments.run], f"{arguments.run} is a folder of runs. Name one, such as {runs[-1]}")
    return arguments


def env_changes(overrides: list[str]) -> dict[str, Any]:
    """The overrides by dotted key. Only those that leave the policy's spaces alone are taken."""
    from drlrun.config.overrides import parse_override
    from drlrun.config.values import DELETE

    changes = {}
    for text in overrides:
        override = parse_override(text)
        allowed = override.key.startswith("env.kwargs.") or override.key == "env.max_episode_steps"
        require(
            allowed and not override.sweep and override.values[0] is not DELETE,
            f"Cannot apply {text} to a trained policy. Give single values of env.kwargs.KEY or env.max_episode_steps.",
        )
        changes[override.key] = override.values[0]
    return changes


def _episodes(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MOST_EPISODES):
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MOST_EPISODES:,}")
    return int(text)
