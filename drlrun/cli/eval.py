"""Evaluate a run's policy, film it, or draw its values.

With no options it repeats the run's last evaluation. Given a sweep, it plays all its runs on the same episodes, and
compares them.

examples:
  drlrun eval RUN --episodes 100 --seed 1
  drlrun eval RUN env.kwargs.g=12 --json    on a shifted env, for a script
  drlrun eval RUN --video policy.mp4        or .gif
  drlrun eval RUN --window                  watch it live
  drlrun eval RUN --values values.png       on FrozenLake, CliffWalking or Taxi: learned beside exact
  drlrun eval SWEEP                         100 episodes for each run, then the comparison
"""

import argparse
import contextlib
import json
import statistics
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drlrun.cli import importing
from drlrun.cli.outputs import new_file
from drlrun.cli.policy_options import add_play_options, env_changes, parse, policy_parser
from drlrun.core import layout
from drlrun.core.errors import require
from drlrun.core.text import counted, number, printable, short_id

if TYPE_CHECKING:
    from drlrun.evaluation.episodes import Evaluation
    from drlrun.tools.playback import Playback

WATCHED_EPISODES = 3
SWEEP_FOLDER = "evaluation"


def main(argv: list[str]) -> int:
    arguments = _parse(argv)
    changes = env_changes(arguments.overrides)
    if not layout.is_run(arguments.run):
        return _sweep(arguments, changes)
    require(not arguments.out, "--out is for a sweep's comparison. For one run's figures, use --json.")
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
        report |= {} if evaluation.success is None else {"success": evaluation.success}
        report |= {"means": means} if (means := _reported(evaluation)) else {}
        if before := evaluation.returns_before:
            report |= {"mean_return_before": statistics.fmean(before), "returns_before": before}
        print(json.dumps(report))
    else:
        print(*_summary(playback, evaluation, stochastic), sep="\n")
        for path in filter(None, (arguments.video, arguments.values)):
            print("Wrote ", printable(str(path), 1000))
    return 0


def _sweep(arguments: argparse.Namespace, changes: dict[str, Any]) -> int:
    shown = arguments.video or arguments.window or arguments.values
    require(not shown, f"Only one run can be shown. Name one, such as {layout.find_runs(arguments.run)[-1]}")
    with importing():
        from rich.console import Console
        from rich.progress import track

        from drlrun.analysis.runs import TRAINING_RETURN, load_results
        from drlrun.cli.compare import report
        from drlrun.tools.rescore import EPISODES, SEED, compare_rescored, rescore

    runs, console = load_results(arguments.run, [TRAINING_RETURN]), Console(stderr=True)
    episodes, seed = arguments.episodes or EPISODES, SEED if arguments.seed is None else arguments.seed
    policy = "best" if arguments.best else "last"
    plan = f"Playing the {policy} policy of each run on the same {counted(episodes, 'episode')} (--seed {seed})"
    print(plan, file=sys.stderr if arguments.json else sys.stdout)
    with contextlib.redirect_stdout(sys.stderr):  # an env may print
        scored = rescore(runs, episodes, seed, arguments.best, arguments.stochastic, changes)
        bar = track(scored, "", len(runs), console=console, transient=True, disable=not console.is_interactive)
        comparison = compare_rescored(list(bar), episodes, changes)
    report(comparison, arguments.out or arguments.run / SWEEP_FOLDER, arguments.json)
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = policy_parser("eval", __doc__)
    defaults = f"as in the run's last evaluation; {WATCHED_EPISODES} when shown; 100 for a sweep"
    add_play_options(parser, f"how many to play (default: {defaults})")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--video", type=Path, metavar="FILE", help="film the episodes, as .mp4 or .gif")
    shown.add_argument("--window", action="store_true", help="show the episodes live")
    parser.add_argument("--values", type=Path, metavar="FILE", help="on a tabular env, draw values and greedy actions")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"for a sweep's files (SWEEP/{SWEEP_FOLDER})")
    return parse(parser, argv, sweeps=True)


def _summary(playback: "Playback", evaluation: "Evaluation", stochastic: bool) -> list[str]:
    returns, config = evaluation.returns, playback.config
    policy = f"{'best' if playback.best else 'last'} policy, {'sampled' if stochastic else 'greedy'} actions"
    played = f"Played {counted(len(returns), 'episode')} of {printable(short_id(config.env.id))}"
    score = f"Return {number(statistics.fmean(returns))}"
    if min(returns) < max(returns):
        error = statistics.stdev(returns) / len(returns) ** 0.5
        score += f" ± {number(error)} (standard error), from {number(min(returns))} to {number(max(returns))}"
    elif len(returns) > 1:
        score += " in every one"
    if before := evaluation.returns_before:
        score += f"\n       after adapting to each task, and {number(statistics.fmean(before))} before"
    length = f"Length {number(statistics.fmean(evaluation.lengths))} steps on average"
    success = [] if evaluation.success is None else [f"Success in {evaluation.success:.0%} of the episodes"]
    means = [f"Mean of {printable(name)} {number(mean)}" for name, mean in _reported(evaluation).items()]
    return [f"{played} ({config.algo.name}, {policy})", score, *success, length, *means]


def _reported(evaluation: "Evaluation") -> dict[str, float]:
    """The keys of env.log_info, and any return as the wrappers changed it."""
    means = {tag.removeprefix("train/"): statistics.fmean(values) for tag, values in evaluation.reports.items()}
    return {name: mean for name, mean in means.items() if name != "success"}
