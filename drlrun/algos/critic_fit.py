"""The base of the policy-gradient algorithms that fit their critic apart from the policy, by regression."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import OnPolicy, OnPolicyConfig
from drlrun.core.settings import Count, Positive
from drlrun.data.minibatches import passes
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import value_targets
from drlrun.maths.losses import explained_variance, squared_error
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class CriticFitConfig(OnPolicyConfig):
    value_lr: Positive
    value_epochs: Count
    value_batch_size: Count


class Labelled(NamedTuple):
    observations: Tensor
    targets: Tensor


class CriticFit(OnPolicy):
    config: CriticFitConfig

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.label = self.tape_if_fixed(self._label)
        if self.critic:
            self.value_optimizer = self.make_optimizer(self.critic, lr=self.config.value_lr)

    @classmethod
    def needs_advantages(cls, config: Any) -> bool:
        return False

    def fit_critic(self, batch: Transitions) -> Metrics:
        """The targets stay those of the previous fit through all epochs."""
        if not self.critic:
            return {}
        rows, explained = self.label(batch)
        size, epochs = self.config.value_batch_size, self.config.value_epochs
        if not self.whole_episodes and len(rows.targets) <= size:
            losses = [self.regress(rows) for _ in range(epochs)]
        else:
            losses = [self.regress.scan(some) for some in passes(rows, size, self.learning_noise, epochs)]
        return {"loss/value": losses[-1], "value/explained_variance": explained}

    @tape
    def regress(self, rows: Labelled) -> Tensor:
        assert self.critic
        loss = squared_error(self.critic(rows.observations), rows.targets)
        self.value_optimizer.minimize(loss)
        return loss

    def _label(self, batch: Transitions) -> tuple[Labelled, Tensor]:
        sample = self.sample(batch)
        targets = value_targets(sample)
        return Labelled(batch.observations, targets), explained_variance(sample.values, targets)
