"""Microseconds per update (forward, backward and Adam), run eagerly and on the tape, on one core.

    python benchmarks/tape_update.py

The updates are lean on purpose, with no distribution objects and Adam on one flat vector, so that eager torch is at
its best. Each is one ordinary call with a batch as its argument. The exit status is 1 if a target is missed.
"""

import copy
import functools
import sys
import timeit

import torch
from torch import nn

from drlrun.parts.optimizer import Optimizer, flatten
from drlrun.tape import blas_info, engine, tape, use_threads, warm_up


def mlp(inputs, width, outputs, activation=nn.ReLU):
    layers = nn.Linear(inputs, width), activation(), nn.Linear(width, width), activation(), nn.Linear(width, outputs)
    return nn.Sequential(*layers)


def adam(*modules):
    return Optimizer(nn.ModuleList(modules).parameters(), lambda: 1e-3)


def dqn(width, size):
    q, target = mlp(4, width, 2), mlp(4, width, 2)
    optimizer = adam(q)

    def update(observations, actions, rewards, next_observations):
        with torch.no_grad():
            targets = rewards + 0.99 * target(next_observations).amax(1, keepdim=True)
        return optimizer.minimize(nn.functional.smooth_l1_loss(q(observations).gather(1, actions), targets))

    return update, (torch.randn(size, 4), torch.randint(2, (size, 1)), torch.randn(size, 1), torch.randn(size, 4))


def ppo(width, size):
    actor, critic = mlp(4, width, 2, nn.Tanh), mlp(4, width, 1, nn.Tanh)
    optimizer = adam(actor, critic)

    def update(observations, actions, old_log_probs, advantages, returns):
        log_probs = actor(observations).log_softmax(1)
        ratios = (log_probs.gather(1, actions) - old_log_probs).exp()
        surrogate = torch.minimum(ratios * advantages, ratios.clamp(0.8, 1.2) * advantages).mean()
        entropy = -(log_probs.exp() * log_probs).sum(1).mean()
        return optimizer.minimize(0.5 * (critic(observations) - returns).square().mean() - surrogate - 0.01 * entropy)

    columns = -torch.rand(size, 1), torch.randn(size, 1), torch.randn(size, 1)
    return update, (torch.randn(size, 4), torch.randint(2, (size, 1)), *columns)


def sac(width, size):
    actor, critics = mlp(3, width, 2), nn.ModuleList(mlp(4, width, 1) for _ in range(2))
    targets = copy.deepcopy(critics)
    actor_optimizer, critic_optimizer, target_weights = adam(actor), adam(critics), flatten(list(targets.parameters()))

    def soft_value(networks, observations, noise):
        mean, log_std = actor(observations).chunk(2, 1)
        actions = (mean + log_std.clamp(-5, 2).exp() * noise).tanh()
        log_probs = -0.5 * noise.square() - log_std.clamp(-5, 2) - (1.000001 - actions.square()).log()
        inputs = torch.cat([observations, actions], 1)
        return torch.minimum(*(network(inputs) for network in networks)) - 0.2 * log_probs

    def update(observations, actions, rewards, next_observations, noise):
        with torch.no_grad():
            returns = rewards + 0.99 * soft_value(targets, next_observations, noise[0])
        inputs = torch.cat([observations, actions], 1)
        critic_optimizer.minimize(sum((critic(inputs) - returns).square().mean() for critic in critics))
        target_weights.lerp_(critic_optimizer.weights, 0.005)
        return actor_optimizer.minimize(-soft_value(critics, observations, noise[1]).mean())

    return update, tuple(torch.randn(shape) for shape in [(size, 3), (size, 1), (size, 1), (size, 3), (2, size, 1)])


def microseconds(call):
    """Eager and taped, in turns so that both meet the same machine; the best of each."""
    times = {"eager": [], "tape": []}
    for _ in range(100):
        for name, samples in times.items():
            with engine(name):
                samples += timeit.repeat(call, number=1, repeat=4)
    return [min(samples) * 1e6 for samples in times.values()]


def main():
    use_threads(1)
    warm_up()
    print(blas_info(), f"\n{'update':<8}{'width':>6}{'batch':>6}{'eager':>8}{'tape':>8}{'ratio':>7}{'target':>8}")
    missed = False
    for make, width, size, target in (dqn, 64, 64, 8), (ppo, 64, 256, 5), (sac, 64, 100, 1), (sac, 256, 256, 1):
        torch.manual_seed(0)
        update, batch = make(width, size)
        eager, taped = microseconds(functools.partial(tape(update), *batch))
        missed |= eager / taped < target
        print(f"{make.__name__:<8}{width:>6}{size:>6}{eager:>8.0f}{taped:>8.0f}{eager / taped:>7.1f}{target:>8}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
