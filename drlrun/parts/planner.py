"""The policy that plans: imagine many sequences of actions through a model, and take the best one's first."""

from typing import NamedTuple

import torch
from torch import Tensor

from drlrun.maths.distributions import Deterministic
from drlrun.maths.noise import Noise
from drlrun.maths.search import choice_logits, elite_weights, one_hot_maxima, resample_numbers
from drlrun.nets.dynamics import Dynamics
from drlrun.nets.network import Architecture
from drlrun.nets.policies import Policy, choices


class Search(NamedTuple):
    """As the keys of `algo=mpc` describe it."""

    gamma: float
    ensemble: int
    horizon: int
    action_repeat: int
    candidates: int
    iterations: int
    elite_fraction: float


class Planner(Policy):
    """Its random numbers are drawn once and kept, so its action depends on the observation alone, like any policy's."""

    noise: Tensor  # [iteration, candidate, decision, width]

    def __init__(self, architecture: Architecture, config: Search, seed: int) -> None:
        super().__init__()
        self.features, self.actions, self.config = architecture.features, architecture.actions, config
        self.model = Dynamics(architecture, config.ensemble)
        shape = config.iterations, config.candidates, -(-config.horizon // config.action_repeat), self.actions.width
        noise = Noise(seed).normal(*shape) if self.actions.continuous else Noise(seed).gumbel(*shape)
        self.register_buffer("noise", noise, persistent=False)  # unsaved, so a model can be loaded into another planner

    @torch.no_grad()
    def forward(self, observations: Tensor) -> Deterministic:
        features = self.features(observations)
        elites = max(round(self.config.elite_fraction * self.config.candidates), 1)
        first_noise = self.noise[0].expand(observations.shape[0], -1, -1, -1)
        plans = first_noise.clamp(-1, 1) if self.actions.continuous else self._choose(observations, first_noise)
        returns = self.imagine(features, plans)
        for iteration in range(1, self.config.iterations):
            weights, noise = elite_weights(returns, elites), self.noise[iteration]
            if self.actions.continuous:
                plans = resample_numbers(plans, weights, noise)
            else:
                plans = self._choose(observations, choice_logits(plans, weights) + noise)
            returns = self.imagine(features, plans)
        best = plans[:, :, 0].gather(1, returns.argmax(1)[:, None, None].expand(-1, 1, self.actions.width)).squeeze(1)
        return Deterministic(best if self.actions.continuous else choices(best, self.actions).mode())

    def imagine(self, features: Tensor, plans: Tensor) -> Tensor:
        """Σ_t γ^t P(not yet terminated) r_t over the horizon, as [row, candidate].

        The members take turns at the steps. No plan can lean on one member's error for long, all plans face the same
        model, and the cost is that of a single network.
        """
        config, candidates = self.config, plans.shape[1]
        features, plans = features[:, None].expand(-1, candidates, -1).flatten(0, 1), plans.flatten(0, 1)
        returns, weight = torch.zeros_like(features[:, 0]), torch.ones_like(features[:, 0])
        for t in range(config.horizon):
            actions = plans[:, t // config.action_repeat]
            features, rewards, termination = self.model.predict(t % config.ensemble, features, actions)
            returns, weight = returns + weight * rewards, weight * config.gamma * (1 - termination)
        return returns.view(-1, candidates)

    def _choose(self, observations: Tensor, scores: Tensor) -> Tensor:
        """One-hot plans from logits plus Gumbel noise. Only the present action mask is known."""
        if self.features.mask_size:
            penalties = self.features.masked(observations, torch.zeros_like(scores[:, 0, 0]))
            scores = torch.cat([scores[:, :, :1] + penalties[:, None, None], scores[:, :, 1:]], 2)
        return one_hot_maxima(scores, self.actions.counts)
