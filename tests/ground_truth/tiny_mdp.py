"""An MDP with ten episodes, so that any expectation over batches is a short sum."""

import itertools
import math
from collections import Counter
from unittest import mock

import gymnasium as gym
import numpy as np
import torch

from drlrun.data.transitions import Transitions
from tests.support import build

# state: action: [(probability, next state, reward, terminated)]. No state can come at two different times.
P = {
    0: {0: [(0.5, 1, 1.0, False), (0.5, 2, 0.0, False)], 1: [(0.5, 2, 2.0, False), (0.5, 3, -1.0, True)]},
    1: {0: [(1.0, 3, 0.5, False)], 1: [(1.0, 0, 3.0, True)]},
    2: {0: [(1.0, 1, -2.0, True)], 1: [(1.0, 3, 1.0, False)]},
    3: {0: [(1.0, 2, 4.0, True)], 1: [(1.0, 2, 1.0, True)]},
}
STATES = torch.arange(4.0)[:, None]


class TinyEnv(gym.Env):
    P = P
    initial_state_distrib = np.array([1.0, 0, 0, 0])

    def __init__(self):
        self.observation_space, self.action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        outcomes = P[self.state][action]
        _, self.state, reward, terminated = outcomes[self.np_random.integers(len(outcomes))]
        return self.state, reward, terminated, False, {}


gym.register("TinyMDP-v0", TinyEnv, max_episode_steps=3)


def make_agent(*overrides, seed=0):
    """With a policy that is far from uniform and shares its weights between states."""
    agent = build("env.id=TinyMDP-v0", "network.hidden=[3]", "env.num_envs=1", *overrides)
    weights = agent.optimizer.weights
    weights.copy_(0.8 * torch.randn(len(weights), generator=torch.Generator().manual_seed(seed)))
    return agent


def iterate_on(agent, batch):
    """One iteration, with this batch in place of a fresh one."""
    with mock.patch.object(type(agent), "collect", lambda self: batch):
        return agent.iterate()


def episodes(horizon=3, state=0):
    """Each as a list of (state, action, reward, next state, terminated, truncated, the outcome's probability)."""
    found = []
    for action, outcomes in P[state].items():
        for chance, after, reward, terminated in outcomes:
            step = (state, action, reward, after, terminated, horizon == 1 and not terminated, chance)
            found += [[step, *rest] for rest in ([[]] if terminated or horizon == 1 else episodes(horizon - 1, after))]
    return found


def as_batch(chosen):
    states, actions, rewards, after, terminated, truncated, _ = map(
        torch.tensor, zip(*itertools.chain(*chosen), strict=True)
    )
    return Transitions(STATES[states], actions, rewards, STATES[after], terminated, truncated)


def table_of(policy):
    return policy(STATES).logits.double().softmax(1)


def chance(episode, table):
    return math.prod(table[state, action] * outcome for state, action, *_, outcome in episode)


def total(episode, gamma):
    return sum(gamma**t * step[2] for t, step in enumerate(episode))


def value(table, gamma, state=0, horizon=3):
    return sum(chance(episode, table) * total(episode, gamma) for episode in episodes(horizon, state))


def gradient(scalar, policy):
    pieces = torch.autograd.grad(scalar, list(policy.parameters()), retain_graph=True)
    return torch.cat([piece.flatten() for piece in pieces]).double()


def true_gradient(policy, gamma, horizon=3):
    """∇ Σ_τ p(τ) R(τ), by autograd: no score function is involved."""
    return gradient(value(table_of(policy), gamma, horizon=horizon), policy)


def expectation(function, policy, size, horizon=3):
    """E[function(batch)] over batches of `size` episodes that the policy plays."""
    listed, table = episodes(horizon), table_of(policy).detach()
    result = 0
    for numbers in itertools.combinations_with_replacement(range(len(listed)), size):
        orders = math.factorial(size) / math.prod(map(math.factorial, Counter(numbers).values()))
        chosen = [listed[number] for number in numbers]
        result += orders * math.prod(chance(episode, table) for episode in chosen) * function(as_batch(chosen)).double()
    return result


def assert_equal(actual, expected):
    assert expected.norm() > 0.05
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=2e-5)


def assert_differs(actual, expected):
    assert (actual - expected).norm() > 1e-3
