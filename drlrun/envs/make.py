"""From the `env` section to one Gymnasium env, and what an agent needs to know about it."""

import functools
import inspect
import logging
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from drlrun.core.errors import UsageError, require, suggestion
from drlrun.envs.actions import Actions
from drlrun.envs.horizon import FiniteHorizon
from drlrun.envs.ids import find_spec, load_module
from drlrun.envs.observations import Observations
from drlrun.envs.settings import EnvConfig


@dataclass(frozen=True)
class Spaces:
    observations: Observations
    actions: Actions
    time_limit: int | None
    solved_return: float | None
    stacked_frames: int = 1  # how many successive images make up an observation

    @classmethod
    def of(cls, env: gym.Env, config: EnvConfig) -> "Spaces":
        actions = Actions(env.action_space)
        require(not (config.action_mask and actions.continuous), "env.action_mask needs discrete actions.")
        observations = Observations(env.observation_space, actions.width if config.action_mask else 0)
        spec = find_spec(config.id)
        solved = spec.reward_threshold if config.solved_return is None else config.solved_return
        limit = config.max_episode_steps or spec.max_episode_steps
        return cls(observations, actions, limit, solved, _stacked_frames(env, observations))


def describe(config: EnvConfig) -> Spaces:
    """The env's spaces, after a check that its first observation keeps to them."""
    with closing(make_env(config)) as env:
        spaces = Spaces.of(env, config)
        observation, info = env.reset(seed=0)
    require(
        not config.action_mask or "action_mask" in info,
        f'{config.id} gives no info["action_mask"]. Set env.action_mask=false.',
    )
    size = np.size(spaces.observations.row(observation, info))
    require(
        size == spaces.observations.size,
        f"{config.id} gave an observation of {size} numbers, but its spaces declare {spaces.observations.size}.",
    )
    for part in spaces.observations.of_kind("image"):
        pixels = np.asarray(part.of(observation))
        require(
            not part.pixel_max or (pixels == pixels.astype(np.uint8)).all(),
            f"{config.id} declares an image of bytes, but gave other values than whole numbers from 0 to 255. "
            "Give the bytes unscaled, or declare the space as float32.",
        )
    return spaces


def make_env(config: EnvConfig) -> gym.Env:
    spec = find_spec(config.id)
    creator = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    require(creator, f"{config.id} is not a single env.")
    _check_arguments(creator, f"env.kwargs for {config.id}", **spec.kwargs | config.kwargs)
    if mujoco := sys.modules.get("mujoco"):  # or it would also leave MUJOCO_LOG.TXT in the user's folder
        mujoco.set_mju_user_warning(_mujoco_warning)
    if not (config.wrappers or spec.additional_wrappers):  # only a wrapper could step before a reset
        spec = replace(spec, order_enforce=False)
    # The limit goes outside the wrappers, so that it counts the agent's steps even when they skip frames.
    env = gym.make(spec, max_episode_steps=-1, disable_env_checker=True, **config.kwargs)
    for entry in config.wrappers:
        env = _wrap(env, entry)
    limit = config.max_episode_steps or spec.max_episode_steps
    if limit is None:
        require(not config.finite_horizon, f"{config.id} has no time limit: set env.max_episode_steps too.")
        return env
    return FiniteHorizon(env, limit) if config.finite_horizon else gym.wrappers.TimeLimit(env, limit)


@functools.cache
def _mujoco_warning(text: str) -> None:
    """Each once, less those about the age of Gymnasium's own model files."""
    if "deprecated" not in text:
        logging.getLogger("drlrun").warning("MuJoCo: %s", text)


def _stacked_frames(env: gym.Env, observations: Observations) -> int:
    """The size of a FrameStackObservation, if its stack is all that is observed."""
    frames = env.get_wrapper_attr("stack_size") if env.has_wrapper_attr("stack_size") else 1
    first = observations.parts[0]
    return frames if first.shape[:1] == (frames,) and first.size == observations.size else 1


def _wrap(env: gym.Env, entry: Any) -> gym.Env:
    """`entry` is `Name` or `{Name: kwargs}`, for a class of gymnasium.wrappers or `module:Class`."""
    form = f"An entry of env.wrappers is a name or {{name: {{key: value}}}}, not {entry!r}."
    require(isinstance(entry, str) or (isinstance(entry, dict) and len(entry) == 1), form)
    [(name, kwargs)] = [(entry, {})] if isinstance(entry, str) else entry.items()
    require(isinstance(name, str) and isinstance(kwargs or {}, dict), form)
    module, _, attribute = name.rpartition(":")
    wrappers = {
        key: value
        for key, value in vars(load_module(module or "gymnasium.wrappers")).items()
        if isinstance(value, type) and issubclass(value, gym.Wrapper)
    }
    require(attribute in wrappers, f"{name!r} is not a Gymnasium wrapper. {suggestion(attribute, wrappers)}")
    _check_arguments(wrappers[attribute].__init__, f"env.wrappers entry {name}", None, env, **kwargs or {})
    return wrappers[attribute](env, **kwargs or {})


def _check_arguments(function: Any, what: str, /, *args: Any, **kwargs: Any) -> None:
    """Tells a misspelt key from a TypeError inside the user's code, which keeps its traceback."""
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        keys = ", ".join(list(signature.parameters)[len(args) :]) or "none"
        raise UsageError(f"Bad {what}: {error}. The keys it takes: {keys}.") from None
