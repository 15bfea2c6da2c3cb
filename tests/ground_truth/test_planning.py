import pytest
import torch

import tests.ground_truth.tables  # noqa: F401  (registers the env)
from drlrun.core.errors import RunError, UsageError
from drlrun.run.diagnostics import exact_scores
from tests.support import build, trained

PLANNERS = ["policy_iteration", "value_iteration"]


def check(*overrides):
    agent = build(*overrides)
    agent.check(agent.blueprint)


@pytest.mark.parametrize("algo", PLANNERS)
@pytest.mark.parametrize(
    ("env", "gamma", "optimum"),
    [
        ("frozen_lake", 0.99, 0.542026),
        ("frozen_lake", 1, 14 / 17),  # where walking round the top row ties with the best action
        ("cliff_walking", 0.99, -12.247898),
        ("cliff_walking", 1, -13),  # the first policy walks into a wall for ever
        ("taxi", 1, 7.93),
    ],
)
def test_it_stops_at_the_optimum(algo, env, gamma, optimum):
    agent = trained(f"algo={algo}", f"env={env}", f"algo.gamma={gamma}")
    assert agent.done
    assert exact_scores(agent) == pytest.approx({"exact/policy_value": optimum, "exact/value_error": 0}, abs=1e-6)
    assert agent.table.allowed.gather(1, agent.policy.greedy(agent.table.observations)[:, None]).all()


def test_value_iteration_looks_one_step_further_each_time():
    agent = trained("algo=value_iteration", "env=cliff_walking", "algo.gamma=0.5", "total_steps=3")
    assert agent.values[[35, 23, 11, 36]].tolist() == [-1, -1.5, -1.75, -1.75]


@pytest.mark.parametrize("first_action", [0, 1])
@pytest.mark.parametrize("gamma", [0.9, 1])
def test_policy_iteration_keeps_its_action_in_a_tie(first_action, gamma):
    agent = build("algo=policy_iteration", "env.id=Table-v0", "env.kwargs.name=twins", f"algo.gamma={gamma}")
    agent.policy.chosen[:, first_action] = 1
    agent.iterate()
    assert agent.done
    assert torch.equal(agent.policy.greedy(agent.table.observations), torch.full((2,), first_action))


def test_policy_iteration_refuses_endless_rewards_without_a_discount():
    overrides = "algo=policy_iteration", "env.id=Table-v0", "algo.gamma=1"
    with pytest.raises(UsageError, match="gamma below 1"):
        check(*overrides, "env.kwargs.name=trap")
    with pytest.raises(RunError, match="gamma below 1"):
        trained(*overrides, "env.kwargs.name=fountain")
