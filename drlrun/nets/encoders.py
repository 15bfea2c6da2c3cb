"""The choices of `network=`: each turns [batch, features] into [batch, width], for a linear head to read."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from drlrun.core.registry import register
from drlrun.core.settings import Configurable, Range, Settings
from drlrun.envs.make import Spaces
from drlrun.envs.observations import Observations
from drlrun.nets.features import Features, Inputs

SMALL = 9  # inputs and outputs together
ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU, "gelu": nn.GELU}


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(Settings):
    name: str


@dataclass(frozen=True, kw_only=True)
class LayersConfig(NetworkConfig):
    hidden: list[Annotated[int, Range(1, 8192, "a whole number from 1 to 8192")]]
    activation: Literal["tanh", "relu", "elu", "silu", "gelu"]
    rms_norm: bool


class Encoder(nn.Module, Configurable):
    config: NetworkConfig
    needs_images: ClassVar[bool] = False

    def __init__(self, config: NetworkConfig, inputs: Inputs) -> None:
        super().__init__()
        self.config = config
        self.width = inputs.size

    @classmethod
    def memory_size(cls, config: Any) -> int:
        """How many numbers the policy carries from step to step. They are the features at `inputs.memory`."""
        return 0

    def remember(self, features: Tensor) -> Tensor:
        """The memory for the next step, as [batch, memory_size]."""
        raise NotImplementedError


@register("network", "linear")
class Linear(Encoder):
    """No hidden layer. On Discrete observations, that is a table."""

    def forward(self, features: Tensor) -> Tensor:
        return features


class RMSNorm(nn.Module):
    """x / √mean(x²), over each row. It bounds what a network says of inputs unlike any that it was fitted to."""

    def forward(self, rows: Tensor) -> Tensor:
        return rows * (rows.square().mean(-1, keepdim=True) + 1e-5).rsqrt()


@register("network", "mlp")
class MLP(Encoder):
    """Fully connected layers."""

    config: LayersConfig

    def __init__(self, config: LayersConfig, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.layers = nn.Sequential()
        for fan_in, self.width in itertools.pairwise([inputs.size, *config.hidden]):
            norm = [RMSNorm()] if config.rms_norm else []
            self.layers.extend([nn.Linear(fan_in, self.width), *norm, ACTIVATIONS[config.activation]()])

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features)


@register("network", "cnn")
class CNN(Encoder):
    """Convolutions sized to each image, then fully connected layers, which also get any other observations."""

    config: LayersConfig
    needs_images = True

    def __init__(self, config: LayersConfig, inputs: Inputs) -> None:
        super().__init__(config, inputs)
        self.sizes = (*map(math.prod, inputs.images), inputs.vector)
        stacks, widths = zip(*(self._convolutions(*shape) for shape in inputs.images), strict=True)
        self.stacks = nn.ModuleList(stacks)
        self.dense = MLP(config, Inputs((), sum(widths) + inputs.vector))
        self.width = self.dense.width

    def forward(self, features: Tensor) -> Tensor:
        *images, vector = features.split(self.sizes, 1)
        seen = [stack(image) for stack, image in zip(self.stacks, images, strict=True)]
        return self.dense(torch.cat([*seen, vector], 1) if self.sizes[-1] else torch.cat(seen, 1))

    def _convolutions(self, *shape: int) -> tuple[nn.Module, int]:
        channels, *sides = shape
        if min(sides) >= 36:
            layers = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]  # channels, kernel and stride of the Atari DQN
        else:
            layers = [(16, min(3, *sides), 1 if min(sides) < 16 else 2)]
        stack = nn.Sequential(nn.Unflatten(1, shape))
        for out_channels, kernel, stride in layers:
            stack.extend([nn.Conv2d(channels, out_channels, kernel, stride), ACTIVATIONS[self.config.activation]()])
            channels, sides = out_channels, [(side - kernel) // stride + 1 for side in sides]
        return stack.append(nn.Flatten()), channels * math.prod(sides)


def default_network(observations: Observations) -> str:
    return "cnn" if observations.of_kind("image") else "mlp"


def is_small(spaces: Spaces) -> bool:
    """Whether narrow layers will do."""
    return Features(spaces.observations, normalize=False).inputs.size + spaces.actions.width <= SMALL
