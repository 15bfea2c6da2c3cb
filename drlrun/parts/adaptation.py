"""Adapting a policy to one task of a family, by policy-gradient steps that can be differentiated."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call

from drlrun.core.seeds import child_seed
from drlrun.data.collector import Collector
from drlrun.data.transitions import Transitions
from drlrun.envs.settings import EnvConfig
from drlrun.estimators.gradient import advantages
from drlrun.estimators.sample import Sample
from drlrun.estimators.settings import EstimatorConfig
from drlrun.maths.noise import Noise
from drlrun.nets.policies import Policy
from drlrun.tape import tape

Weights = dict[str, Tensor]


def draw_task(env: EnvConfig, ranges: dict[str, Any], seed: int) -> EnvConfig:
    """Uniformly from the ranges. A kwarg that the env's config sets stays as it is."""
    drawn = {key: np.random.default_rng(child_seed(seed, key)).uniform(*ends) for key, ends in ranges.items()}
    return replace(env, kwargs=drawn | env.kwargs, probe=False)  # the family has been probed once


class Adapter:
    """Adapted weights are tensors apart from any module. `policy` is a copy of the start that acts by them."""

    def __init__(self, start: Policy, estimator: EstimatorConfig, gamma: float, episodes: int, lr: float) -> None:
        self.start, self.estimator, self.gamma, self.episodes, self.lr = start, estimator, gamma, episodes, lr
        self.policy = copy.deepcopy(start, {id(start.features): start.features}).eval()
        self.noise = Noise(0)

    def restart(self, seed: int) -> None:
        self.policy.load_state_dict(self.start.state_dict())
        self.noise.restart(child_seed(seed, "actions"))

    @torch.enable_grad()
    def adapt(self, task: Collector, steps: int) -> Weights:
        """θ′ = θ + α∇J(θ), `steps` times over, as a function of the start's weights."""
        weights: Weights = {name: x for name, x in self.start.named_parameters() if x.requires_grad}
        for _ in range(steps):
            objective, _ = self.try_out(task, weights)
            gradients = torch.autograd.grad(objective, [*weights.values()], create_graph=True, materialize_grads=True)
            weights = {name: weights[name] + self.lr * g for name, g in zip(weights, gradients, strict=True)}
            self.policy.load_state_dict(weights, strict=False)
        return weights

    def try_out(self, task: Collector, weights: Weights) -> tuple[Tensor, Transitions]:
        """Fresh episodes, and E[A π/π_old] on them, whose gradient is the policy gradient.

        E[A log π] has that gradient too, but its second derivative leaves out how θ changes which actions are tried.
        """
        batch = task.episodes(self.act, self.episodes)
        sample = Sample(batch, self.estimator, self.gamma, self.policy, None)
        log_probs = functional_call(self.policy, weights, batch.observations).log_prob(batch.actions)
        return ((log_probs - log_probs.detach()).exp() * advantages(sample)).mean(), batch

    @tape
    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.policy(observations).sample(self.noise)
