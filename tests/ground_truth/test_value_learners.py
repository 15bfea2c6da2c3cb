"""The learners that sample, against values from plain backups and updates worked out in NumPy."""

import numpy as np
import pytest
import torch

from drlrun.config.jobs import compose_run
from drlrun.data.experts import FunctionExpert, PolicyExpert
from drlrun.data.transitions import Transitions
from drlrun.envs.make import describe
from drlrun.run.build import build_agent
from drlrun.run.diagnostics import exact_scores, predicted_returns
from tests.ground_truth.tables import TABLES, mean, solve
from tests.support import build, trained

GAMMA = 0.8
SLIPPERY = TABLES["slippery"]
STATES = torch.arange(3.0)[:, None]
TABLE = ["env.id=Table-v0", "network=linear", f"algo.gamma={GAMMA}", "env.normalize_rewards=false"]
TABULAR = [*TABLE, "algo.lr=0.02", "algo.lr_schedule=linear"]
PLAIN_DQN = ["algo=dqn", "algo.n_step=1", "algo.dueling=false", "algo.stickiness=0"]
SAMPLED = [*TABULAR, "env.num_envs=16", "total_steps=12000"]
RANDOM = ["algo.epsilon_end=1"]
REPLAYED = [*RANDOM, "algo.train_every=64", "algo.updates_per_train=8", "algo.warmup_steps=64"]


def q_of(policy):
    return policy.q(STATES).detach().numpy()


def finish(agent):
    while agent.steps < agent.blueprint.total_steps:
        agent.iterate()
    return agent


def every_outcome():
    """A dataset in which each outcome has exactly its true frequency."""
    rows = [
        (state, action, reward, after, terminated, False)
        for state, actions in SLIPPERY.items()
        for action, outcomes in actions.items()
        for chance, after, reward, terminated in outcomes
        for _ in range(round(4 * chance))
    ]
    states, actions, rewards, after, terminated, truncated = map(torch.tensor, zip(*rows, strict=True))
    return Transitions(STATES[states], actions, rewards, STATES[after], terminated, truncated)


@pytest.mark.parametrize(
    "overrides",
    [
        ["algo=online_q", *RANDOM],
        ["algo=fitted_policy_iteration", *REPLAYED],
        ["algo=fqi", "total_steps=15", "algo.dataset_steps=12000"],
        [*PLAIN_DQN, *REPLAYED],
        [*PLAIN_DQN, *REPLAYED, "algo.double=false", "algo.dueling=true", "algo.tau=0.1", "algo.target_every=64"],
        [*PLAIN_DQN, *REPLAYED, "algo.replay=false", "algo.target_network=false"],
        [*PLAIN_DQN, *REPLAYED, "algo.prioritized=true", "algo.priority_correction=1"],
    ],
    ids=" ".join,
)
def test_random_play_teaches_the_optimal_q(overrides):
    given = {text.split("=")[0]: text for text in [*SAMPLED, *overrides]}
    np.testing.assert_allclose(q_of(trained(*given.values()).policy), solve(SLIPPERY, GAMMA), atol=0.04)


def test_values_that_were_learned_from_scaled_rewards_come_back_in_the_envs_units():
    agent = trained(*PLAIN_DQN, *(word for word in SAMPLED if "normalize" not in word), *REPLAYED)
    assert agent.experience.reward_scale < 0.5
    np.testing.assert_allclose(predicted_returns(agent, STATES), np.max(solve(SLIPPERY, GAMMA), 1), atol=0.04)


def test_n_step_targets_lean_toward_the_value_of_the_policy_that_played():
    agent = trained("algo=dqn", "algo.stickiness=0", *SAMPLED, *REPLAYED, "algo.n_step=30")
    np.testing.assert_allclose(q_of(agent.policy), solve(SLIPPERY, GAMMA, mean), atol=0.04)


def test_each_iteration_of_fqi_is_one_backup():
    overrides = ["algo=fqi", *TABLE, "algo.optimizer=sgd", "algo.lr=0.1", "algo.lr_schedule=constant"]
    agent = build(*overrides, "algo.batch_size=2048", "algo.updates_per_train=300", dataset=every_outcome())
    agent.optimizer.weights.zero_()
    for backups in (1, 2, 3):
        agent.iterate()
        assert (agent.steps, agent.experience.steps) == (backups, 0)
        np.testing.assert_allclose(q_of(agent.policy), solve(SLIPPERY, GAMMA, steps=backups), atol=0.015)


