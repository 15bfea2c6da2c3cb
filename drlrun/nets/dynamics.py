"""A learned model of the env: from features and an action to the next features, the reward and termination."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from drlrun.maths.losses import squared_error
from drlrun.nets.network import Architecture, Network
from drlrun.nets.normalizer import Normalizer


class Step(NamedTuple):
    """A transition as the model sees it: features for observations, and one-hot choices for discrete actions."""

    features: Tensor
    actions: Tensor
    outcomes: Tensor  # the change in each feature, then the reward
    terminated: Tensor


class Prediction(NamedTuple):
    features: Tensor
    rewards: Tensor
    termination: Tensor  # its probability


class Dynamics(nn.Module):
    """An ensemble. Members predict outcomes standardised, so that a slow feature counts as much as a large reward."""

    def __init__(self, architecture: Architecture, size: int) -> None:
        super().__init__()
        outcomes, actions = architecture.features.inputs.size + 1, architecture.actions.width
        self.members = nn.ModuleList(Network(architecture, outcomes + 1, actions) for _ in range(size))
        self.outcomes = Normalizer(outcomes, classic=architecture.features.classic)

    def predict(self, member: int, features: Tensor, actions: Tensor) -> Prediction:
        standardized, logits = self._outputs(member, features, actions)
        outcomes = self.outcomes.restored(standardized)
        return Prediction(features + outcomes[:, :-1], outcomes[:, -1], logits.sigmoid())

    def loss(self, member: int, step: Step) -> Tensor:
        """The outcomes' squared error, plus the cross-entropy of termination."""
        standardized, logits = self._outputs(member, step.features, step.actions)
        targets = self.outcomes.standardized(step.outcomes)  # unbounded: a rare reward matters most
        return squared_error(standardized, targets) + (softplus(logits) - step.terminated * logits).mean()

    def _outputs(self, member: int, features: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        network = self.members[member]
        outputs = network.head(network.encoder(torch.cat([features, actions], 1)))  # type: ignore[operator]
        return outputs[:, :-1], outputs[:, -1]
