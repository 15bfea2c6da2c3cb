"""Kill runs with SIGKILL at random moments, saves included, and check that each resumes to the same result.

    python benchmarks/kill_and_resume.py --kills 100

Each run is killed again and again, and resumed, until it finishes. Half of the kills wait for a save to be under way.
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from drlrun.core import layout
from drlrun.core.records import read_metrics, read_result

DRLRUN = str(Path(sys.executable).with_name("drlrun"))
WORKLOADS = [
    ["algo=ppo", "env=cartpole", "total_steps=100000", "checkpoint.every=5000"],
    ["algo=dqn", "env=cartpole", "total_steps=20000", "checkpoint.every=1000"],
    ["algo=ppo", "env=pendulum", "total_steps=40000", "checkpoint.every=2000"],
    ["algo=reinforce", "env=cartpole", "total_steps=60000", "checkpoint.every=3000"],
]


def outcome(folder):
    rows = [{tag: x for tag, x in row.items() if not tag.startswith("time/")} for row in read_metrics(folder)]
    return read_result(folder)["weights_sha256"], rows


def wait_for(condition, process):
    while process.poll() is None and not condition():
        time.sleep(0.0002)


def kill_somewhere(command, folder, seconds, rng):
    """Where the kill fell, or None if the run finished first."""
    partial = folder / layout.CHECKPOINTS / ".partial"
    partial.unlink(missing_ok=True)  # one left by the last kill would pass for a save under way
    result = folder / layout.RESULT
    before = result.stat().st_mtime_ns if result.exists() else None
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    wait_for(lambda: result.exists() and result.stat().st_mtime_ns != before, process)  # the imports are over
    time.sleep(rng.uniform(0, seconds / 2))
    if rng.random() < 0.5:
        wait_for(partial.exists, process)
    process.kill()
    if process.wait() > 0:
        sys.exit(f"{folder} did not resume")
    if read_result(folder)["status"] == "finished":
        return None
    return "during a save" if partial.exists() else "elsewhere"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("overrides", nargs="*", help="one workload, in place of the built-in four")
    arguments = parser.parse_args()
    rng, kills, different = random.Random(), [], 0
    workloads = itertools.cycle([arguments.overrides] if arguments.overrides else WORKLOADS)
    while len(kills) < arguments.kills:
        overrides = [*next(workloads), f"seed={rng.randrange(1000)}"]
        with tempfile.TemporaryDirectory() as root:
            straight, killed = Path(root, "straight"), Path(root, "killed")
            train = [DRLRUN, "train", *overrides]
            subprocess.run([*train, f"hydra.run.dir={straight}"], check=True, stdout=subprocess.DEVNULL)
            seconds, earlier = read_result(straight)["wall_seconds"], len(kills)
            command = [*train, f"hydra.run.dir={killed}"]
            while where := kill_somewhere(command, killed, seconds, rng):
                kills.append(where)
                command = [DRLRUN, "resume", str(killed)]
            same = outcome(killed) == outcome(straight)
        different += not same
        print(f"{' '.join(overrides)}: {len(kills) - earlier} kills, {'same' if same else 'DIFFERENT'}", flush=True)
    print(f"{len(kills)} kills, {kills.count('during a save')} of them during a save; {different} runs differed")
    sys.exit(different > 0)


if __name__ == "__main__":
    main()
