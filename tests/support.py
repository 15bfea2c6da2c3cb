"""Building and training agents in-process, for tests that run over every registered algorithm."""

from drlrun import algos  # noqa: F401  (registers the algorithms)
from drlrun.config.jobs import compose_run
from drlrun.core.registry import lookup, registered
from drlrun.envs.make import describe

ALGOS = {name: kind for name, kind in registered("algo").items() if kind.__module__.startswith("drlrun.")}

SMALL = {
    "rollout_steps": 16,
    "epochs": 2,
    "batch_size": 16,
    "episodes_per_batch": 3,
    "value_epochs": 1,
    "buffer_size": 200,
    "warmup_steps": 40,
    "target_every": 50,
}


def tiny_algo(algo):
    """Overrides that shrink an algorithm, for any env."""
    keys = lookup("algo", algo).Config.__dataclass_fields__
    return [f"algo={algo}", "preset=none", *(f"algo.{key}={value}" for key, value in SMALL.items() if key in keys)]


def tiny(algo):
    """Overrides for a run of many iterations that takes well under a second."""
    kind = lookup("algo", algo)
    env = "cartpole" if "Discrete" in kind.action_kinds else "pendulum"
    return [*tiny_algo(algo), f"env={env}", "env.max_episode_steps=25", "total_steps=640", "eval.episodes=2"]


def build(*overrides):
    config = compose_run(list(overrides))
    return lookup("algo", config.algo.name)(config.blueprint(describe(config.env)))


def trained(*overrides):
    agent = build(*overrides)
    while agent.steps < agent.blueprint.total_steps and not agent.done:
        agent.iterate()
    return agent
