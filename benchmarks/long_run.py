"""Train for ten times the usual length, and show speed and memory in each tenth, and what checkpoints cost.

    python benchmarks/long_run.py algo=ppo env=cartpole
    python benchmarks/long_run.py --times 1 algo=dqn total_steps=3e6 algo.buffer_size=1e6

Memory should be flat, apart from a replay buffer filling.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from drlrun.config.jobs import compose_run
from drlrun.run import checkpoints, train
from drlrun.run.loop import SAVE_SECONDS, Loop


class Tenths:
    def __init__(self):
        self.done, self.last = 0, None

    def __call__(self, progress):
        now = (progress.steps, time.process_time())
        self.last = self.last or now  # from the first report on, which leaves out recording the tape
        if progress.steps >= (self.done + 1) * progress.total_steps / 10 and now != self.last:
            speed = (now[0] - self.last[0]) / (now[1] - self.last[1])
            print(f"{progress.steps:>12,} {speed:>12,.0f} {psutil.Process().memory_info().rss / 1e6:>10.1f}")
            self.done, self.last = self.done + 1, now


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--times", type=int, default=10, help="how many times the config's total_steps")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    total_steps = arguments.times * compose_run(arguments.overrides).total_steps
    others = [override for override in arguments.overrides if not override.startswith("total_steps=")]
    config = compose_run([*others, f"total_steps={total_steps}"])

    saves, save = [], Loop.save

    def timed_save(loop):
        began = time.perf_counter()
        save(loop)
        saves.append(time.perf_counter() - began)

    print(f"{'step':>12} {'a CPU second':>12} {'memory MB':>10}")
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Loop, "save", timed_save):
        seconds = train(config, Path(folder), Tenths())["wall_seconds"]
        size = checkpoints.saved(Path(folder))[-1].stat().st_size
    print(f"{len(saves)} checkpoints took {sum(saves):.2f} s of {seconds:.1f} s ({sum(saves) / seconds:.1%}).")
    print(f"The last is {size / 1e6:.1f} MB and took {saves[-1]:.3f} s; by default one is due every {SAVE_SECONDS} s.")


if __name__ == "__main__":
    main()
