"""Features, an encoder and a linear head: the shape of every policy and critic."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from drlrun.core.registry import lookup
from drlrun.envs.actions import Actions
from drlrun.envs.make import Spaces
from drlrun.envs.settings import EnvConfig
from drlrun.nets.encoders import NetworkConfig
from drlrun.nets.features import Features


@dataclass(frozen=True)
class Architecture:
    """What an agent's networks have in common. They share `features`, and so one normaliser."""

    config: NetworkConfig
    features: Features
    actions: Actions

    @classmethod
    def of(cls, config: NetworkConfig, spaces: Spaces, env: EnvConfig) -> "Architecture":
        memory_size = lookup("network", config.name).memory_size(config)
        features = Features(spaces.observations, env.normalize_observations, memory_size, env.normalizer == "classic")
        return cls(config, features, spaces.actions)


class Network(nn.Module):
    """Maps observations, and `extra` numbers beside them, to `outputs` numbers."""

    def __init__(self, architecture: Architecture, outputs: int, extra: int = 0) -> None:
        super().__init__()
        self.features = architecture.features
        inputs = replace(self.features.inputs, vector=self.features.inputs.vector + extra)
        self.encoder = lookup("network", architecture.config.name)(architecture.config, inputs)
        if any(map(nn.parameter.is_lazy, self.encoder.state_dict().values())):
            _size_lazy_layers(self.encoder, inputs.size)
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


@torch.no_grad()
def _size_lazy_layers(encoder: nn.Module, size: int) -> None:
    """Layers such as `nn.LazyLinear` have no weights until they have seen an input."""
    modes = [(module, module.training) for module in encoder.modules()]
    encoder.eval()(torch.zeros(1, size))
    for module, training in modes:
        module.training = training


class Value(Network):
    """V(s)"""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.outputs(observations).squeeze(1)
