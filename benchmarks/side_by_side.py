"""Time drlrun and its peers in turns, and print the ratios, their spread and peak memory.

    python benchmarks/side_by_side.py [--peers DIR] [--rounds N] [WORKLOAD...]

The peers are installed in DIR, each apart from drlrun, which takes several GB. RLtools needs a C++ compiler.
Run it on an idle Linux machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from workloads import WORKLOADS, overrides

from drlrun import load_results

BASELINES = "sb3", ["torch==2.13.0", "stable-baselines3", "sb3-contrib", "sbx-rl", "gymnasium[mujoco]"]
INSTALLS = {
    "sb3": BASELINES,
    "sbx": BASELINES,
    "sb3_untuned": ("sb3_untuned", ["torch==2.13.0", "stable-baselines3", "gymnasium[mujoco]", "box2d", "minigrid"]),
    "rejax": ("rejax", ["rejax", "gymnax<1"]),  # Rejax does not run on gymnax 1
    "rltools": ("rltools", ["rltools[mkl]", "gymnasium"]),
}
CORES = len(os.sched_getaffinity(0))
CONTENDER = 1.3  # a peer that is this much slower than another on both counts is timed only once


class Timing(NamedTuple):
    whole: float
    training: float
    megabytes: float  # of the largest process


def timed(commands: list[list[str | Path]], peers: Path) -> tuple[float, float, list[str]]:
    """Run the commands at once. Returns the seconds, the peak memory and each one's output.

    Several commands are pinned to a core each, or their thread pools would get in each other's way.
    """
    # These two would hold OpenBLAS to an older processor's kernels.
    env = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    env |= {"JAX_COMPILATION_CACHE_DIR": str(peers / "jax_cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    began, outputs, peak = time.perf_counter(), [], 0
    pins = [["taskset", "--cpu-list", str(core)] for core in os.sched_getaffinity(0)] if len(commands) > 1 else [[]]
    for process in [
        subprocess.Popen([*pin, *command], cwd=peers, env=env, stdout=subprocess.PIPE, text=True)
        for pin, command in zip(pins, commands, strict=False)
    ]:
        assert process.stdout
        outputs.append(process.stdout.read())
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {process.args}")
        peak = max(peak, usage.ru_maxrss)
    return time.perf_counter() - began, peak / 1024, outputs


def time_drlrun(name: str, peers: Path) -> tuple[Timing, dict]:
    work = WORKLOADS[name]
    with tempfile.TemporaryDirectory() as folder:
        place = f"hydra.{'sweep' if work.seeds > 1 else 'run'}.dir={folder}"
        whole, peak, _ = timed([[Path(sys.executable).with_name("drlrun"), "train", *overrides(work), place]], peers)
        results = [run.result for run in load_results(folder)]
    return Timing(whole, sum(result["train_seconds"] for result in results) / min(CORES, work.seeds), peak), results[0]


def time_peer(peer: str, name: str, peers: Path) -> Timing:
    """Several seeds are shared out among a process for each core, which is quicker than mapping over them."""
    seeds = [str(seed) for seed in range(WORKLOADS[name].seeds)]
    command = [installed(peer, peers), Path(__file__).absolute().with_name("peers.py"), peer, name]
    whole, peak, outputs = timed([[*command, *seeds[core::CORES]] for core in range(min(CORES, len(seeds)))], peers)
    return Timing(whole, max(float(output.split()[-1]) for output in outputs), peak)


def installed(peer: str, peers: Path) -> Path:
    name, requirements = INSTALLS[peer]
    python, ready = peers / name / "bin" / "python", peers / name / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", peers / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        ready.touch()
    return python


def warm(name: str, peers: Path) -> None:
    """Fill each compiling peer's cache with one run that is not counted."""
    for peer in WORKLOADS[name].peers:
        installed(peer, peers)
        if peer != "sb3" and not (marker := peers / f"warm_{peer}_{name}").exists():
            time_peer(peer, name, peers)
            marker.touch()


def compare(name: str, rounds: int, peers: Path) -> None:
    ours, theirs = [], {peer: [] for peer in WORKLOADS[name].peers}
    contenders = list(theirs)
    for _ in range(rounds):
        timing, result = time_drlrun(name, peers)
        ours.append(timing)
        for peer in contenders:
            theirs[peer].append(time_peer(peer, name, peers))
        firsts = {peer: timings[0] for peer, timings in theirs.items()}
        whole, training, _ = map(min, zip(*firsts.values(), strict=True))
        contenders = [p for p, t in firsts.items() if t.whole < CONTENDER * whole or t.training < CONTENDER * training]
    print(
        f"| `{name}` | drlrun | {medians(ours)} | {result['updates']:,} updates | return {result['eval_return']:.0f} |"
    )
    for peer, timings in theirs.items():
        print(
            f"| | {peer} | {medians(timings)} | {ratios(timings, ours, 0)} | {ratios(timings, ours, 1)} |", flush=True
        )


def medians(timings: list[Timing]) -> str:
    return "{:.2f} | {:.2f} | {:.0f}".format(*map(statistics.median, zip(*timings, strict=True)))


def ratios(theirs: list[Timing], ours: list[Timing], field: int) -> str:
    each = [a[field] / b[field] for a, b in zip(theirs, ours, strict=False)]
    return f"{statistics.median(each):.2f}×" + (f" ({min(each):.2f}–{max(each):.2f})" if len(each) > 1 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--peers", type=Path, default=Path(".peers"), metavar="DIR")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names, peers = arguments.workloads or list(WORKLOADS), arguments.peers.absolute()
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"unknown workloads: {', '.join(unknown)}")
    for name in names:
        warm(name, peers)
    time_drlrun("ppo", peers)  # fills drlrun's own cache
    print(
        "| Workload | Tool | Whole (s) | Training (s) | Peak (MB) | Ratio, whole | Ratio, training |\n"
        + "|---" * 7
        + "|"
    )
    for name in names:
        compare(name, arguments.rounds, peers)


if __name__ == "__main__":
    main()
