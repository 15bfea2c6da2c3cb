"""Evaluate a run's policy, film it, or draw its values.

With no options it repeats the run's last evaluation.

examples:
  drlrun eval RUN --episodes 100 --seed 1
  drlrun eval RUN env.kwargs.g=12 --json    on a shifted env, for a script
  drlrun eval RUN --video policy.mp4        or .gif
  drlrun eval RUN --window                  watch it live
  drlrun eval RUN --values values.png       on FrozenLake, CliffWalking or Taxi: learned beside exact
"""

import argparse
import contextlib
import json
import statistics
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from drlrun.cli import importing
from drlrun.cli.outputs import new_file
from drlrun.cli.policy_options import add_play_options, env_changes, parse, policy_parser
from drlrun.core.text import printable

if TYPE_CHECKING:
    from drlrun.evaluation.episodes import Evaluation
    from drlrun.tools.playback import Playback

WATCHED_EPISODES = 3


def main(argv: list[str]) -> int:
    arguments = _parse(argv)
    changes = env_changes(arguments.overrides)
    with contextlib.ExitStack() as stack:
        video, values = (
            path and stack.enter_context(new_file(path, suffixes, arguments.overwrite))
            for path, suffixes in ((arguments.video, [".mp4", ".gif"]), (arguments.values, [".png", ".pdf", ".svg"]))
        )
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # an env may print
        with importing():
            from drlrun.tools.playback import Playback

        playback = Playback(arguments.run, arguments.best, changes, shifted=True)
        if values:
            from drlrun.tools.value_map import draw_values

            draw_values(playback, values)
        stochastic = arguments.stochastic or playback.config.eval.stochastic
        episodes = arguments.episodes or (WATCHED_EPISODES if video or arguments.window else None)
        evaluation = playback.evaluate(episodes, arguments.seed, stochastic, video, arguments.window)

    if arguments.json:
        returns = evaluation.returns
        report = {"mean_return": statistics.fmean(returns), "returns": returns, "lengths": evaluation.lengths}
        if before := evaluation.returns_before:
            report |= {"mean_return_before": statistics.fmean(before), "returns_before": before}
        print(json.dumps(report))
    else:
        print(*_summary(playback, evaluation, stochastic), sep="\n")
        for path in filter(None, (arguments.video, arguments.values)):
            print("Wrote ", printable(str(path), 1000))
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = policy_parser("eval", __doc__)
    add_play_options(parser, f"how many to play (default: the run's eval.episodes; {WATCHED_EPISODES} when shown)")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--video", type=Path, metavar="FILE", help="film the episodes, as .mp4 or .gif")
    shown.add_argument("--window", action="store_true", help="show the episodes live")
    parser.add_argument("--values", type=Path, metavar="FILE", help="on a tabular env, draw values and greedy actions")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    return parse(parser, argv)


def _summary(playback: "Playback", evaluation: "Evaluation", stochastic: bool) -> list[str]:
    returns, config = evaluation.returns, playback.config
    policy = f"{'best' if playback.best else 'last'} policy, {'sampled' if stochastic else 'greedy'} actions"
    played = f"Played {len(returns):,} episode{'s' * (len(returns) > 1)} of {printable(config.env.id)}"
    score = f"Return {statistics.fmean(returns):,.5g}"
    if min(returns) < max(returns):
        error = statistics.stdev(returns) / len(returns) ** 0.5
        score += f" ± {error:,.3g} (standard error), from {min(returns):,.5g} to {max(returns):,.5g}"
    elif len(returns) > 1:
        score += " in every one"
    if evaluation.returns_before:
        score += f"\n       after adapting to each task, and {statistics.fmean(evaluation.returns_before):,.5g} before"
    length = f"Length {statistics.fmean(evaluation.lengths):,.5g} steps on average"
    return [f"{played} ({config.algo.name}, {policy})", score, length]
