"""From the `env` section to one Gymnasium env, and what an agent needs to know about it."""

import functools
import logging
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

from drlrun.core.errors import require
from drlrun.envs import single
from drlrun.envs.actions import Actions
from drlrun.envs.horizon import FiniteHorizon
from drlrun.envs.ids import find_spec, package_of
from drlrun.envs.masks import MASK, Masked, MaskInInfo, offered_mask
from drlrun.envs.observations import Observations
from drlrun.envs.old_api import check_reset, explained
from drlrun.envs.rewards import OwnRewards, may_change_rewards
from drlrun.envs.settings import EnvConfig
from drlrun.envs.streams import OwnStreams
from drlrun.envs.wrappers import check_arguments, fresh, inner_limit, is_shipped, layers, lift_limits, read_entry, wrap

RUNNING_STATISTICS = (
    "{} changes observations by statistics that each copy gathers for itself, so evaluation, export and resume would "
    "all see other numbers than training. Take it off, and set env.normalize_observations=true, whose statistics are "
    "saved with the policy. To go on regardless, set env.probe=false."
)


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
        limit = config.max_episode_steps or spec.max_episode_steps or inner_limit(env)
        return cls(observations, actions, limit, solved, _stacked_frames(env, observations))


def describe(config: EnvConfig) -> Spaces:
    """The env's spaces, after a check that its first observation keeps to them."""
    in_use = config.single and single.on_loan()
    with explained(), closing(make_env(replace(config, action_mask=False))) as env:
        if in_use:  # a reset would break off its episode
            return Spaces.of(env, config)
        observation, info = check_reset(env.reset(seed=0))
        spaces = Spaces.of(env, replace(config, action_mask=_takes_mask(config, env, observation, info)))
    info = {"action_mask": np.ones(spaces.observations.mask_size)}
    checked_row(spaces, observation, info)
    for part in spaces.observations.of_kind("image"):
        pixels = np.asarray(part.of(observation))
        require(
            not part.pixel_max or (pixels == pixels.astype(np.uint8)).all(),
            f"{config.id} declares an image of bytes, but gave other values than whole numbers from 0 to 255. "
            "Give the bytes unscaled, or declare the space as float32.",
        )
    return spaces


def checked_row(spaces: Spaces, observation: Any, info: dict[str, Any]) -> np.ndarray:
    row, size = np.ravel(np.asarray(spaces.observations.row(observation, info))), spaces.observations.size
    require(row.size == size, f"The env gave an observation of {row.size} numbers, but its spaces declare {size}.")
    return row


def make_env(config: EnvConfig, streams: tuple[str, ...] = ()) -> gym.Env:
    """`streams` names the generators that this copy has to itself."""
    if config.single:
        settings = config.kwargs, config.wrappers, config.max_episode_steps, config.finite_horizon, config.own_returns
        env: gym.Env = single.Loan((find_spec(config.id), settings), lambda: _build(config))
    else:
        env = _build(config)
    env = Masked(env) if config.action_mask else env
    return OwnStreams(env, streams) if streams else env


def _build(config: EnvConfig) -> gym.Env:
    spec = find_spec(config.id)
    creator = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    require(creator, f"{config.id} is not a single env.")
    check_arguments(creator, f"env.kwargs for {config.id}", **spec.kwargs | config.kwargs)
    if mujoco := sys.modules.get("mujoco"):  # or it would also leave MUJOCO_LOG.TXT in the user's folder
        mujoco.set_mju_user_warning(_mujoco_warning)
    if not (config.wrappers or spec.additional_wrappers):  # only a wrapper could step before a reset
        spec = replace(spec, order_enforce=False)
    # The limit goes outside the wrappers, so that it counts the agent's steps even when they skip frames.
    env: Any = gym.make(spec, max_episode_steps=-1, disable_env_checker=True, **fresh(config.kwargs))
    if config.probe and package_of(type(env.unwrapped)) == "minatar":
        env = _Unstuck(env)
    if config.probe and config.max_episode_steps:
        lift_limits(env)
    limit = config.max_episode_steps or spec.max_episode_steps
    # A wrapper of the user's may mean to change the mask.
    if config.wrappers and all(is_shipped(read_entry(entry)[0]) for entry in config.wrappers):
        space = getattr(env, "observation_space", None)
        env = MaskInInfo(env) if isinstance(space, gym.spaces.Dict) and MASK in space.spaces else env
    for entry in config.wrappers:
        env = wrap(env, entry, limit)
    for layer in layers(env) if config.probe else ():
        adapts = isinstance(layer, gym.wrappers.NormalizeObservation) and layer.update_running_mean
        require(not adapts, RUNNING_STATISTICS.format(type(layer).__name__))
    if config.own_returns and may_change_rewards(env):
        env = OwnRewards(env)
    if config.finite_horizon:
        limit = limit or inner_limit(env)
        require(limit, f"{config.id} has no time limit: set env.max_episode_steps too.")
        return FiniteHorizon(env, limit or 0)
    return gym.wrappers.TimeLimit(env, limit) if limit else env


class _Unstuck(gym.Wrapper):
    """MinAtar's sticky action would outlive a reset, and so tie each episode to the one before."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.get_wrapper_attr("game").last_action = 0
        return self.env.reset(seed=seed, options=options)


def _takes_mask(config: EnvConfig, env: gym.Env, observation: Any, info: dict[str, Any]) -> bool:
    actions = Actions(env.action_space)
    if config.action_mask is False or actions.continuous:
        return bool(config.action_mask)
    if (mask := offered_mask(env, observation, info)) is None:
        ways = 'info["action_mask"], observation["action_mask"] or action_masks()'
        require(not config.action_mask, f"{config.id} gives no {ways} after a reset. Set env.action_mask=false.")
        return False
    if mask.size != actions.width:
        problem = f"{config.id} gives an action mask of {mask.size} flags, but its action space needs {actions.width}"
    elif config.action_mask or np.isin(mask, (0, 1)).all():
        return True
    else:  # such as a list of the legal actions
        problem = f"{config.id} gives an action mask that holds other values than true and false"
    require(not config.action_mask, f"{problem}.")
    logging.getLogger("drlrun").warning("%s, so it is not used. env.action_mask=false says so.", problem)
    return False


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
