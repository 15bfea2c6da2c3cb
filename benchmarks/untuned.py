"""The table in docs/defaults.md: each algorithm with its defaults and no preset, on five seeds not used in tuning.

    python benchmarks/untuned.py [--first-seed N] [--jobs N] [--write | --sb3 [--peers DIR]] [WORD...]

Words pick rows: `sac` every SAC row, `sac hopper` one. `--write` puts the rows that were run into the page. `--sb3`
trains Stable-Baselines3 with its own defaults instead, for as many steps. It is installed in DIR, apart from drlrun.
"""

import json
import statistics
import subprocess
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from measure import DOCS, SEEDS, Outcome, figure, on_seeds, table_parser, write_row
from side_by_side import installed

from drlrun.config.jobs import compose_run
from drlrun.config.schema import to_plain

ENOUGH = 4  # a row passes if so many seeds reach the mark


class Task(NamedTuple):
    env: str  # its id, and any other overrides that it needs
    mark: float
    algos: str
    episodes: int = 100


TASKS = {
    "cartpole": Task("CartPole-v1", 475, "ppo dqn"),
    "acrobot": Task("Acrobot-v1", -90, "ppo dqn"),
    "mountain_car": Task("MountainCar-v0", -120, "ppo dqn"),
    "lunar_lander": Task("LunarLander-v3", 200, "ppo dqn"),
    "taxi": Task("Taxi-v4", 7, "ppo dqn"),
    "door_key": Task("minigrid:MiniGrid-DoorKey-5x5-v0 env.wrappers=[minigrid.wrappers:ImgObsWrapper]", 0.9, "ppo dqn"),
    "inventory": Task("inventory:Inventory-v0", 185_000, "ppo dqn"),
    "inventory_continuous": Task("inventory:Inventory-v0 env.kwargs.continuous=true", 185_000, "ppo sac td3"),
    "pendulum": Task("Pendulum-v1", -200, "ppo sac td3"),
    "lunar_lander_continuous": Task("LunarLanderContinuous-v3", 200, "ppo sac"),
    "inverted_double_pendulum": Task("InvertedDoublePendulum-v5", 9000, "ppo sac td3", episodes=50),
    "reacher": Task("Reacher-v5", -5, "ppo sac"),
    "half_cheetah": Task("HalfCheetah-v5", 4000, "ppo sac", episodes=20),
    "hopper": Task("Hopper-v5", 1500, "ppo sac", episodes=20),
}


def overrides(task: Task, algo: str) -> list[str]:
    return [f"algo={algo}", "preset=none", *f"env.id={task.env}".split()]


def baselines(python: Path, task: Task, algo: str, seed: int) -> Outcome:
    config = to_plain(compose_run([*overrides(task, algo), f"seed={seed}"]))
    command = [python, Path(__file__).with_name("untuned_sb3.py"), json.dumps(config), str(task.episodes)]
    score, seconds = map(float, subprocess.check_output(command, text=True).split()[-2:])
    return Outcome(score, config["total_steps"], "env steps", seconds)


def outcomes(pool: Executor, task: Task, algo: str, seeds: range, sb3: Path | None) -> list[Outcome]:
    if sb3:
        return [job.result() for job in [pool.submit(baselines, sb3, task, algo, seed) for seed in seeds]]
    return on_seeds(pool, overrides(task, algo), task.episodes, seeds)


def row(name: str, algo: str, runs: list[Outcome]) -> str:
    mark = TASKS[name].mark
    reached = sum(run.score >= mark for run in runs)
    cells = [
        f"`{name}`",
        f"`{algo}`",
        f"{mark:,}",
        ", ".join(figure(run.score, mark).replace(",", "") for run in runs),
        f"{reached}" + ("" if reached >= ENOUGH else " (**miss**)"),
        f"{statistics.median(run.seconds for run in runs):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = table_parser(__doc__)
    parser.add_argument("--peers", type=Path, default=Path(".peers"), metavar="DIR")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--write", action="store_true")
    either.add_argument("--sb3", action="store_true")
    arguments = parser.parse_args()
    cells = [(name, algo) for name, task in TASKS.items() for algo in task.algos.split()]
    if not (chosen := [cell for cell in cells if set(arguments.words) <= set(cell)]):
        parser.error(f"no row has all of {arguments.words}")
    seeds = range(arguments.first_seed, arguments.first_seed + SEEDS)
    sb3 = installed("sb3_untuned", arguments.peers.absolute()) if arguments.sb3 else None
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for name, algo in chosen:
            print(line := row(name, algo, outcomes(pool, TASKS[name], algo, seeds, sb3)), flush=True)
            if arguments.write:
                write_row(DOCS / "defaults.md", line)


if __name__ == "__main__":
    main()
