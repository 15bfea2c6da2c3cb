"""How long `drlrun compare` takes over many runs, and how often its verdicts are right.

    python benchmarks/compare.py [--runs 1000] [--groups 20]

The runs are copies of one real default run, each with its own seed, learning rate and noise on its returns.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from drlrun.analysis import stats
from drlrun.core import layout
from drlrun.core.records import config_text, read_config, read_metrics, read_result

DRLRUN = str(Path(sys.executable).with_name("drlrun"))
WITHOUT_TORCH = "import sys; from drlrun.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
TRIALS = 20_000


def write_copies(source, root, runs, groups):
    config, rows, rng = read_config(source), read_metrics(source), np.random.default_rng(0)
    for number in range(runs):
        folder = root / str(number)
        folder.mkdir(parents=True)
        config["seed"], config["algo"]["lr"] = number // groups, (1 + number % groups) / 10_000
        noisy = [row | {tag: row[tag] + rng.normal() for tag in row if tag.endswith("/return")} for row in rows]
        (folder / layout.CONFIG).write_text(config_text(config))
        (folder / layout.METRICS).write_text("".join(json.dumps(row) + "\n" for row in noisy))
        (folder / layout.RESULT).write_text(json.dumps(read_result(source) | {"eval_return": noisy[-1]["eval/return"]}))


def time_compare(runs, groups):
    with tempfile.TemporaryDirectory() as scratch:
        source, root = Path(scratch, "source"), Path(scratch, "runs")
        subprocess.run([DRLRUN, "train", f"hydra.run.dir={source}"], check=True, capture_output=True)
        write_copies(source, root, runs, groups)
        megabytes = sum(path.stat().st_size for path in root.glob(f"*/{layout.METRICS}")) / 1e6
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", WITHOUT_TORCH, "compare", root], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - began
    print(f"{runs:,} runs in {groups} groups ({megabytes:.0f} MB of metrics), without importing torch: {seconds:.2f} s")


def simulate():
    a, b = np.random.default_rng(0).normal(size=(2, TRIALS, 5))
    print(f"In {TRIALS:,} comparisons of normal scores, five seeds a group:")
    print(f"  intervals cover the truth {np.mean([low <= 0 <= high for low, high in map(stats.interval, a)]):.1%}")
    for gap in (0, 1, 2.5):
        p = stats.p_values([*a, *(b + gap)], [(i, TRIALS + i) for i in range(TRIALS)])
        print(f"  a gap of {gap} standard deviations is called different {np.mean(p < stats.ALPHA):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--groups", type=int, default=20)
    arguments = parser.parse_args()
    time_compare(arguments.runs, arguments.groups)
    simulate()
