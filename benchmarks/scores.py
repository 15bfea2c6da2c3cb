"""The table of scores in docs/scores.md: each row is `drlrun train` with its preset, on seeds not used in tuning.

    python benchmarks/scores.py [--first-seed N] [--jobs N] [--write] [WORD...]

Words pick rows: `ppo` every PPO row, `ppo pendulum` one. `--write` puts the rows that were run into the page.
"""

import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from measure import DOCS, SEEDS, Outcome, figure, on_seeds, table_parser, write_row


class Row(NamedTuple):
    env: str
    algo: str
    target: float


def rows(env: str, target: float, algos: str) -> list[Row]:
    return [Row(env, algo, target) for algo in algos.split()]


ROWS = [
    *rows("cartpole", 475, "ppo dqn trpo npg offpolicy_actor_critic a2c actor_critic reinforce offpolicy_pg bc dagger"),
    *rows("cartpole", 400, "online_actor_critic fqi"),
    *rows("acrobot", -90, "dqn trpo"),
    *rows("mountain_car", -120, "dqn"),
    *rows("mountain_car_continuous", 90, "sac"),
    *rows("pendulum", -175, "sac td3"),
    *rows("pendulum", -200, "ppo"),
    *rows("frozen_lake", 0.7, "policy_iteration fitted_policy_iteration online_q dqn fqi"),
    *rows("inverted_pendulum", 950, "offpolicy_actor_critic reinforce"),
    *rows("minatar_breakout", 5, "ppo"),
]


def line(row: Row, runs: list[Outcome]) -> str:
    scores = [run.score for run in runs]
    median, unit = statistics.median(scores), "" if runs[0].unit == "env steps" else f" {runs[0].unit}"
    cells = [
        f"`{row.env}`",
        f"`{row.algo}`",
        f"{row.target:g}",
        figure(median, row.target) + ("" if median >= row.target else " (**short**)"),
        f"{figure(min(scores), row.target)} to {figure(max(scores), row.target)}",
        f"{statistics.median(run.steps for run in runs):,.0f}{unit}",
        f"{statistics.median(run.seconds for run in runs):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = table_parser(__doc__)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    chosen = [row for row in ROWS if set(arguments.words) <= {row.env, row.algo}]
    if not chosen:
        parser.error(f"no row has all of {arguments.words}")
    seeds = range(arguments.first_seed, arguments.first_seed + SEEDS)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for row in chosen:
            episodes = 1000 if row.env == "frozen_lake" else 100
            runs = on_seeds(pool, [f"algo={row.algo}", f"env={row.env}"], episodes, seeds)
            print(text := line(row, runs), flush=True)
            if arguments.write:
                write_row(DOCS / "scores.md", text)


if __name__ == "__main__":
    main()
