"""The natural gradient against an explicit Fisher matrix, and what TRPO promises of every step."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, Normal, kl_divergence

from drlrun.algos import npg
from drlrun.estimators.gradient import policy_gradient
from drlrun.maths.natural import conjugate_gradients
from tests.ground_truth import tiny_mdp as mdp
from tests.support import build

ENVS = pytest.mark.parametrize("env", ["cartpole", "pendulum"])
SMALL = "preset=none", "network.hidden=[4]", "env.num_envs=2", "algo.rollout_steps=16"
DAMPING = 0.05


def reference(policy, observations):
    """The policy as one of torch's own distributions."""
    outputs = policy.outputs(observations).double()
    return (
        Normal(outputs[:, 0], policy.log_std.double().exp())
        if policy.actions.continuous
        else Categorical(logits=outputs)
    )


def explicit_fisher(policy, observations):
    """The mean over states of E_a[g gᵀ]. For a Gaussian, three-point Gauss-Hermite quadrature is exact."""
    fisher = 0
    for observation in observations:
        pi = reference(policy, observation[None])
        if policy.actions.continuous:
            nodes = [(pi.mean + z * pi.stddev, p) for z, p in [(-(3**0.5), 1 / 6), (0, 2 / 3), (3**0.5, 1 / 6)]]
        else:
            nodes = [(torch.tensor([action]), p.item()) for action, p in enumerate(pi.probs[0])]
        for action, probability in nodes:
            score = mdp.gradient(pi.log_prob(action.detach()).sum(), policy)
            fisher += probability * torch.outer(score, score) / len(observations)
    return fisher + DAMPING * torch.eye(len(fisher))


def natural_step(env, *overrides):
    """One iteration's step, with the gradient and the damped Fisher matrix from before it."""
    agent = build("algo=npg", f"env={env}", *SMALL, f"algo.damping={DAMPING}", "algo.cg_iterations=60", *overrides)
    weights = agent.optimizer.weights
    weights.copy_(0.5 * torch.randn(len(weights), generator=torch.Generator().manual_seed(0)))
    batch, before = agent.collect(), weights.clone()
    gradient, fisher = policy_gradient(agent.sample(batch))[0], explicit_fisher(agent.policy, batch.observations)
    mdp.iterate_on(agent, batch)
    return (weights - before).double(), gradient.double(), fisher


@ENVS
@pytest.mark.parametrize("estimator", ["gae", "optimal_per_parameter"])
def test_a_fixed_step_is_alpha_times_the_inverse_fisher_matrix_times_the_gradient(env, estimator):
    overrides = f"estimator={estimator}", "env.max_episode_steps=25", "algo.max_kl=null", "algo.lr=0.01"
    step, gradient, fisher = natural_step(env, *overrides)
    expected = 0.01 * torch.linalg.solve(fisher, gradient)
    assert (step - expected).norm() < 1e-3 * expected.norm()


@ENVS
def test_a_kl_budget_sets_the_length_of_the_step(env):
    step, gradient, fisher = natural_step(env, "algo.max_kl=0.02")
    assert (0.5 * step @ fisher @ step).item() == pytest.approx(0.02, rel=1e-3)
    assert torch.cosine_similarity(step, torch.linalg.solve(fisher, gradient), 0) > 1 - 1e-5


@given(st.integers(1, 8), st.integers(0, 1000), st.sampled_from([0, 1e-6, 1, 1e6]))
def test_conjugate_gradients_solve_and_then_stand_still(size, seed, scale):
    root, x = torch.randn(size + 1, size, generator=torch.Generator().manual_seed(seed)).split(size)
    matrix, x = root @ root.T + torch.eye(size), scale * x[0]
    assert (conjugate_gradients(matrix.mv, matrix @ x, 100) - x).norm() <= 1e-4 * x.norm()


@ENVS
def test_trpo_keeps_every_step_within_the_kl_bound_and_improves_the_surrogate(env):
    agent = build("algo=trpo", f"env={env}", *SMALL, "algo.max_kl=0.2", "algo.damping=1e-4")
    kept = []
    for _ in range(12):
        batch = agent.collect()
        old, advantages = copy.deepcopy(agent.policy), agent.estimate(batch)[0].advantages
        metrics = mdp.iterate_on(agent, batch)
        before, after = reference(old, batch.observations), reference(agent.policy, batch.observations)
        kl, actions = kl_divergence(before, after).mean().item(), batch.actions.flatten()
        assert kl <= 0.2 + 1e-6
        assert metrics["policy/kl"].item() == pytest.approx(kl, abs=1e-5)
        assert ((after.log_prob(actions) - before.log_prob(actions)).expm1() * advantages).sum() >= 0
        kept.append(metrics["policy/step_kept"].item())
    assert any(0 < share < 1 for share in kept), "no step tested the line search"


@ENVS
@pytest.mark.parametrize("fault", [-1.0, torch.nan])
def test_trpo_restores_the_weights_when_no_step_will_do(env, fault, monkeypatch):
    monkeypatch.setattr(npg, "conjugate_gradients", lambda *args: fault * conjugate_gradients(*args))
    agent = build("algo=trpo", f"env={env}", *SMALL, "algo.max_kl=1e-4")
    before = agent.optimizer.weights.clone()
    assert agent.iterate()["policy/step_kept"] == 0
    assert torch.equal(agent.optimizer.weights, before)
