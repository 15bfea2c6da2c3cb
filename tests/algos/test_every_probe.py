"""Envs with known answers. Each shows one thing: values, discounting, time limits, or a policy that reads its state."""

import pytest
import torch

from drlrun.evaluation.episodes import evaluate
from drlrun.run.diagnostics import predicted_returns
from tests import toy_envs  # noqa: F401  (registers its experts)
from tests.algos.every import WITH_KINDS, on
from tests.support import ALGOS, NEED_EXPERTS, NEED_TABLES, trained

STATES = torch.tensor([[5.0], [6.0], [7.0]])
WITH_CRITICS = [name for name in ALGOS if name not in (*NEED_EXPERTS, "mpc", "maml")]

# Quick settings for these tiny tasks, for every algorithm that has the key.
QUICK = {
    "gamma": 0.9,
    "lr": 0.01,
    "lr_schedule": "linear",
    "value_lr": 0.02,
    "reward_lr": 0.02,
    "rollout_steps": 10,
    "batch_size": 32,
    "warmup_steps": 100,
    "train_every": 2,
    "target_every": 20,
    "tau": 0.2,
    "temperature": 0.01,
    "exploration_std": 0.3,
    "dataset_steps": 500,
}
OWN = {
    "bc": ["total_steps=300", "algo.expert_episodes=30"],
    "dagger": ["total_steps=200", "algo.updates_per_train=20"],
    "fqi": ["total_steps=100", "algo.updates_per_train=20"],
    "fitted_policy_iteration": ["algo.train_every=40", "algo.updates_per_train=20"],
    "policy_evaluation": ["algo.steps_per_batch=40"],
    "online_actor_critic": ["algo.rollout_steps=1", "algo.lr=0.002", "algo.value_lr=0.01"],
    "mpc": ["total_steps=400", "algo.updates_per_train=20", "algo.horizon=2", "algo.ensemble=2"],
    "maml": [
        "total_steps=3000",
        "algo.episodes_per_batch=30",
        "algo.tasks_per_batch=1",
        "algo.lr=0.03",
        "algo.adapt_lr=0.01",
    ],
    "a2c": ["algo.rollout_steps=2"],
    "actor_critic": ["algo.rollout_steps=2"],
    "reinforce": ["algo.steps_per_batch=40"],
    "offpolicy_pg": ["algo.steps_per_batch=40"],
}


def learned(algo, *overrides):
    keys = ALGOS[algo].Config.__dataclass_fields__.keys() - ({"lr"} if algo in ("npg", "trpo") else set())
    quick = [f"algo.{key}={value}" for key, value in QUICK.items() if key in keys]
    network = [] if algo in NEED_TABLES else ["network.hidden=[32]"]
    by_key = {text.partition("=")[0]: text for text in [*quick, *network, "total_steps=4000", *OWN.get(algo, [])]}
    return trained(f"algo={algo}", *by_key.values(), *overrides)


@pytest.mark.parametrize("algo", WITH_CRITICS)
def test_a_later_reward_is_discounted_and_nothing_follows_the_end(algo):
    values = predicted_returns(learned(algo, *on("Delayed", algo)), STATES)
    assert values.tolist() == pytest.approx([0.81, 0.9, 1], abs=0.04)


@pytest.mark.parametrize("algo", WITH_CRITICS)
def test_a_time_limit_is_not_the_end_of_the_task(algo):
    bootstrapping = ["estimator=td"] if ALGOS[algo].uses_estimator else []
    value = predicted_returns(learned(algo, *on("Forever", algo), *bootstrapping), STATES[:1])
    assert value.item() == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(("algo", "actions"), [pair for pair in WITH_KINDS if pair[0] != "policy_evaluation"])
def test_each_state_gets_its_own_best_action(algo, actions):
    agent = learned(algo, *on("Quiz", algo, actions, expert="answers"))
    assert min(evaluate(agent.policy, agent.blueprint.env, 20, 0, 1).returns) > 0.9
