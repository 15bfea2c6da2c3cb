"""Learned rewards, and putting them in place of an env's."""

from dataclasses import replace

from torch import Tensor, nn

from drlrun.envs.tabular import Table
from drlrun.nets.critics import ActionValue
from drlrun.nets.network import Architecture, Value


class Reward(nn.Module):
    """r(s, a), or with `state_only` r(s′) of the state reached. It starts at 0."""

    def __init__(self, architecture: Architecture, state_only: bool) -> None:
        super().__init__()
        self.state_only = state_only
        self.network = Value(architecture) if state_only else ActionValue(architecture)
        for weights in self.network.head.parameters():
            nn.init.zeros_(weights)

    def forward(self, observations: Tensor, actions: Tensor, next_observations: Tensor) -> Tensor:
        return self.network(next_observations) if self.state_only else self.network(observations, actions)

    def in_table(self, table: Table) -> Table:
        """The same dynamics with this reward, differentiable in it."""
        states, actions, _ = table.next_states.shape
        if self.state_only:
            rewards = self.network(table.observations)[table.next_states]
        else:
            rewards = self.network.outputs(table.observations).view(states, actions, 1).expand_as(table.next_states)
        return replace(table, rewards=rewards.double())
