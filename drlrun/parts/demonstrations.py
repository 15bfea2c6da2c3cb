"""An expert's examples, and the keys that say where they come from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.core.errors import require
from drlrun.envs.make import Spaces
from drlrun.maths.losses import negative_log_likelihood
from drlrun.nets.policies import Policy

ROWS_AT_ONCE = 4096  # when a loss is only measured
NO_REWARD = dict.fromkeys(["env.normalize_rewards", "reward_from"], "it learns from demonstrations, not from rewards")


class Examples(NamedTuple):
    """Observations, each with the expert's action."""

    observations: Tensor
    actions: Tensor

    def take(self, rows: Tensor) -> "Examples":
        return Examples(self.observations[rows], self.actions[rows])

    @torch.no_grad()
    def loss(self, policy: Policy) -> Tensor:
        """The policy's negative log-likelihood of them all."""
        pieces = zip(*(field.split(ROWS_AT_ONCE) for field in self), strict=True)
        sums = [negative_log_likelihood(policy(rows), actions) * len(rows) for rows, actions in pieces]
        return torch.stack(sums).sum() / len(self.actions)


class Aggregate(nn.Module):
    """Every example so far. It grows, so tapes get minibatches from it and never read it themselves."""

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        observations = np.zeros((0, spaces.observations.size), spaces.observations.dtype)
        actions = np.zeros((0, *spaces.actions.shape), spaces.actions.dtype)
        self.examples = Examples(torch.as_tensor(observations), torch.as_tensor(actions))

    def add(self, new: Examples) -> Examples:
        self.examples = Examples(*map(torch.cat, zip(self.examples, new, strict=True)))
        return self.examples

    def get_extra_state(self) -> dict[str, Tensor]:
        return self.examples._asdict()

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        self.examples = Examples(**{name: torch.as_tensor(field).clone() for name, field in state.items()})


def require_source(name: str, dataset: str | None, expert: str | None) -> None:
    require(dataset or expert, f"{name} needs demonstrations: set algo.dataset or algo.expert.")


def unused_source(dataset: str | None) -> dict[str, str]:
    keys = ("algo.expert", "algo.expert_episodes") if dataset else ()
    return dict.fromkeys(keys, "algo.dataset gives the demonstrations")
