"""Putting a learned reward in place of the env's."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from drlrun.data.tally import Tally
from drlrun.data.transitions import Transitions
from drlrun.tape import tape

ROWS_AT_ONCE = 4096
RewardFunction = Callable[[Tensor, Tensor, Tensor], Tensor]  # of observations, actions and next observations


def relabelled(steps: Transitions, reward: RewardFunction) -> Transitions:
    """Flat transitions, with what `reward` gives for them."""
    columns = (column.split(ROWS_AT_ONCE) for column in (steps.observations, steps.actions, steps.next_observations))
    with torch.no_grad():
        return steps._replace(rewards=torch.cat([reward(*rows) for rows in zip(*columns, strict=True)]))


class Relabeller(nn.Module):
    """Relabels what an agent collects, and follows the spread of the new return for `env.normalize_rewards`."""

    def __init__(self, reward: RewardFunction, num_envs: int, gamma: float) -> None:
        super().__init__()
        self.reward, self.num_envs = reward, num_envs
        self.tally = Tally(num_envs, gamma)
        self.register_buffer("sums", self.tally.sums)
        self.register_buffer("moments", self.tally.moments)

    def forward(self, batch: Transitions) -> Transitions:
        """Takes a [time, env] rollout, or whole episodes one after another."""
        return self._rollout(batch) if batch.rewards.ndim == 2 else relabelled(batch, self.reward)

    def reward_scale(self, batch: Transitions) -> float:
        """With this relabelled batch counted in. Whole episodes count as if every env had played them."""
        fields = batch.rewards, batch.terminated, batch.truncated
        self.tally.add(*(field.view(len(field), -1).expand(-1, self.num_envs) for field in fields))
        self.tally.take_episodes()  # nothing logs them
        return self.tally.reward_scale()

    @tape
    def _rollout(self, rollout: Transitions) -> Transitions:
        steps = relabelled(Transitions(*(field.flatten(0, 1) for field in rollout)), self.reward)
        return rollout._replace(rewards=steps.rewards.view_as(rollout.rewards))
