"""How well a sweep uses the machine: its speed-up on two cores, its overhead a job, and its memory over many jobs.

    python benchmarks/sweep.py [--jobs 16] [--many 500] [OVERRIDE...]

The overrides describe one of the equal jobs. Run it on an idle Linux machine with two cores or more.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

DRLRUN = str(Path(sys.executable).with_name("drlrun"))
JOB = ["algo=ppo", "env=cartpole", "preset=none", "total_steps=102400", "eval.every=0"]
TINY_JOB = ["algo=ppo", "env=cartpole", "preset=none", "total_steps=1024", "eval.every=0", "eval.episodes=1"]


def sweep(overrides, jobs, cores, watch=lambda process, ended: None):
    """Seconds for the whole command, seconds from the first job's start to the last one's end, and the results."""
    with tempfile.TemporaryDirectory() as root:
        command = [DRLRUN, "train", "-m", *overrides, f"seed=range({jobs})", f"hydra.sweep.dir={root}"]
        usable = sorted(os.sched_getaffinity(0))[:cores]
        began, ended = time.perf_counter(), 0
        process = psutil.Popen(
            command, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: os.sched_setaffinity(0, usable)
        )
        for line in process.stdout:
            if line.startswith("Running"):
                first = time.perf_counter()
            elif f"/{jobs} finished" in line:
                last, ended = time.perf_counter(), ended + 1
                watch(process, ended)
        assert process.wait() == 0 and ended == jobs
        whole = time.perf_counter() - began
        return whole, last - first, [json.loads(path.read_text()) for path in Path(root).glob("*/result.json")]


def speed_up(overrides, jobs):
    (whole_1, jobs_1, alone), (whole_2, jobs_2, paired) = (sweep(overrides, jobs, cores) for cores in (1, 2))
    assert {run["weights_sha256"] for run in alone} == {run["weights_sha256"] for run in paired}
    print(f"{jobs} jobs of {jobs_1 / jobs:.2f} s, on one core and on two:")
    print(f"  the jobs       {jobs_1:.2f} s, {jobs_2:.2f} s: {jobs_1 / jobs_2:.2f} times as fast")
    print(f"  whole command  {whole_1:.2f} s, {whole_2:.2f} s: {whole_1 / whole_2:.2f} times as fast")


def overhead_and_memory(jobs):
    """On one core, so that all the time not spent training counts against the sweep."""
    memory = {}

    def watch(process, ended):
        if ended in (jobs // 10, jobs // 2, jobs - 1):
            memory[ended] = process.memory_info().rss

    few, many = max(jobs // 50, 1), sweep(TINY_JOB, jobs, 1, watch)
    added = (many[0] - sweep(TINY_JOB, few, 1)[0]) / (jobs - few)
    training, run = (statistics.mean(each[key] for each in many[2]) for key in ("train_seconds", "wall_seconds"))
    print(f"Each further job of {jobs} adds {added * 1000:.0f} ms to the command:")
    print(f"  {training * 1000:.0f} ms of training")
    print(f"  {(run - training) * 1000:.0f} ms of the run's own set-up, evaluation and saving")
    print(f"  {(added - run) * 1000:.0f} ms of the sweep's checking, forking and comparing")
    print("The parent's memory:", ", ".join(f"{size / 1e6:.1f} MB after {n} jobs" for n, size in memory.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--jobs", type=int, default=16)
    parser.add_argument("--many", type=int, default=500)
    arguments = parser.parse_intermixed_args()
    sweep(TINY_JOB, 1, 2)  # fills the compile and font caches
    if arguments.jobs:
        speed_up([*JOB, *arguments.overrides], arguments.jobs)
    if arguments.many:
        overhead_and_memory(arguments.many)
