"""The work that drlrun and its peers are timed on. Every network has two hidden layers, and the step size is 1e-3."""

from dataclasses import dataclass, replace

LR = 1e-3
REPLAY = 50_000
# The peers run the textbook's algorithms, so drlrun leaves out what its defaults add to them.
PLAIN = "env.normalize_observations=false", "env.normalize_rewards=false", "network.rms_norm=false"
PLAIN_ALGO = {"gamma": 0.99, "lr_schedule": "constant", "weight_decay": 0}
PLAIN_EXTRAS = {
    "ppo": ["algo.estimate_every=null", "estimator.lam=0.95"],
    "dqn": [
        *("algo.dueling=false", "algo.n_step=1", "algo.stickiness=0"),
        *("algo.epsilon_end=0.05", "algo.epsilon_fraction=0.2"),
    ],
    "sac": ["algo.tau=0.005", "algo.temperature=1"],
    "td3": ["algo.tau=0.005", "algo.exploration_std=0.1"],
}


@dataclass(frozen=True)
class Workload:
    algo: str
    env: str
    steps: int
    peers: tuple[str, ...]
    envs: int = 1
    width: int = 64
    activation: str = "relu"
    batch: int = 64
    rollout: int = 128
    epochs: int = 4
    warmup: int = 100
    train_every: int = 1
    target_every: int = 500
    seeds: int = 1
    compiled: bool = True
    more: tuple[str, ...] = ()  # overrides for drlrun

    @property
    def threads(self) -> int:
        """For torch in Stable-Baselines3. drlrun and the JAX peers choose their own."""
        return 2 if self.width > 128 else 1


PPO = Workload("ppo", "CartPole-v1", 102_400, ("rejax", "sbx", "sb3"), envs=8, activation="tanh", batch=256)
SAC = Workload("sac", "Pendulum-v1", 10_000, ("rltools", "rejax", "sbx", "sb3"), batch=100)

WORKLOADS = {
    "ppo": PPO,
    "ppo_16_seeds": replace(PPO, seeds=16, peers=("rejax",)),
    "ppo_gymnasium": replace(PPO, compiled=False, peers=("sb3",)),
    "dqn": Workload("dqn", "CartPole-v1", 50_000, ("rejax", "sbx", "sb3"), warmup=1000, train_every=4),
    "sac": SAC,
    "sac_wide": replace(SAC, steps=5000, width=256, batch=256),
    "trpo": replace(PPO, algo="trpo", batch=128, peers=("sb3",)),
    "a2c": replace(PPO, algo="a2c", rollout=5, peers=("sb3",)),
    "ppo_mujoco": replace(
        PPO,
        env="HalfCheetah-v5",
        steps=40_960,
        envs=1,
        rollout=2048,
        epochs=10,
        batch=64,
        peers=("sb3",),
        more=("algo.initial_std=0.6",),
    ),
    "td3_mujoco": replace(SAC, algo="td3", env="HalfCheetah-v5", steps=5000, peers=("sb3",)),
}


def overrides(work: Workload) -> list[str]:
    """The workload as arguments of `drlrun train`."""
    replay = {
        "batch_size": work.batch,
        "buffer_size": REPLAY,
        "warmup_steps": work.warmup,
        "train_every": work.train_every,
    }
    algo = {
        "ppo": {"rollout_steps": work.rollout, "epochs": work.epochs, "batch_size": work.batch},
        "trpo": {"rollout_steps": work.rollout, "value_epochs": work.epochs, "value_batch_size": work.batch},
        "a2c": {"rollout_steps": work.rollout},
        "dqn": replay | {"target_every": work.target_every, "double": False},
    }.get(work.algo, replay) | {"value_lr" if work.algo == "trpo" else "lr": LR}
    return [
        *(["-m", f"seed=range({work.seeds})"] if work.seeds > 1 else []),
        *(f"algo={work.algo}", "preset=none", f"total_steps={work.steps}"),
        *("eval.every=0", "eval.episodes=10", "eval.advice=false"),
        *(f"env.id={work.env}", f"env.num_envs={work.envs}", f"env.compiled={work.compiled}"),
        *(f"network.hidden=[{work.width},{work.width}]", f"network.activation={work.activation}"),
        *(f"algo.{key}={value}" for key, value in (PLAIN_ALGO | algo).items()),
        *PLAIN,
        *PLAIN_EXTRAS.get(work.algo, []),
        *work.more,
    ]
