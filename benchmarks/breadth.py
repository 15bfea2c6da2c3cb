"""Every algorithm, and shapes that nothing was tuned to, on the tape and in eager torch; then every command.

    python benchmarks/breadth.py [algorithms] [shapes] [commands]

Run it from the checkout's root, on an idle machine.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from drlrun.config.jobs import compose_run
from drlrun.core.registry import lookup, registered
from drlrun.run.build import build_agent
from drlrun.run.driver import driver
from drlrun.run.inputs import load_inputs
from drlrun.tape import engine, use_threads

SECONDS = 0.5  # of each measurement, once the agent is under way
NOISY = "env.id=tests.toy_envs:Noisy-v0 env.kwargs.observations="
EARLY = {"warmup_steps": 64, "dataset_steps": 1000}  # so that updates begin at once
SHAPES = [
    "algo=ppo network.hidden=[32,32] env.num_envs=1",
    "algo=ppo network.hidden=[512,512]",
    "algo=ppo env=acrobot env.num_envs=256 algo.rollout_steps=16 algo.batch_size=2048",
    "algo=ppo env=taxi",
    f"algo=ppo {NOISY}dict",
    "algo=ppo env=minatar_breakout",
    "algo=ppo env=atari algo.rollout_steps=8 algo.epochs=1",
    "algo=ppo env=half_cheetah",
    "algo=dqn network.hidden=[512,512] algo.batch_size=512",
    "algo=dqn env.num_envs=256 algo.prioritized=true algo.n_step=3",
    "algo=dqn env=minatar_breakout",
    "algo=dqn env=atari algo.batch_size=32 algo.buffer_size=10000",
    "algo=sac env=hopper network.hidden=[512,512] algo.batch_size=256",
    "algo=trpo env=half_cheetah network.hidden=[256,256]",
]
COMMANDS = [
    "--help",
    "list",
    "train hydra.run.dir=run",
    "resume run total_steps=60000",
    "eval run",
    "compare run",
    "collect run --episodes 10 --out demos.npz",
    "export run --out policy.pt2",
    "variance",
]


def rate(overrides: list[str], engine_name: str) -> float:
    """Steps a second, after the iterations that record and check the tapes."""
    keys = lookup("algo", overrides[0].removeprefix("algo=")).Config.__dataclass_fields__
    early = [f"algo.{key}={value}" for key, value in EARLY.items() if key in keys]
    config = compose_run([*overrides, *early, "total_steps=1e9"])
    with engine(engine_name):
        agent = build_agent(config, **load_inputs(config))
        iterate = driver(agent)
        settling = 3 if engine_name == "tape" else 1
        while settling:
            iterate(agent.steps + 1)
            settling -= agent.updates > 0
        began, before = time.perf_counter(), agent.steps
        while time.perf_counter() - began < SECONDS:
            iterate(config.total_steps)
        return (agent.steps - before) / (time.perf_counter() - began)


def compare(overrides: list[str], *more: str) -> None:
    taped, eager = (rate([*overrides, *more], name) for name in ("tape", "eager"))
    print(f"| `{' '.join(overrides)}` | {taped:,.0f} | {eager:,.0f} | {taped / eager:.1f} |", flush=True)


def algorithms() -> None:
    """With their untuned defaults, less the planners, which solve a table and use no tape."""
    compose_run()  # fills the registry
    for name, algo in registered("algo").items():
        if algo.collects or name == "bc":  # the others work on a table, without the tape
            env = "cartpole" if "Discrete" in algo.action_kinds else "pendulum"
            compare([f"algo={name}"], *(["env=compass"] if name == "maml" else [f"env={env}", "preset=none"]))


def shapes() -> None:
    for overrides in SHAPES:
        compare(overrides.split(), "preset=none")


def commands() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in COMMANDS:
            began = time.perf_counter()
            words = [Path(sys.executable).with_name("drlrun"), *command.split()]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)
            print(f"| `drlrun {command}` | {time.perf_counter() - began:.2f} s |", flush=True)


if __name__ == "__main__":
    use_threads(None)
    parts = {part.__name__: part for part in (algorithms, shapes, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
