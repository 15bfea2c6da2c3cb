"""Putting a learned reward in place of the env's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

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


class Relabeller:
    """Takes a [time, env] rollout, or whole episodes one after another."""

    def __init__(self, reward: RewardFunction, num_envs: int, gamma: float) -> None:
        self.reward, self.num_envs = reward, num_envs
        self.tally = Tally(num_envs, gamma)  # of the new rewards, for `env.normalize_rewards`

    def __call__(self, batch: Transitions) -> Any:
        return self._rollout(batch) if batch.rewards.ndim == 2 else relabelled(batch, self.reward)

    def count(self, batch: Transitions) -> None:
        """Whole episodes count as if every env had played them."""
        fields = batch.rewards, batch.terminated, batch.truncated
        self.tally.add(*(field.view(len(field), -1).expand(-1, self.num_envs) for field in fields))
        self.tally.take_records()  # nothing logs them

    @tape
    def _rollout(self, rollout: Transitions) -> Transitions:
        steps = relabelled(rollout.map(lambda field: field.flatten(0, 1)), self.reward)
        return rollout._replace(rewards=steps.rewards.view_as(rollout.rewards))
