import numpy as np
import pytest
import torch

from drlrun.config.jobs import compose_run
from drlrun.envs.make import describe
from drlrun.evaluation.exact import always
from drlrun.maths import exact
from drlrun.run.diagnostics import exact_scores
from tests.ground_truth.tables import TABLES, mean, solve
from tests.support import build


def table_of(*overrides):
    config = compose_run(list(overrides))
    return config.blueprint(describe(config.env)).table


def optimal_policy(table, gamma):
    q = exact.action_values(table, exact.optimal_values(table, gamma), gamma)
    return always(q.argmax(1), table)


@pytest.mark.parametrize(
    ("env", "gamma", "expected"),
    [("frozen_lake", 0.99, 0.542026), ("cliff_walking", 0.99, -12.247898), ("cliff_walking", 1, -13)],
)
def test_optimal_values_match_the_known_figures(env, gamma, expected):
    table = table_of(f"env={env}")
    assert exact.optimal_values(table, gamma) @ table.start == pytest.approx(expected, abs=1e-6)
    values = exact.policy_values(table, optimal_policy(table, gamma), gamma)
    assert values @ table.start == pytest.approx(expected, abs=1e-6)


def test_a_time_limit_lowers_the_optimal_policys_value():
    table = table_of("env=frozen_lake")
    policy = optimal_policy(table, 0.99)
    assert exact.policy_values(table, policy, 0.99, horizon=100)[0] == pytest.approx(0.520260, abs=1e-6)
    assert exact.policy_values(table, policy, 1, horizon=100)[0] == pytest.approx(0.740, abs=5e-4)


@pytest.mark.parametrize("gamma", [0.5, 1])
@pytest.mark.parametrize("horizon", [None, 1, 3])
def test_values_match_plain_backups(gamma, horizon):
    table, uniform = table_of("env.id=Table-v0"), torch.full((3, 2), 0.5, dtype=torch.float64)
    random, best = (solve(TABLES["slippery"], gamma, value_of, horizon or 500) for value_of in (mean, max))
    np.testing.assert_allclose(exact.policy_values(table, uniform, gamma, horizon), np.mean(random, 1), atol=1e-9)
    np.testing.assert_allclose(exact.optimal_values(table, gamma, horizon), np.max(best, 1), atol=1e-9)


@pytest.mark.parametrize(("gamma", "horizon"), [(0.9, None), (1, None), (1, 4)])
def test_values_are_differentiable_in_the_policy(gamma, horizon):
    table = table_of("env.id=Table-v0")
    logits = torch.tensor([[0.3, -1], [0, 2], [1, 0.5]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: exact.policy_values(table, x.softmax(1), gamma, horizon), logits)


def test_monte_carlo_values_average_over_the_time_left():
    table = table_of("env.id=Table-v0", "env.kwargs.name=fountain")
    values = exact.monte_carlo_values(table, always(torch.tensor([1]), table), 0.5, horizon=3)
    assert values.item() == pytest.approx((1.75 + 1.5 + 1) / 3)


def test_without_discount_an_idle_loop_is_worth_nothing_and_a_costly_one_has_no_value():
    lake, cliff = table_of("env=frozen_lake"), table_of("env=cliff_walking")
    assert exact.policy_values(lake, always(torch.full((16,), 3), lake), 1)[:4].tolist() == [0, 0, 0, 0]
    values = exact.policy_values(cliff, always(torch.full((48,), 2), cliff), 1)  # always down
    assert values[[11, 23, 35]].tolist() == [-3, -2, -1]
    assert values[:11].isnan().all()


def test_taxis_rows_carry_its_action_masks():
    table = table_of("env=taxi")
    assert table.observations[:, 0].tolist() == list(range(500))
    assert table.observations[0, 1:].tolist() == table.allowed[0].tolist() == [1, 0, 1, 0, 1, 0]
    assert table_of("env=taxi", "env.action_mask=false").allowed.all()


@pytest.mark.parametrize(
    "overrides",
    [
        "env=cartpole",
        "env=frozen_lake env.finite_horizon=true",
        "env=frozen_lake env.wrappers=[{ClipReward:{max_reward:0.5}}]",
        "env=frozen_lake env.kwargs.map_name=null",
        "env=taxi env.kwargs.fickle_passenger=true",
        "env.id=Table-v0 env.kwargs.bonus=1",
    ],
)
def test_there_is_no_table_where_it_would_be_untrue(overrides):
    assert table_of(*overrides.split()) is None


def test_the_value_error_is_weighted_by_the_policys_visits():
    agent = build("algo=value_iteration", "env=cliff_walking", "algo.gamma=1")
    while not agent.done:
        agent.iterate()
    agent.values[36] += 2  # the start, one of the 13 states on the way
    agent.values[0] += 50  # never visited
    assert exact_scores(agent) == pytest.approx({"exact/policy_value": -13, "exact/value_error": (4 / 13) ** 0.5})


def test_a_value_that_is_not_finite_is_not_logged():
    assert exact_scores(build("algo=value_iteration", "env=cliff_walking", "algo.gamma=1")) == {}
