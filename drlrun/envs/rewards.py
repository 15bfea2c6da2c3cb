"""The env's own reward, from under any wrappers that may change it."""

from typing import Any

import gymnasium as gym
import numpy as np

from drlrun.core.errors import UsageError
from drlrun.envs.wrappers import is_shipped, layers

OWN_REWARD = "drlrun.own_reward"  # its key in `info`


class OwnRewards(gym.Wrapper):
    """Reports what the env itself paid during each step, which may be several of its own."""

    def __init__(self, env: gym.Wrapper) -> None:
        super().__init__(env)
        self.meter = _Meter(env.unwrapped)

    def step(self, action: Any) -> Any:
        self.meter.total = 0.0
        observation, reward, terminated, truncated, info = self.env.step(action)
        own = as_number(reward) if self.meter.total is None else self.meter.total
        return observation, reward, terminated, truncated, {**(info or {}), OWN_REWARD: own}


class _Meter:
    """Takes the place of the env's `step`. A wrapper in between would hide the env's attributes from those above."""

    def __init__(self, env: gym.Env) -> None:
        self.step = env.step
        self.total: float | None = 0.0
        vars(env)["step"] = self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        before = self.total  # a step may call itself, as for an opponent's move
        result = self.step(*args, **kwargs)
        try:
            self.total = before + as_number(result[1])  # type: ignore[operator]
        except (UsageError, TypeError):  # a wrapper makes one number of it, and that is all the reward there is
            self.total = None
        return result


def may_change_rewards(env: gym.Env) -> bool:
    *wrappers, _ = layers(env)
    changing = gym.RewardWrapper, gym.wrappers.NormalizeReward
    return any(isinstance(wrapper, changing) or not is_shipped(type(wrapper).step) for wrapper in wrappers)


def as_number(reward: Any) -> float:
    try:
        return float(reward if isinstance(reward, float | int) else np.asarray(reward).item())
    except (TypeError, ValueError):
        raise UsageError(
            f"The env's step() gave the reward {reward!r}, which is not one number. "
            "Return one, such as float(np.sum(reward)), or add a wrapper that does."
        ) from None
