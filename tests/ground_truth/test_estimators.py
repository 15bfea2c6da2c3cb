"""Each estimator's expectation, summed over every batch that can occur, against the exact gradient."""

import functools
from dataclasses import replace

import pytest
import torch

from drlrun.estimators.gradient import policy_gradient, value_targets
from drlrun.estimators.reweighted import Reweighted
from drlrun.estimators.sample import Sample
from tests.ground_truth import tiny_mdp as mdp
from tests.ground_truth.tiny_mdp import assert_differs, assert_equal, expectation, true_gradient

GAMMAS = pytest.mark.parametrize("gamma", [1.0, 0.9])
BASELINES = pytest.mark.parametrize("baseline", ["none", "mean", "optimal", "optimal_per_parameter", "value"])
MONTE_CARLO = ["trajectory", "reward_to_go"]
BOOTSTRAPPED = ["td", "n_step", "gae"]


@functools.cache
def agent(seed=0):
    return mdp.make_agent("algo=reinforce", "estimator=gae", "estimator.lam=0.6", seed=seed)


def wrong_critic(rows):
    return torch.tensor([5.0, -3.0, 2.0, 7.0])[rows[:, 0].long()]


@functools.cache
def true_critic(gamma):
    table = mdp.table_of(agent().policy).detach()
    values = torch.stack([mdp.value(table, gamma, state) for state in range(4)]).float()
    return lambda rows: values[rows[:, 0].long()]


def sampler(gamma, critic=None, **settings):
    """A baseline may be as wrong as it likes, but a bootstrapped target is unbiased only with the true values."""
    config = replace(agent().estimator, **{"n": 2, "discount_gradient": True} | settings)
    critic = critic or (true_critic(gamma) if config.target in BOOTSTRAPPED else wrong_critic)
    return lambda batch: Sample(batch, config, gamma, agent().policy, critic)


def mean_estimate(gamma, size=2, horizon=3, **settings):
    sample = sampler(gamma, **settings)
    return expectation(lambda batch: policy_gradient(sample(batch))[0], agent().policy, size, horizon)


def mean_reweighted_estimate(gamma, importance, max_weight=None, **settings):
    sample, old = sampler(gamma, **settings), agent(seed=1).policy

    def estimate(batch):
        log_probs = old(batch.observations).log_prob(batch.actions).detach()
        return policy_gradient(Reweighted.of(sample(batch), log_probs, importance, max_weight))[0]

    return expectation(estimate, old, size=1 if settings["baseline"] in ("none", "value") else 2)


@GAMMAS
@BASELINES
@pytest.mark.parametrize("target", MONTE_CARLO + BOOTSTRAPPED)
def test_every_target_with_every_baseline_is_unbiased(target, baseline, gamma):
    assert_equal(mean_estimate(gamma, target=target, baseline=baseline), true_gradient(agent().policy, gamma))


@BASELINES
@pytest.mark.parametrize("target", MONTE_CARLO)
def test_monte_carlo_targets_give_the_time_limited_gradient(target, baseline):
    estimate = mean_estimate(0.9, size=3 if baseline == "optimal" else 2, horizon=2, target=target, baseline=baseline)
    assert_equal(estimate, true_gradient(agent().policy, 0.9, horizon=2))


@GAMMAS
@pytest.mark.parametrize("size", [2, 3])
def test_the_classroom_mean_baseline_scales_the_gradient_by_n_less_one_over_n(size, gamma):
    estimate = mean_estimate(gamma, size, target="trajectory", baseline="mean", leave_one_out=False)
    assert_equal(estimate, (size - 1) / size * true_gradient(agent().policy, gamma))


@pytest.mark.parametrize(
    "settings",
    [
        {"target": "reward_to_go", "baseline": "none", "discount_gradient": False},
        {"target": "trajectory", "baseline": "optimal", "leave_one_out": False},
        {"target": "reward_to_go", "baseline": "none", "normalize": True},
        *({"target": target, "baseline": "value", "critic": wrong_critic} for target in BOOTSTRAPPED),
    ],
)
def test_the_estimators_known_to_be_biased_are(settings):
    assert_differs(mean_estimate(0.9, **settings), true_gradient(agent().policy, 0.9))


@pytest.mark.parametrize("settings", [{"target": "gae", "lam": 1.0}, {"target": "n_step", "n": 3}])
def test_a_target_that_reaches_the_end_needs_no_true_critic(settings):
    assert_equal(mean_estimate(0.9, 1, critic=wrong_critic, **settings), true_gradient(agent().policy, 0.9))


