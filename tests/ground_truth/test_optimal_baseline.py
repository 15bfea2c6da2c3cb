"""On a batch that holds every episode in its exact proportion, the optimal baseline is the true minimum."""

import pytest
import torch

from drlrun.estimators.sample import Sample
from tests.ground_truth import tiny_mdp as mdp
from tests.support import build

QUARTERS = torch.tensor([[0.25, 0.75], [0.75, 0.25], [0.25, 0.75], [0.5, 0.5]])


@pytest.mark.parametrize("gamma", [1.0, 0.9])
@pytest.mark.parametrize("target", ["trajectory", "reward_to_go"])
@pytest.mark.parametrize("baseline", ["optimal", "optimal_per_parameter"])
def test_no_constant_baseline_has_less_variance(baseline, target, gamma):
    settings = f"target={target}", f"baseline={baseline}", "leave_one_out=false", "discount_gradient=true"
    agent = build("algo=reinforce", "env.id=TinyMDP-v0", "network=linear", *(f"estimator.{s}" for s in settings))
    policy = agent.policy
    with torch.no_grad():
        policy.head.weight.copy_(QUARTERS.log().T)
    table, episodes = mdp.table_of(policy), mdp.episodes()
    chances = torch.stack([mdp.chance(episode, table) for episode in episodes]).detach()

    def estimate(episode, b):
        result = 0
        for t, (state, action, *_) in enumerate(episode):
            score = mdp.gradient(table[state, action].log(), policy)
            later, whole = gamma**t * (mdp.total(episode[t:], gamma) - b), mdp.total(episode, gamma) - b
            result += score * (whole if target == "trajectory" else later)
        return result

    def variances(b):
        estimates = torch.stack([estimate(episode, b) for episode in episodes])
        each = chances @ (estimates - chances @ estimates).square()
        return each.sum() if baseline == "optimal" else each

    copies = (64 * chances).round().long()
    assert torch.allclose(copies / 64, chances.float())
    batch = mdp.as_batch([episode for episode, count in zip(episodes, copies, strict=True) for _ in range(count)])
    best = Sample(batch, agent.estimator, gamma, policy, None).baselines[0].double()
    least = variances(best)
    for other in (best - 1e-3, best + 1e-3, 0.0, mdp.value(table, gamma).detach()):
        assert (variances(other) >= least - 1e-12).all()
    assert variances(mdp.value(table, gamma).detach()).sum() > least.sum() + 1e-4


@pytest.mark.parametrize("baseline", ["optimal", "optimal_per_parameter"])
def test_zero_over_zero_is_zero(baseline):
    agent = build("algo=reinforce", "env.id=TinyMDP-v0", "network=linear", f"estimator.baseline={baseline}")
    with torch.no_grad():
        agent.policy.head.bias.copy_(torch.tensor([500.0, 0.0]))  # so sure of action 0 that its score is 0
    assert not agent.sample(mdp.as_batch(mdp.episodes()[:1] * 2)).baselines.any()
