"""Your own network: residual blocks. Every policy and critic puts its own head on it.

drlrun train "plugins=[residual]" network=residual network.blocks=2
"""

from dataclasses import dataclass

from torch import Tensor, nn

from drlrun import register
from drlrun.core.settings import Count
from drlrun.nets.encoders import Encoder, NetworkConfig
from drlrun.nets.features import Inputs


@dataclass(frozen=True, kw_only=True)
class ResidualConfig(NetworkConfig):
    width: Count = 64
    blocks: Count = 1


@register("network", "residual")
class Residual(Encoder):
    """A linear layer, then blocks that each add to their input."""

    config: ResidualConfig

    def __init__(self, config: ResidualConfig, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.width = config.width  # of the output
        self.entry = nn.Linear(inputs.size, self.width)
        self.blocks = nn.ModuleList(nn.Linear(self.width, self.width) for _ in range(config.blocks))

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.entry(features)
        for block in self.blocks:
            hidden = hidden + block(hidden.tanh())
        return hidden.tanh()
