"""Critics of a state and an action."""

import functools

import torch
from torch import Tensor, nn

from drlrun.envs.actions import Actions
from drlrun.maths.distributions import pick
from drlrun.nets.network import Architecture, Network


def action_features(actions: Tensor, space: Actions) -> Tensor:
    """Actions as a network's input: one-hot choices, or numbers clipped as the env will clip them."""
    if space.continuous:
        return actions.clamp(-1, 1) if space.bounded else actions
    columns = zip(actions.view(len(actions), -1).split(1, dim=1), space.counts, strict=True)
    return torch.cat([column == torch.arange(count, device=actions.device) for column, count in columns], 1).float()


class ActionValue(Network):
    """Q(s, a), for any kind of action."""

    def __init__(self, architecture: Architecture) -> None:
        actions = architecture.actions
        has_output_per_action = actions.kind == "Discrete"
        super().__init__(architecture, *((actions.width, 0) if has_output_per_action else (1, actions.width)))
        self.actions = actions

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        if self.actions.kind == "Discrete":
            return pick(self.outputs(observations), actions)
        return self.outputs(observations, action_features(actions, self.actions)).squeeze(1)


class Critics(nn.Module):
    """Independent Q(s, a). The least of them errs low, which offsets maximising over their noise."""

    def __init__(self, architecture: Architecture, count: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(ActionValue(architecture) for _ in range(count))

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """[critic, row]"""
        return torch.stack([critic(observations, actions) for critic in self.members])

    def least(self, observations: Tensor, actions: Tensor) -> Tensor:
        return functools.reduce(torch.minimum, self(observations, actions))