def test_fqi_collects_with_its_expert_and_strays_at_the_rate_set():
    sizes = "total_steps=1", "algo.dataset_steps=2000", "env.num_envs=8"
    config = compose_run(["algo=fqi", *TABULAR, *sizes, "algo.expert=cartpole", "algo.expert_epsilon=0.4"])
    agent = build_agent(config, expert=FunctionExpert(lambda _: 1, describe(config.env)))
    actions = finish(agent).replay.stored.actions
    assert len(actions) == 2000
    assert actions.float().mean() == pytest.approx(0.8, abs=0.03)


def test_one_round_of_fitted_policy_iteration_finds_the_first_policys_q():
    sizes = "total_steps=6000", "algo.train_every=6000", "algo.updates_per_train=1500", "algo.batch_size=256"
    agent = build("algo=fitted_policy_iteration", *TABLE, *RANDOM, *sizes, "algo.lr=0.003", "env.num_envs=16")
    agent.optimizer.weights.zero_()  # so the greedy action is 0 everywhere
    agent.iterate()
    np.testing.assert_allclose(q_of(agent.policy), solve(SLIPPERY, GAMMA, lambda row: row[0]), atol=0.04)


@pytest.mark.parametrize("target", ["monte_carlo", "td", "lambda"])
def test_policy_evaluation_finds_the_uniform_policys_values(target):
    sizes = "total_steps=16000", "env.num_envs=32", "algo.lr=0.002"
    agent = trained("algo=policy_evaluation", *TABLE, *sizes, f"estimator.value_target={target}")
    expected = np.mean(solve(SLIPPERY, GAMMA, mean), 1)
    np.testing.assert_allclose(predicted_returns(agent, STATES), expected, atol=0.03)
    assert exact_scores(agent) == pytest.approx({"exact/policy_value": expected[0], "exact/value_error": 0}, abs=0.02)


@pytest.mark.parametrize(("target", "expected"), [("td", 2), ("monte_carlo", (1.75 + 1.5 + 1) / 3)])
def test_at_a_time_limit_only_bootstrapping_counts_what_would_follow(target, expected):
    env = "env.id=Table-v0", "env.kwargs.name=fountain", "env.max_episode_steps=3", "algo.gamma=0.5"
    sizes = "total_steps=3000", "algo.steps_per_batch=192", "algo.lr=0.05", "env.num_envs=16"
    teacher = trained("algo=value_iteration", *env)
    overrides = (
        "algo=policy_evaluation",
        "network=linear",
        "env.normalize_rewards=false",
        *env,
        *sizes,
        f"estimator.value_target={target}",
    )
    agent = build(*overrides, expert=PolicyExpert(teacher.policy, teacher.blueprint.spaces))
    assert predicted_returns(finish(agent), STATES[:1]).item() == pytest.approx(expected, abs=0.02)
    assert exact_scores(agent)["exact/value_error"] < 0.02


@pytest.mark.parametrize(("double", "kind"), [(False, "squared"), (True, "huber")])
def test_dqns_loss_and_priorities_match_numpy(double, kind):
    options = f"algo.double={double}", "algo.prioritized=true", "algo.priority_exponent=0.5", "algo.batch_size=64"
    agent = build(*PLAIN_DQN, "env.num_envs=1", *TABULAR, *options, f"algo.loss={kind}")
    online, target = np.array([[0.0, 3], [2, 1], [-1, 0.5]]), np.array([[4.0, 1], [0, 2], [1.5, -2]])
    for network, table in ((agent.policy, online), (agent.target.network, target)):
        network.head.weight.data.copy_(torch.from_numpy(table.T))
        network.head.bias.data.zero_()
    data = every_outcome()
    agent.replay.add(Transitions(*(field[:, None] for field in data)))
    priorities, before = agent.replay.priorities, np.linspace(0.1, 2, 24)
    priorities.assign(torch.arange(24), torch.from_numpy(before).float())
    agent.progress.fill_(0.5)  # β is halfway from 0.4 to 1

    position = agent.learning_noise.position.clone()
    rows = priorities.draw(64, agent.learning_noise).numpy()
    agent.learning_noise.position.copy_(position)
    loss = agent.update()["loss/q"]

    states, after = (field[:, 0].long().numpy() for field in (data.observations, data.next_observations))
    future = target[after, (online if double else target)[after].argmax(1)] * ~data.terminated.numpy()
    errors = abs(online[states, data.actions] - data.rewards.numpy() - GAMMA * future)[rows]
    weights = (24 * before[rows] / before.sum()) ** -0.7
    losses = errors**2 if kind == "squared" else np.where(errors < 1, errors**2 / 2, errors - 0.5)
    assert loss == pytest.approx(np.mean(weights / weights.max() * losses))
    np.testing.assert_allclose(priorities.levels[-1][rows], errors**0.5, atol=2e-3)


