"""The transition table of an env that publishes one, as Gymnasium's FrozenLake, CliffWalking and Taxi do."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from drlrun.envs.make import Spaces, make_env
from drlrun.envs.settings import EnvConfig
from drlrun.maths.exact import MDP

MOST_STATES = 2500  # exact evaluation solves a dense system of this size
TRIAL_STEPS = 200


@dataclass(frozen=True)
class Table(MDP):
    observations: Tensor  # each state's row, as a policy takes it


def transition_table(config: EnvConfig, spaces: Spaces) -> Table | None:
    """From the env's `P` and `initial_state_distrib`. None if it has none, or if they do not tell what it does."""
    [part, *others] = spaces.observations.parts
    if others or part.shape or not part.counts or part.counts[0] > MOST_STATES:
        return None
    if spaces.actions.kind != "Discrete" or config.wrappers or config.single:
        return None
    with closing(make_env(config)) as env, closing(make_env(config)) as twin:
        inner: Any = env.unwrapped
        needs = ["P", "initial_state_distrib", *(["action_mask"] if spaces.observations.mask_size else [])]
        if not all(hasattr(inner, name) for name in needs) or getattr(inner, "fickle_passenger", False):
            return None
        # A randomly drawn map differs between copies, and a subclass may step differently from its parent's table.
        if twin.get_wrapper_attr("P") != inner.P or not _keeps_to(inner.P, env):
            return None
        return _read(inner, spaces)


def _keeps_to(outcomes: Any, env: gym.Env) -> bool:
    env.action_space.seed(0)
    state, _ = env.reset(seed=0)
    for _ in range(TRIAL_STEPS):
        action = env.action_space.sample()
        next_state, reward, terminated, truncated, _ = env.step(action)
        if (next_state, reward, terminated) not in [tuple(outcome[1:]) for outcome in outcomes[state][action]]:
            return False
        state = env.reset()[0] if terminated or truncated else next_state
    return True


def _read(env: Any, spaces: Spaces) -> Table:
    states, actions = (range(s.start, s.start + s.n) for s in (env.observation_space, env.action_space))
    outcomes = [list(env.P[state][action]) for state in states for action in actions]
    most, impossible = max(map(len, outcomes)), (0, states[0], 0, True)
    padded = np.array([listed + [impossible] * (most - len(listed)) for listed in outcomes], np.float64)
    probabilities, next_states, rewards, terminated = torch.as_tensor(padded).view(len(states), -1, most, 4).unbind(-1)
    masks = [env.action_mask(state) if spaces.observations.mask_size else np.ones(len(actions)) for state in states]
    rows = [spaces.observations.row(state, {"action_mask": mask}) for state, mask in zip(states, masks, strict=True)]
    return Table(
        probabilities=probabilities,
        next_states=next_states.long() - states[0],
        rewards=rewards,
        terminated=terminated.bool(),
        start=torch.as_tensor(np.array(env.initial_state_distrib, np.float64)),
        allowed=torch.as_tensor(np.array(masks, bool)),
        observations=torch.as_tensor(np.array(rows, spaces.observations.dtype)).view(len(states), -1),
    )
