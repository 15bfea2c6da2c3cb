"""Fitting a critic by regression, apart from the policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, nn

from drlrun.data.metrics import Metrics, joined
from drlrun.data.minibatches import update_in_epochs
from drlrun.data.transitions import Episodes, Transitions
from drlrun.estimators.gradient import value_targets
from drlrun.estimators.sample import Sample
from drlrun.maths.losses import explained_variance, squared_error
from drlrun.maths.noise import Noise
from drlrun.parts.optimizer import Optimizer
from drlrun.tape import tape


class Labelled(NamedTuple):
    observations: Tensor
    targets: Tensor


@dataclass(eq=False)
class CriticFit:
    critic: nn.Module
    optimizer: Optimizer
    sample: Callable[[Transitions], Sample]
    noise: Noise
    epochs: int
    batch_size: int

    def __call__(self, batch: Transitions) -> Metrics:
        """The targets stay those of the previous fit through all epochs."""
        rows, metrics = self.label(batch)
        if len(rows.targets) <= self.batch_size and not isinstance(batch, Episodes):  # it is one minibatch already
            return metrics | joined(self.regress(rows) for _ in range(self.epochs))
        return metrics | update_in_epochs(self.regress, rows, self.batch_size, self.noise, self.epochs)

    @tape
    def label(self, batch: Transitions) -> tuple[Labelled, Metrics]:
        sample = self.sample(batch)
        targets = value_targets(sample)
        explained = explained_variance(sample.values, targets)
        return Labelled(batch.observations, targets), {"value/explained_variance": explained}

    @tape
    def regress(self, rows: Labelled) -> Metrics:
        loss = squared_error(self.critic(rows.observations), rows.targets)
        self.optimizer.minimize(loss)
        return {"loss/value": loss}
