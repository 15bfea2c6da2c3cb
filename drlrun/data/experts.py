"""Experts, which label observations with actions, and their demonstrations."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

import drlrun.envs.controllers  # noqa: F401  (registers the built-in experts)
from drlrun.core.errors import RunError, UsageError
from drlrun.data.collector import Actor, Collector
from drlrun.data.fitting import fit_actions, require_allowed
from drlrun.data.transitions import Transitions
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.make import Spaces
from drlrun.envs.raw import raw_observation, split_rows
from drlrun.envs.settings import EnvConfig
from drlrun.envs.tabular import Table
from drlrun.maths.exact import action_values, greedy_actions, optimal_values
from drlrun.tape import tape

OPTIMAL_GAMMA = 0.99  # below 1, so that the optimal expert never dawdles
DEMONSTRATORS = 10  # copies of the env


class Expert:
    """Maps rows of observations to actions in the agent's units. It may run any Python, so call it outside tapes."""

    policy: Any = None  # if the expert is a run: for its probabilities, or to sample

    def numpy(self, observations: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def __call__(self, observations: Tensor) -> Tensor:
        return torch.from_numpy(self.numpy(observations.numpy(force=True))).to(observations.device)


class PolicyExpert(Expert):
    """A run's greedy policy."""

    def __init__(self, policy: Any, spaces: Spaces) -> None:
        self.policy, self.actions = policy.requires_grad_(False), spaces.actions
        self.greedy = tape(policy.greedy)

    def numpy(self, observations: np.ndarray) -> np.ndarray:
        """A Gaussian's mean may lie far outside the bounds, and the label is what the env would get."""
        return self.actions.from_env(self.actions.to_env(self.greedy.numpy(observations)))


class FunctionExpert(Expert):
    """A function from one observation, as the env gives it, to the env's action."""

    def __init__(self, function: Callable[[Any], Any], spaces: Spaces) -> None:
        self.function, self.layout, self.actions = function, spaces.observations, spaces.actions

    def numpy(self, observations: np.ndarray) -> np.ndarray:
        leaves, _ = split_rows(self.layout, observations)
        answers = [self.function(raw_observation(self.layout, leaves, row)) for row in range(len(observations))]
        try:
            actions = fit_actions("its answers", np.array(answers), self.actions)
            if self.layout.mask_size:
                require_allowed("its answers", actions, observations, self.actions)
        except (UsageError, ValueError) as error:
            raise RunError(f"algo.expert gave an action that the env does not take. {error}") from None
        return actions


class OptimalExpert(Expert):
    """The best policy of a transition table."""

    def __init__(self, table: Table) -> None:
        q = action_values(table, optimal_values(table, OPTIMAL_GAMMA), OPTIMAL_GAMMA)
        self.actions = greedy_actions(table, q, torch.zeros(len(q), dtype=torch.long)).numpy(force=True)
        self.first_state = int(table.observations[0, 0])

    def numpy(self, observations: np.ndarray) -> np.ndarray:
        return self.actions[observations[:, 0].astype(int) - self.first_state]


def demonstrate(act: Actor, env: EnvConfig, episodes: int, seed: int) -> Transitions:
    """Whole episodes, one after another, on envs of their own."""
    with closing(GymEnvs(replace(env, num_envs=min(episodes, DEMONSTRATORS)), seed)) as envs:
        return Collector(envs).episodes(act, episodes)
