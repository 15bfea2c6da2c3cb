"""Copies of a Gymnasium env, stepped one after another or each in its own process."""

import contextlib
import json
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from drlrun.core.errors import RunError
from drlrun.core.seeds import child_seed
from drlrun.core.text import printable
from drlrun.envs import single
from drlrun.envs.batch import Envs, Outcome
from drlrun.envs.leftovers import bring_back, leftovers
from drlrun.envs.make import Spaces, describe, make_env
from drlrun.envs.old_api import explain
from drlrun.envs.probe import habits_of
from drlrun.envs.remote import RemoteEnv
from drlrun.envs.rewards import OWN_REWARD, OwnRewards, as_number
from drlrun.envs.settings import EnvConfig
from drlrun.envs.wrappers import layers

LONGEST_RESTORABLE = 100_000  # steps of one episode; bounds the memory that an endless one takes


class GymEnvs(Envs):
    """Each episode has a seed of its own, so its seed and its actions so far are enough to restore it."""

    def __init__(self, config: EnvConfig, seed: int | None) -> None:
        """Without a seed, no episode begins before `restart`."""
        if config.action_mask is None:
            config = replace(config, action_mask=bool(describe(config).observations.mask_size))
        self.remote, self.habits = config.subprocesses, habits_of(config)
        self.copies: list[Any] = []
        with contextlib.ExitStack() as unless_made:
            unless_made.callback(self.close)
            self._make_copies(config, seed or 0)
            super().__init__(self._apply(0, Spaces.of, config), config.num_envs)
            self.wrapped_rewards = self._apply(0, _reports_own_rewards)
            self.observations = np.zeros((len(self), self.spaces.observations.size), self.spaces.observations.dtype)
            self.infos: list[dict[str, Any]] = [{}] * len(self)
            self.ended: list[int] = []
            rewards, own = np.zeros((2, len(self)))
            flags, more = (
                np.zeros((2, len(self)), bool),
                (self.infos, self.ended, own if self.wrapped_rewards else None),
            )
            self.outcome = Outcome(rewards, self.observations.copy(), flags[0], flags[1], *more)
            if seed is not None:
                self.restart(seed)
            unless_made.pop_all()

    def restart(self, seed: int) -> None:
        self.seed = seed
        self.episodes = [-1] * len(self)  # the number of each copy's episode, in the order of starting
        self.histories: list[list[Any]] = [[] for _ in self.copies]
        self.begin(range(len(self)))

    def step(self, actions: np.ndarray, running: Sequence[int] | None = None) -> Outcome:
        rewards, next_observations, all_terminated, all_truncated, _, _, own_rewards = self.outcome
        layout, copies, histories, infos = self.spaces.observations, self.copies, self.histories, self.infos
        if ended := self.ended:
            ended.clear()
            all_terminated.fill(False)
            all_truncated.fill(False)
        env_actions, plain_actions = self.spaces.actions.to_env(actions), actions.tolist()
        indices = range(self.count) if running is None else running
        for index in indices if self.remote else ():
            copies[index].start_step(env_actions[index])
        for index in indices:
            try:
                observation, reward, terminated, truncated, infos[index] = copies[index].step(env_actions[index])
            except (TypeError, ValueError) as error:
                explain(error)
                raise
            next_observations[index] = observation if layout.is_row else layout.row(observation, infos[index])
            rewards[index] = reward if isinstance(reward, float) else as_number(reward)
            if len(histories[index]) < LONGEST_RESTORABLE:
                histories[index].append(plain_actions[index])
            if terminated or truncated:
                all_terminated[index], all_truncated[index] = bool(terminated), not terminated
                infos[index] = {**infos[index]} if infos[index] else {}  # the env may use the same dict for its reset
                ended.append(index)
        if own_rewards is not None:
            for index in indices:
                own_rewards[index] = infos[index][OWN_REWARD]
        if len(indices) == self.count:
            self.observations[...] = next_observations
        else:
            self.observations[indices] = next_observations[indices]
        if ended:
            self.begin(ended)
        return self.outcome

    def begin(self, copies: Sequence[int]) -> None:
        for episode, index in enumerate(copies, start=max(self.episodes) + 1):
            self._begin(index, episode)

    def state(self) -> dict[str, np.ndarray]:
        actions = [action for history in self.histories for action in history]
        kept = [self._apply(index, leftovers) for index in range(len(self))]
        more = {"leftovers": np.frombuffer(json.dumps(kept).encode(), np.uint8)} if any(kept[0].values()) else {}
        return more | {
            "episodes": np.array(self.episodes),
            "lengths": np.array([len(history) for history in self.histories]),
            "actions": np.array(actions, self.spaces.actions.dtype).reshape(-1, *self.spaces.actions.shape),
            "observations": self.observations,
        }

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        """Play each episode again up to where it was, and check that it ends up there."""
        histories = np.split(state["actions"], np.cumsum(state["lengths"])[:-1])
        lost = []
        for index, (episode, actions) in enumerate(zip(state["episodes"].tolist(), histories, strict=True)):
            self._begin(index, episode)
            total = self._replay(index, actions)
            paid_alike = math.isclose(total, state["returns"][index] if "returns" in state else total)
            if not (paid_alike and (self.observations[index] == state["observations"][index]).all()):
                lost.append(index)
        kept = json.loads(state["leftovers"].tobytes()) if "leftovers" in state else []
        changed = {name for index, saved in enumerate(kept) for name in self._apply(index, bring_back, saved)}
        played = state["lengths"].any() or state["episodes"].max() >= len(self)
        if played and not lost and (changed or not self.habits.repeats):
            what = f" in {printable(', '.join(sorted(changed)))}" if changed else ""
            logging.getLogger("drlrun").warning(
                f"The env keeps state from one episode to the next{what}, which a resume cannot bring back. The run "
                "goes on, but if that state affects the task, it will not match an uninterrupted one."
            )
        self.begin(lost)
        return lost

    def close(self) -> None:
        with contextlib.ExitStack() as stack:  # each one, whatever the others raise
            stack.callback(single.release)
            for env in reversed(self.copies):
                stack.callback(env.close)

    def _make_copies(self, config: EnvConfig, seed: int) -> None:
        streams = self.habits.streams
        for index in range(config.num_envs):
            remote = self.remote and RemoteEnv(config, streams, child_seed(seed, "process", index))
            self.copies.append(remote or make_env(config, streams))
        for env in self.copies if self.remote else ():
            env.wait_until_made()

    def _apply(self, index: int, function: Callable[..., Any], *args: Any) -> Any:
        env = self.copies[index]
        return env.apply(function, *args) if self.remote else function(env, *args)

    def _begin(self, index: int, episode: int) -> None:
        seed = child_seed(self.seed, episode) % 2**32  # some envs seed a 32-bit generator
        row = self.observations[index]
        row[...] = self.spaces.observations.row(*self.copies[index].reset(seed=seed))
        self.episodes[index], self.histories[index] = episode, []
        if np.count_nonzero(np.isfinite(row)) < row.size:
            raise RunError(f"The env's reset for episode {episode + 1} gave an observation that is not finite.")

    def _replay(self, index: int, actions: np.ndarray) -> float:
        """Returns the sum of the env's own rewards, or NaN if the episode cannot be played that far."""
        if len(actions) == LONGEST_RESTORABLE:
            return math.nan
        self.histories[index], total = actions.tolist(), 0.0
        for action in self.spaces.actions.to_env(actions):
            observation, reward, terminated, truncated, info = self.copies[index].step(action)
            self.observations[index] = self.spaces.observations.row(observation, info)
            total += info[OWN_REWARD] if self.wrapped_rewards else as_number(reward)
            if terminated or truncated:
                return math.nan
        return total


def _reports_own_rewards(env: gym.Env) -> bool:
    return any(isinstance(layer, OwnRewards) for layer in layers(env))
