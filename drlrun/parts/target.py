"""A target network."""

import copy
from typing import Generic, TypeVar

import torch
from torch import nn

from drlrun.nets.features import Features

Module = TypeVar("Module", bound=nn.Module)


class Target(nn.Module, Generic[Module]):
    """A copy of a network that lags behind it, in `network`."""

    def __init__(self, source: Module) -> None:
        super().__init__()
        copies: dict[int, object] = {id(module): module for module in source.modules() if isinstance(module, Features)}
        for module in source.modules():  # deepcopy refuses a computed tensor, such as the weight that weight_norm keeps
            copies |= {id(x): x.detach().clone() for x in vars(module).values() if getattr(x, "grad_fn", None)}
        self.network: Module = copy.deepcopy(source, copies).requires_grad_(False).eval()

    def follow(self, source: Module, tau: float = 1.0) -> None:
        """θ′ ← θ′ + τ (θ − θ′)"""
        with torch.no_grad():
            for own, new in zip(self.network.parameters(), source.parameters(), strict=True):
                own.lerp_(new, tau)
            for own_buffer, new_buffer in zip(self.network.buffers(), source.buffers(), strict=True):
                if own_buffer is not new_buffer:
                    own_buffer.copy_(new_buffer)
