import copy

import pytest
import torch
from torch import nn

from drlrun.parts.optimizer import Optimizer
from drlrun.parts.target import Target
from drlrun.tape import tape


@pytest.mark.parametrize("max_norm", [None, 0.1])
@pytest.mark.parametrize(("method", "reference"), [("adam", torch.optim.Adam), ("sgd", torch.optim.SGD)])
def test_optimizers_agree_with_torch(method, reference, max_norm):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1))
    theirs = copy.deepcopy(ours)
    our_optimizer = Optimizer(ours.parameters(), lambda: 0.02, method, max_norm)
    their_optimizer = reference(theirs.parameters(), lr=0.02)
    for inputs in torch.randn(20, 8, 3):
        our_optimizer.minimize((ours(inputs) - 1).square().mean())
        their_optimizer.zero_grad()
        (theirs(inputs) - 1).square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), max_norm or torch.inf)
        their_optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_weight_decay_is_that_of_adamw():
    torch.manual_seed(0)
    ours = nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    our_optimizer = Optimizer(ours.parameters(), lambda: 0.02, weight_decay=0.5)
    their_optimizer = torch.optim.AdamW(theirs.parameters(), lr=0.02, weight_decay=0.5)
    for inputs in torch.randn(20, 8, 3):
        our_optimizer.minimize((ours(inputs) - 1).square().mean())
        their_optimizer.zero_grad()
        (theirs(inputs) - 1).square().mean().backward()
        their_optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_weights_stay_still_while_they_are_frozen():
    net, inputs = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3), nn.Linear(3, 1)), torch.ones(3)
    optimizer = Optimizer(net.parameters(), lambda: 0.02, weight_decay=0.5)
    step = tape(lambda: optimizer.minimize(net(inputs).sum()))
    for trains in True, False, True:
        net[1].requires_grad_(trains)
        before = [layer.weight.clone() for layer in net]
        step()
        assert [not layer.weight.equal(old) for layer, old in zip(net, before, strict=True)] == [True, trains, True]


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_a_target_can_be_made_of_a_layer_that_keeps_a_computed_weight():
    source = nn.utils.weight_norm(nn.Linear(2, 2))
    target = Target(source)
    nn.init.constant_(source.weight_g, 3)
    target.follow(source)
    torch.testing.assert_close(target.network(torch.ones(2)), source(torch.ones(2)))


def test_a_target_lags_by_tau():
    source = nn.Linear(1, 1)
    nn.init.constant_(source.weight, 1)
    target = Target(source)
    nn.init.constant_(source.weight, 5)
    target.follow(source, 0.25)
    assert target.network.weight == 2
    target.follow(source)
    assert target.network.weight == 5