@GAMMAS
@pytest.mark.parametrize("value_target", ["monte_carlo", "td", "lambda"])
def test_the_true_values_are_a_fixed_point_of_each_value_target(value_target, gamma):
    sample = sampler(gamma, true_critic(gamma), value_target=value_target)

    def sums_and_visits(batch):
        visits = (batch.observations == mdp.STATES.T).float()
        return torch.stack([value_targets(sample(batch)) @ visits, visits.sum(0)])

    sums, visits = expectation(sums_and_visits, agent().policy, size=1)
    assert_equal(sums / visits, true_critic(gamma)(mdp.STATES))


def test_the_mean_baseline_is_over_the_other_episodes_still_running():
    by_rewards = {tuple(step[2] for step in episode): episode for episode in mdp.episodes()}
    batch = mdp.as_batch([by_rewards[1, 0.5, 4], by_rewards[-1,], by_rewards[2, -2]])
    by_step = sampler(1.0, target="reward_to_go", baseline="mean")(batch)
    assert by_step.targets.tolist() == [5.5, 4.5, 4, -1, 0, -2]
    assert by_step.baselines.tolist() == [-0.5, -2, 0, 2.75, 2.25, 4.5]
    assert sampler(1.0, target="trajectory", baseline="mean")(batch).baselines.tolist() == [-0.5] * 3 + [
        2.75,
        2.25,
        2.25,
    ]


@GAMMAS
@BASELINES
@pytest.mark.parametrize("target", MONTE_CARLO)
@pytest.mark.parametrize("importance", ["trajectory", "per_decision"])
def test_importance_sampling_is_unbiased(importance, target, baseline, gamma):
    estimate = mean_reweighted_estimate(gamma, importance, target=target, baseline=baseline)
    assert_equal(estimate, true_gradient(agent().policy, gamma))


@pytest.mark.parametrize("target", BOOTSTRAPPED)
@pytest.mark.parametrize("importance", ["trajectory", "per_decision"])
def test_importance_sampling_is_unbiased_through_a_true_critic(importance, target):
    estimate = mean_reweighted_estimate(0.9, importance, target=target, baseline="value")
    assert_equal(estimate, true_gradient(agent().policy, 0.9))


@GAMMAS
def test_the_one_step_ratio_gives_the_gradient_under_the_old_states_and_values(gamma):
    old, new = mdp.table_of(agent(seed=1).policy).detach(), mdp.table_of(agent().policy)
    surrogate = sum(
        mdp.chance(episode, old) * gamma**t * new[state, action] / old[state, action] * mdp.total(episode[t:], gamma)
        for episode in mdp.episodes()
        for t, (state, action, *_) in enumerate(episode)
    )
    estimate = mean_reweighted_estimate(gamma, "step", target="reward_to_go", baseline="value")
    assert_equal(estimate, mdp.gradient(surrogate, agent().policy))
    assert_differs(estimate, true_gradient(agent().policy, gamma))


@pytest.mark.parametrize("max_weight", [None, 1.2])
def test_per_decision_weights_each_reward_by_the_ratios_up_to_it(max_weight):
    batch = mdp.as_batch(mdp.episodes()[:1] * 2)  # rewards 1, 0.5 and 4, in states 0, 1 and 3
    log_probs = agent().policy(batch.observations).log_prob(batch.actions).detach()
    old_log_probs = log_probs - torch.tensor([2.0, 0.25, 3.0] * 2).log()
    sample = Reweighted.of(sampler(0.9, target="reward_to_go")(batch), old_log_probs, "per_decision", max_weight)
    w = [1.2, 0.5, 1.2] if max_weight else [2, 0.5, 1.5]
    weighted = [w[0] + 0.9 * w[1] * 0.5 + 0.81 * w[2] * 4, w[1] * 0.5 + 0.9 * w[2] * 4, w[2] * 4]
    assert_equal(sample.weights, torch.tensor(w * 2))
    assert_equal(sample.weights * sample.targets, torch.tensor(weighted * 2))
    assert sample.diagnostics()["importance/effective_sample_size"].item() == pytest.approx(8**2 / 13, rel=1e-5)


@pytest.mark.parametrize("log_ratio", [-300.0, 300.0])
@pytest.mark.parametrize("importance", ["step", "trajectory", "per_decision"])
def test_extreme_ratios_leave_the_gradient_finite(importance, log_ratio):
    batch = mdp.as_batch(mdp.episodes())
    old_log_probs = log_ratio * torch.tensor([1.0, -1, -1]).repeat(10)[: len(batch.rewards)]
    sample = Reweighted.of(sampler(0.9, target="reward_to_go", baseline="optimal")(batch), old_log_probs, importance)
    assert policy_gradient(sample)[0].isfinite().all()
    assert 0 < sample.diagnostics()["importance/effective_share"] <= 1
