"""Which actions are legal, in whichever of the usual ways an env says it."""

import inspect
import itertools
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from drlrun.core.errors import RunError
from drlrun.envs.actions import Actions

MASK, METHOD = "action_mask", "action_masks"


class Masked(gym.Wrapper):
    """Always gives `info["action_mask"]`, flat, and with something legal in it."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.method = _method(env)
        ends = list(itertools.accumulate(Actions(env.action_space).counts, initial=0))
        self.size, self.choices = ends[-1], [slice(*pair) for pair in itertools.pairwise(ends)]
        self.plain_shape = (self.size,) if len(self.choices) == 1 else None  # of a mask that needs no work

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed)
        mask = _flags(_offered(observation, info, self.method))
        return observation, self._with(mask, info)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        given = info.get(MASK) if info else None
        if type(given) is np.ndarray and given.shape == self.plain_shape and np.count_nonzero(given):
            return result
        mask = _flags(_offered(observation, info, None if terminated else self.method))  # it may fail past the end
        if truncated and mask is not None and not mask.any():  # with no move left, there is no future value
            terminated = True
        return observation, reward, terminated, truncated, self._with(mask, info)

    def _with(self, mask: np.ndarray | None, info: Any) -> dict[str, Any]:
        """A mask that is missing or empty rules nothing out."""
        mask = np.ones(self.size, bool) if mask is None or not mask.size else mask
        if mask.size != self.size:
            raise RunError(f"The env gave an action mask of {mask.size} flags, but its action space needs {self.size}.")
        for choice in self.choices:
            if not np.count_nonzero(mask[choice]):
                mask[choice] = True
        return {**(info or {}), MASK: mask}


class MaskInInfo(gym.Wrapper):
    """Keeps an observation's mask from wrappers that would flatten, stack, delay or drop it."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {MASK: observation[MASK], **(info or {})}

    def step(self, action: Any) -> Any:
        observation, *outcome, info = self.env.step(action)
        return observation, *outcome, {MASK: observation[MASK], **(info or {})}


def offered_mask(env: gym.Env, observation: Any, info: Any) -> np.ndarray | None:
    return _offered(observation, info, _method(env))


def _offered(observation: Any, info: Any, method: Any) -> np.ndarray | None:
    mask = info.get(MASK) if info else None
    if isinstance(observation, tuple):  # as a finite horizon makes it
        observation = observation[0]
    if mask is None and isinstance(observation, Mapping):
        mask = observation.get(MASK)
    if mask is None and method:
        mask = method()
    if isinstance(mask, tuple | list) and mask and np.ndim(mask[0]):  # one for each part of the action
        mask = np.concatenate(mask)
    return None if mask is None else np.asarray(mask).ravel()


def _flags(mask: np.ndarray | None) -> np.ndarray | None:
    return None if mask is None else mask > 0


def _method(env: gym.Env) -> Any:
    method = env.get_wrapper_attr(METHOD) if env.has_wrapper_attr(METHOD) else None
    try:
        inspect.signature(method).bind()  # type: ignore[arg-type]
    except TypeError:  # it is no method, or one that needs arguments
        return None
    except ValueError:  # compiled code has no signature
        pass
    return method
