"""Write the sample run that later releases must still open: python tests/run/make_sample.py

Run it only before the format's first release. After that, add a new format's sample beside this one.
"""

import shutil
from pathlib import Path

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core import layout

SAMPLE = Path(__file__).with_name("sample")
OVERRIDES = ["algo=ppo", "env=cartpole", "preset=none", "network.hidden=[4]", "env.num_envs=2", "total_steps=128"]
SIZES = ["algo.rollout_steps=16", "algo.batch_size=16", "algo.epochs=1", "eval.every=64", "eval.episodes=1"]


def make_sample(folder):
    """A tiny run, interrupted halfway."""
    run.train(compose_run(OVERRIDES + SIZES), folder, lambda progress: progress.steps >= 64)
    for spare in [run.checkpoints.saved(folder)[0], folder / layout.LOCK, *folder.glob(f"{layout.EVENTS}*")]:
        spare.unlink(missing_ok=True)
    return folder


if __name__ == "__main__":
    shutil.rmtree(SAMPLE, ignore_errors=True)
    make_sample(SAMPLE)