def test_the_dueling_value_is_the_mean_of_q():
    policy = build("algo=dqn", *TABULAR, "algo.dueling=true").policy
    values, advantages = (head(torch.eye(3)).detach().numpy() for head in (policy.value_head, policy.head))
    np.testing.assert_allclose(q_of(policy).mean(1), values[:, 0], atol=1e-6)
    np.testing.assert_allclose(np.diff(q_of(policy)), np.diff(advantages), atol=1e-6)


def test_dqn_without_replay_and_target_network_is_online_q():
    shared = *TABLE, *RANDOM, "algo.optimizer=sgd", "algo.lr_schedule=constant", "total_steps=300"
    plain = "algo.replay=false", "algo.target_network=false", "algo.train_every=1", "algo.warmup_steps=0"
    agents = (
        build("algo=online_q", *shared, "algo.lr=0.05"),
        build(*PLAIN_DQN, "env.num_envs=1", *shared, *plain, "algo.lr=0.05"),
    )
    for agent in agents:
        agent.optimizer.weights.zero_()
    np.testing.assert_allclose(*(q_of(finish(agent).policy) for agent in agents), atol=1e-5)


@pytest.mark.parametrize("num_envs", [1, 3])
@pytest.mark.parametrize(("target_every", "moves"), [(501, 10), (4, 1252)])
def test_each_period_counts_env_steps(num_envs, target_every, moves):
    """With the online network held still, each soft update leaves the share 1 − τ of the gap."""
    periods = "algo.train_every=10", f"algo.target_every={target_every}", "algo.warmup_steps=0", "algo.tau=0.002"
    agent = build("algo=dqn", *TABLE, *periods, "algo.lr=1e-30", f"env.num_envs={num_envs}", "total_steps=5010")
    agent.policy.head.bias.data.zero_()
    agent.target.network.head.bias.fill_(1)
    finish(agent)
    assert (agent.steps, agent.updates) == (5010, 501)
    assert agent.target.network.head.bias[0] == pytest.approx(0.998**moves, rel=2e-4)


def test_epsilon_falls_in_a_line_and_sets_the_rate_of_random_actions():
    agent = build("algo=online_q", *TABULAR, "algo.epsilon_end=0.2", "algo.epsilon_fraction=0.5")
    states = torch.zeros(4000, 1)
    for progress, epsilon in [(0, 1), (0.25, 0.6), (0.9, 0.2)]:
        agent.progress.fill_(progress)
        strays = agent.act(states) != agent.policy.greedy(states)
        assert strays.float().mean() == pytest.approx(epsilon / 2, abs=0.025)


def test_the_off_policy_actor_critics_value_is_its_policys_mean_q():
    agent = build("algo=offpolicy_actor_critic", "env=frozen_lake")
    with torch.no_grad():
        for network, outputs in (
            (agent.policy, torch.tensor([0.1, 0.2, 0.3, 0.4]).log()),
            (agent.critic, [1, 2, 3, 4]),
        ):
            network.head.weight.zero_()
            network.head.bias.copy_(torch.as_tensor(outputs))
    assert predicted_returns(agent, torch.zeros(1, 1)).item() == pytest.approx(0.1 + 0.4 + 0.9 + 1.6)


def test_policy_evaluation_plays_a_function_expert_without_a_warning(caplog):
    agent = trained("algo=policy_evaluation", "algo.expert=cartpole", "env.max_episode_steps=60", "total_steps=1")
    evaluator = agent.make_evaluator(agent.policy, agent.blueprint, agent.blueprint.env, 3, stochastic=True)
    assert evaluator.run(0).returns == [60, 60, 60]
    assert not caplog.records
