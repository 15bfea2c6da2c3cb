"""The table of scores in docs/scores.md: each row is `drlrun train` with its preset, on seeds not used in tuning.

    python benchmarks/scores.py [--first-seed N] [--write] [WORD...]

Words pick rows: `ppo` every PPO row, `ppo hopper` one. `--write` puts the rows that were run into the page.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from drlrun import load_results

DRLRUN = Path(sys.executable).with_name("drlrun")
PAGE = Path(__file__).parents[1] / "docs" / "scores.md"
MUJOCO = ("inverted_pendulum", "half_cheetah", "hopper")


class Row(NamedTuple):
    env: str
    algo: str
    target: float


def rows(env: str, target: float, algos: str) -> list[Row]:
    return [Row(env, algo, target) for algo in algos.split()]


ROWS = [
    *rows("cartpole", 475, "ppo dqn trpo npg offpolicy_actor_critic a2c actor_critic reinforce offpolicy_pg bc dagger"),
    *rows("cartpole", 400, "online_actor_critic fqi"),
    *rows("acrobot", -90, "dqn trpo ppo"),
    *rows("mountain_car", -120, "dqn"),
    *rows("mountain_car_continuous", 90, "sac"),
    *rows("pendulum", -175, "sac td3"),
    *rows("pendulum", -200, "ppo"),
    *rows("frozen_lake", 0.7, "policy_iteration fitted_policy_iteration online_q dqn fqi"),
    *rows("lunar_lander", 200, "dqn ppo"),
    *rows("inverted_pendulum", 950, "offpolicy_actor_critic reinforce"),
    *rows("half_cheetah", 3000, "ppo"),
    *rows("hopper", 2400, "ppo"),
    *rows("minatar_breakout", 5, "ppo"),
]


def measure(row: Row, first_seed: int) -> str:
    seeds = f"seed=range({first_seed},{first_seed + (3 if row.env in MUJOCO else 5)})"
    episodes = 1000 if row.env == "frozen_lake" else 100
    with tempfile.TemporaryDirectory() as folder:
        overrides = f"algo={row.algo}", f"env={row.env}", seeds, "eval.every=0", f"eval.episodes={episodes}"
        subprocess.run(
            [DRLRUN, "train", "-m", *overrides, f"hydra.sweep.dir={folder}"], check=True, capture_output=True
        )
        results = [run.result for run in load_results(folder)]
    scores = [result["eval_return"] for result in results]
    median, steps, seconds = (
        statistics.median(r[key] for r in results) for key in ("eval_return", "steps", "train_seconds")
    )
    digits = 3 if row.env == "frozen_lake" else 1 if abs(row.target) < 100 else 0
    unit = "" if results[0]["unit"] == "env steps" else f" {results[0]['unit']}"
    cells = [
        f"`{row.env}`",
        f"`{row.algo}`",
        f"{row.target:g}",
        f"{median:.{digits}f}" + ("" if median >= row.target else " (**short**)"),
        f"{min(scores):.{digits}f} to {max(scores):.{digits}f}",
        f"{steps:,.0f}{unit}",
        f"{seconds:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def write(row: Row, line: str) -> None:
    """Replace the row's line, or else add it to the table, which ends the page."""
    page, old = PAGE.read_text("utf-8"), rf"(?m)^\| `{row.env}` \| `{row.algo}` \|.*$"
    PAGE.write_text(re.sub(old, line, page) if re.search(old, page) else f"{page}{line}\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    chosen = [row for row in ROWS if set(arguments.words) <= {row.env, row.algo}]
    if not chosen:
        parser.error(f"no row has all of {arguments.words}")
    for row in chosen:
        print(line := measure(row, arguments.first_seed), flush=True)
        if arguments.write:
            write(row, line)


if __name__ == "__main__":
    main()
