"""Building and training agents in-process, for tests that run over every registered algorithm."""

from drlrun import algos  # noqa: F401  (registers the algorithms)
from drlrun.config.jobs import compose_run
from drlrun.core.registry import lookup, registered
from drlrun.run.build import build_agent
from drlrun.run.inputs import load_inputs

ALGOS = {name: kind for name, kind in registered("algo").items() if kind.__module__.startswith("drlrun.")}
NEED_TABLES = ["maxent_irl", "policy_iteration", "value_iteration"]
NEED_EXPERTS = ["airl", "maxent_irl", "bc", "dagger"]
NEED_TASKS = ["maml"]

# Each applies to every algorithm that has the key,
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
# unless it is changed here, or left out with None.
EXCEPTIONS = {
    "actor_critic": {"episodes_per_batch": None},
    "npg": {"episodes_per_batch": None, "cg_iterations": 3},
    "trpo": {"episodes_per_batch": None, "cg_iterations": 3},
    "online_actor_critic": {"episodes_per_batch": None, "rollout_steps": None},
    "bc": {"expert_episodes": 3},
    "airl": {"expert_episodes": 1, "reward_updates": 2},
    "maxent_irl": {"expert_episodes": 3},
    "dagger": {"updates_per_train": 5},
    "fqi": {"dataset_steps": 200, "updates_per_train": 2},
    "fitted_policy_iteration": {"train_every": 40, "updates_per_train": 10},
    "mpc": {"updates_per_train": 3, "ensemble": 2, "horizon": 3, "candidates": 8, "iterations": 2},
    "maml": {"tasks_per_batch": 1, "episodes_per_batch": 2, "eval_tasks": 1},
    "policy_evaluation": {"steps_per_batch": 50},
}


def tiny_algo(algo):
    """Overrides that shrink an algorithm, for any env."""
    keys = lookup("algo", algo).Config.__dataclass_fields__
    values = {key: value for key, value in SMALL.items() if key in keys} | EXCEPTIONS.get(algo, {})
    overrides = [f"algo.{key}={value}" for key, value in values.items() if value is not None]
    return [f"algo={algo}", "preset=none", *overrides, *([] if algo in NEED_TABLES else ["network.hidden=[16]"])]


def tiny(algo):
    """Overrides for a run of many iterations that takes well under a second."""
    takes_discrete = "Discrete" in lookup("algo", algo).action_kinds
    env = "frozen_lake" if algo in NEED_TABLES else "cartpole" if takes_discrete else "pendulum"
    env, tasks = ("pendulum", ["algo.tasks.g=[5,15]"]) if algo in NEED_TASKS else (env, [])
    length = ["total_steps=30", "eval.every=3"] if algo in NEED_TABLES else ["total_steps=640"]
    return [*tiny_algo(algo), f"env={env}", *tasks, "env.max_episode_steps=25", *length, "eval.episodes=2"]


def build(*overrides, **inputs):
    config = compose_run(list(overrides))
    return build_agent(config, **load_inputs(config) | inputs)


def trained(*overrides):
    agent = build(*overrides)
    while agent.steps < agent.blueprint.total_steps and not agent.done:
        agent.iterate()
    return agent
