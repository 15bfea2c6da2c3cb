"""A sample from an older policy, weighted so that every target and baseline estimates the current policy's gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import torch
from torch import Tensor

from drlrun.core.registry import lookup
from drlrun.core.settings import Range
from drlrun.estimators.sample import Sample
from drlrun.estimators.targets import reward_to_go, trajectory
from drlrun.maths.importance import WIDEST, Importance, clipped_weights, effective_sample_size, log_weights

WeightLimit = Annotated[float, Range(1, WIDEST, "a number from 1 to 1e13")]


@dataclass(frozen=True)
class Reweighted(Sample):
    """Step t adds w_t g_t (target_t − baseline_t)."""

    importance: Importance
    log_weights: Tensor  # before clipping
    weights: Tensor

    @classmethod
    def of(cls, sample: Sample, old_log_probs: Tensor, importance: Importance, max_weight: float | None = None) -> Self:
        batch = sample.batch
        with torch.no_grad():
            log_ratios = sample.policy(batch.observations).log_prob(batch.actions) - old_log_probs
        logarithms = log_weights(log_ratios, batch.ends, importance)
        weights = clipped_weights(logarithms, max_weight)
        return cls(batch, sample.config, sample.gamma, sample.policy, sample.critic, importance, logarithms, weights)

    @cached_property
    def step_weights(self) -> Tensor:
        return self.weights * self.discounts

    @cached_property
    def targets(self) -> Tensor:
        """Per decision, w_t target_t is Σ_{t′≥t} γ^(t′−t) w_t′ r_t′, and likewise where the critic takes over."""
        target = lookup("target", self.config.target)
        if self.importance != "per_decision":
            return target(self)
        batch = self.batch._replace(rewards=self.weights * self.batch.rewards)
        weighted = Sample(batch, self.config, self.gamma, self.policy, lambda rows: self.weights * self._values(rows))
        if target is not trajectory:
            return target(weighted) / self.weights
        # The rewards before step t must carry w_t too: their own weights leave out the action that they multiply.
        change = reward_to_go(weighted) / self.weights - reward_to_go(self)
        return trajectory(self) + self.gamma ** self.times.to(change.dtype) * change

    def diagnostics(self) -> dict[str, Tensor]:
        """Of the weights before clipping: one for each episode with `trajectory`, else one for each step."""
        logarithms = self.log_weights[self.batch.ends] if self.importance == "trajectory" else self.log_weights
        size = effective_sample_size(logarithms)
        return {"importance/effective_sample_size": size, "importance/effective_share": size / len(logarithms)}
