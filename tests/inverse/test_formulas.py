import math
from dataclasses import replace

import pytest
import torch

from drlrun.maths.distributions import Gaussian
from drlrun.maths.exact import occupancy
from drlrun.maths.inverse import clipped_log_prob, shaped, soft_log_policy, soft_values, surprise
from tests.support import build


@pytest.fixture(scope="module")
def lake():
    """With random rewards, and some actions masked."""
    table, random = build("algo=value_iteration", "env=frozen_lake").table, torch.Generator().manual_seed(0)
    rewards = torch.randn(16, 4, 1, dtype=torch.float64, generator=random).expand_as(table.rewards)
    return replace(table, rewards=rewards, allowed=torch.arange(64).view(16, 4) % 5 > 0)


def test_soft_values_are_the_limit_of_soft_backups(lake):
    values = zeros = torch.zeros_like(lake.start)
    for _ in range(400):
        q = (lake.probabilities * (lake.rewards + 0.9 * values[lake.next_states] * ~lake.terminated)).sum(2)
        values = (q.exp() * lake.allowed).sum(1).log()
    torch.testing.assert_close(soft_values(lake, 0.9, zeros), values)
    torch.testing.assert_close(soft_log_policy(lake, values, 0.9).exp(), (q - values[:, None]).exp() * lake.allowed)


def test_the_likelihood_gradient_is_the_experts_visits_less_the_policys(lake):
    def visits(policy):
        return (0.9 ** torch.arange(400.0).double() @ occupancy(lake, policy, 400))[:, None] * policy

    expert = lake.allowed * torch.arange(1.0, 5).double()
    expert_visits = visits(expert / expert.sum(1, keepdim=True))
    rewards = lake.rewards[..., :1].clone().requires_grad_()
    mdp = replace(lake, rewards=rewards.expand_as(lake.rewards))
    log_policy = soft_log_policy(mdp, soft_values(mdp, 0.9, torch.zeros_like(lake.start)), 0.9)
    (expert_visits * log_policy).sum().backward()
    torch.testing.assert_close(rewards.grad[..., 0], expert_visits - visits(log_policy.detach().exp()))


def test_shaping_takes_only_the_first_potential_from_an_episodes_return():
    rewards, potentials = torch.tensor([1.0, 2, 4]), torch.tensor([5.0, -3, 7, 100])
    f = shaped(rewards, potentials[:-1], potentials[1:], torch.tensor([False, False, True]), 0.5)
    assert f @ torch.tensor([1, 0.5, 0.25]) == 3 - 5


def test_a_clipped_gaussian_has_its_tails_on_the_bounds():
    gaussian = Gaussian(torch.full((5, 1), 0.5), torch.tensor([0.5]).log())
    chances = clipped_log_prob(gaussian, torch.tensor([[0.5], [1], [7], [-1], [-1.2]])).exp()
    assert chances.tolist() == pytest.approx([0.79788, 0.15866, 0.15866, 0.00135, 0.00135], rel=1e-3)


def test_an_end_counts_as_the_steps_that_would_have_followed():
    logits, ended_logit = torch.zeros(2), torch.tensor(math.log(3))
    assert surprise(logits, ended_logit, torch.tensor([False, False]), 1) == pytest.approx(math.log(2))
    expected = (2 * math.log(2) + 10 * math.log(4 / 3)) / 12
    assert surprise(logits, ended_logit, torch.tensor([False, True]), 0.9) == pytest.approx(expected)
