"""Features, an encoder and a linear head: the shape of every policy and critic."""

import copy
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from drlrun.core.registry import lookup
from drlrun.envs.actions import Actions
from drlrun.nets.encoders import NetworkConfig
from drlrun.nets.features import Features


@dataclass(frozen=True)
class Architecture:
    """What an agent's networks have in common. They share `features`, and so one normaliser."""

    config: NetworkConfig
    features: Features
    actions: Actions


class Network(nn.Module):
    """Maps observations, and `extra` numbers beside them, to `outputs` numbers."""

    def __init__(self, architecture: Architecture, outputs: int, extra: int = 0) -> None:
        super().__init__()
        self.features = architecture.features
        inputs = replace(self.features.inputs, vector=self.features.inputs.vector + extra)
        self.encoder = lookup("network", architecture.config.name)(architecture.config, inputs)
        self.head = nn.Linear(self.encoder.width, outputs)

    def outputs(self, observations: Tensor, *extra: Tensor) -> Tensor:
        features = self.features(observations)
        return self.head(self.encoder(torch.cat([features, *extra], 1) if extra else features))

    def freeze_encoder(self) -> None:
        """With the statistics that scale its inputs, which would change what it computes."""
        self.features.frozen = True
        for layer in self.encoder.requires_grad_(False).modules():
            if isinstance(layer, nn.modules.batchnorm._NormBase):
                layer.momentum = 0.0


class Value(Network):
    """V(s)"""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.outputs(observations).squeeze(1)


Module = TypeVar("Module", bound=nn.Module)


class Target(nn.Module, Generic[Module]):
    """A copy of a network that lags behind it, in `network`."""

    def __init__(self, source: Module) -> None:
        super().__init__()
        shared = {id(module): module for module in source.modules() if isinstance(module, Features)}
        self.network: Module = copy.deepcopy(source, shared).requires_grad_(False)

    def follow(self, source: Module, tau: float = 1.0) -> None:
        """θ′ ← θ′ + τ (θ − θ′)"""
        with torch.no_grad():
            for own, new in zip(self.network.parameters(), source.parameters(), strict=True):
                own.lerp_(new, tau)
            for own_buffer, new_buffer in zip(self.network.buffers(), source.buffers(), strict=True):
                if own_buffer is not new_buffer:
                    own_buffer.copy_(new_buffer)
