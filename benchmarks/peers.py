"""Train one peer on one workload, and print its seconds of training. side_by_side.py runs it in the peer's own Python.

python benchmarks/peers.py PEER WORKLOAD [SEED...]
"""

import sys
import time
from collections.abc import Callable

from workloads import LR, REPLAY, WORKLOADS, Workload

Train = Callable[[int], object]  # from a seed


def baselines(work: Workload, library: str) -> Train:
    import torch
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(work.threads)
    replay = {
        "batch_size": work.batch,
        "buffer_size": REPLAY,
        "learning_starts": work.warmup,
        "train_freq": work.train_every,
    }
    settings = {
        "ppo": {"n_steps": work.rollout, "n_epochs": work.epochs, "batch_size": work.batch},
        "trpo": {
            "n_steps": work.rollout,
            "n_critic_updates": work.epochs,
            "batch_size": work.batch,
            "cg_max_steps": 10,
        },
        "a2c": {"n_steps": work.rollout},
        "dqn": replay | {"target_update_interval": work.target_every},
    }.get(work.algo, replay) | {"learning_rate": LR, "policy_kwargs": {"net_arch": [work.width] * 2}}
    algo = getattr(__import__("sb3_contrib" if work.algo == "trpo" else library), work.algo.upper())
    # Built before the clock starts, as drlrun's agent is.
    model = algo("MlpPolicy", make_vec_env(work.env, work.envs, seed=0), seed=0, **settings)
    return lambda _: model.learn(work.steps)


def rejax(work: Workload) -> Train:
    import jax
    import rejax

    layers = {"hidden_layer_sizes": (work.width,) * 2}
    replay = {"batch_size": work.batch, "fill_buffer": work.warmup, "buffer_size": min(REPLAY, work.steps)}
    settings = {
        "ppo": {
            "num_envs": work.envs,
            "num_steps": work.rollout,
            "num_epochs": work.epochs,
            "num_minibatches": work.envs * work.rollout // work.batch,
            "agent_kwargs": layers | {"activation": work.activation},
        },
        # It updates after each step of all its envs, so their number sets how often. Its Q network is always 64 wide.
        "dqn": replay
        | {
            "num_envs": work.train_every,
            "target_update_freq": work.target_every,
            "agent_kwargs": {"activation": work.activation},
        },
        "sac": replay | layers | {"num_envs": work.envs},
    }[work.algo]
    length = {"total_timesteps": work.steps, "eval_freq": work.steps, "skip_initial_evaluation": True}
    algo = getattr(rejax, work.algo.upper()).create(env=work.env, learning_rate=LR, **length, **settings)
    program = jax.jit(algo.replace(eval_callback=lambda *_: 0.0).train).lower(jax.random.PRNGKey(0)).compile()
    return lambda seed: jax.block_until_ready(program(jax.random.PRNGKey(seed)))


def rltools(work: Workload) -> Train:
    import gymnasium as gym
    from rltools import SAC

    def seeded_env() -> gym.Env:
        env = gym.wrappers.RescaleAction(gym.make(work.env), -1, 1)
        env.reset(seed=0)
        return env

    sizes = {
        f"{net}_{key}": n
        for net in ("ACTOR", "CRITIC")
        for key, n in [("BATCH_SIZE", work.batch), ("HIDDEN_DIM", work.width)]
    }
    steps = {"STEP_LIMIT": work.steps, "N_WARMUP_STEPS": max(work.warmup, work.batch)}
    name = f"sac_{work.width}_{work.batch}_{work.steps}"  # its compiled module is cached under this
    module = SAC(seeded_env, enable_evaluation=False, interface_name=name, OPTIMIZER_ALPHA=LR, **sizes, **steps)
    return lambda seed: sum(1 for _ in iter(module.State(seed).step, True))


PEERS: dict[str, Callable[[Workload], Train]] = {
    "sb3": lambda work: baselines(work, "stable_baselines3"),
    "sbx": lambda work: baselines(work, "sbx"),
    "rejax": rejax,
    "rltools": rltools,
}

if __name__ == "__main__":
    peer, workload, *seeds = sys.argv[1:]
    train = PEERS[peer](WORKLOADS[workload])
    began = time.perf_counter()
    for seed in seeds or [0]:
        train(int(seed))
    print(time.perf_counter() - began)
