"""A policy with the env's conventions built in, so that it can be used with nothing else."""

from typing import Any

import torch
from torch import Tensor, nn

from drlrun.envs.make import Spaces
from drlrun.nets.policies import Policy


class Standalone(nn.Module):
    """From a batch of observations as the env gives them to the env's greedy actions.

    It does in torch what `Observations.row` and `Actions.to_env` do in NumPy.
    """

    def __init__(self, policy: Policy, spaces: Spaces) -> None:
        super().__init__()
        self.policy, self.parts, actions = policy, spaces.observations.parts, spaces.actions
        self.action_dtype = getattr(torch, actions.env_dtype.name)
        self.remembers = bool(policy.features.memory_size)
        self.action_shape = actions.env_shape
        self.offset, self.scale, self.low, self.high = (
            nn.Buffer(torch.tensor(values)) for values in (actions.offset, actions.scale, actions.low, actions.high)
        )

    def forward(self, observations: Any, *more: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        """`more` is any action masks, and then any memory. With a memory, it also returns the next one."""
        pieces = [*(part.of(observations).reshape(-1, part.size) for part in self.parts), *more]
        rows = torch.cat([piece.float() for piece in pieces], 1)  # bytes too, for which ONNX Runtime has few kernels
        actions = self.policy.greedy(rows).reshape(-1, len(self.scale)).double()
        scaled = torch.minimum(torch.maximum(self.offset + self.scale * actions, self.low), self.high)
        if not self.action_dtype.is_floating_point:
            scaled = scaled.round()
        chosen = scaled.to(self.action_dtype).reshape(-1, *self.action_shape)
        return (chosen, self.policy.remember(rows)) if self.remembers else chosen
