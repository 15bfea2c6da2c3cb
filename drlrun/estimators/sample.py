"""What a target or a baseline may read: a flat batch, the critic's view of it, and the policy's gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from drlrun.core.registry import lookup
from drlrun.data.transitions import Transitions
from drlrun.estimators.settings import EstimatorConfig
from drlrun.maths import returns
from drlrun.maths.gradients import flat_gradient


@dataclass(frozen=True)
class Sample:
    batch: Transitions
    config: EstimatorConfig
    gamma: float
    policy: nn.Module
    critic: Callable[[Tensor], Tensor] | None

    def target(self, name: str) -> Tensor:
        """Worked out once, since the policy and the critic often want the same one."""
        if name not in self._known_targets:
            self._known_targets[name] = lookup("target", name)(self)
        return self._known_targets[name]

    @cached_property
    def targets(self) -> Tensor:
        return self.target(self.config.target)

    @cached_property
    def baselines(self) -> Tensor:
        return lookup("baseline", self.config.baseline)(self, self.targets)

    @cached_property
    def values(self) -> Tensor:
        return self._values(self.batch.observations)

    @cached_property
    def next_values(self) -> Tensor:
        return self._values(self.batch.next_observations)

    @cached_property
    def episodes(self) -> Tensor:
        return returns.episode_numbers(self.batch.ends)

    @cached_property
    def times(self) -> Tensor:
        return returns.times(self.batch.ends)

    @cached_property
    def step_weights(self) -> Tensor:
        """What multiplies g_t beside its advantage."""
        return self.discounts

    @cached_property
    def discounts(self) -> Tensor:
        """γ^t where the gradient is discounted, else 1. The whole episode's return has that factor inside already."""
        if self.config.discount_gradient and self.config.target != "trajectory":
            return self.gamma ** self.times.to(self.batch.rewards.dtype)
        return torch.ones_like(self.batch.rewards)

    @cached_property
    def parameters(self) -> list[Tensor]:
        return [parameter for parameter in self.policy.parameters() if parameter.requires_grad]

    @cached_property
    def scores(self) -> Tensor:
        """g = Σ_t g_t for each episode, where g_t = ∇ log π(a_t|s_t)."""
        return self.episode_gradients(torch.ones_like(self.batch.rewards))

    def episode_gradients(self, coefficients: Tensor) -> Tensor:
        """Σ_t g_t c_t as [episode, parameter]."""
        lengths = torch.bincount(self.episodes).tolist()
        columns = self.batch.observations, self.batch.actions, self.step_weights * coefficients
        with torch.enable_grad():
            return torch.stack(
                [
                    flat_gradient(self.policy(observations).log_prob(actions).dot(weights), self.parameters)
                    for observations, actions, weights in zip(*(c.split(lengths) for c in columns), strict=True)
                ]
            )

    @cached_property
    def _known_targets(self) -> dict[str, Tensor]:
        return {}

    def _values(self, observations: Tensor) -> Tensor:
        if self.critic is None:
            raise ValueError('This target or baseline reads the critic, so declare it with @needs("critic").')
        with torch.no_grad():
            return self.critic(observations)
