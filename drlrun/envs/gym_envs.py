"""Copies of a Gymnasium env, stepped one after another or each in its own process."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from drlrun.core.errors import RunError
from drlrun.core.seeds import child_seed
from drlrun.envs.batch import Envs, Steps
from drlrun.envs.make import Spaces, make_env
from drlrun.envs.remote import RemoteEnv
from drlrun.envs.settings import EnvConfig

LONGEST_RESTORABLE = 100_000  # steps of one episode; bounds the memory that an endless one takes


class GymEnvs(Envs):
    """Each episode has a seed of its own, so its seed and its actions so far are enough to restore it."""

    def __init__(self, config: EnvConfig, seed: int) -> None:
        self.remote = config.subprocesses
        self.copies: list[Any] = [(RemoteEnv if self.remote else make_env)(config) for _ in range(config.num_envs)]
        super().__init__(config, Spaces.of(self.copies[0], config))
        self.observations = np.zeros((len(self), self.spaces.observations.size), self.spaces.observations.dtype)
        self.restart(seed)

    def restart(self, seed: int) -> None:
        self.seed = seed
        self.steps = 0
        self.episodes = [-1] * len(self)  # the number of each copy's episode, in the order of starting
        self.histories: list[list[Any]] = [[] for _ in self.copies]
        for index in range(len(self)):
            self._begin(index, index)

    def step(
        self, actions: np.ndarray, out: Steps, t: int, indices: Sequence[int], cap: int | None = None
    ) -> list[int]:
        out.observations[t], out.actions[t] = self.observations, actions
        rewards, next_observations = out.rewards[t], out.next_observations[t]
        env_actions, plain_actions = self.spaces.actions.to_env(actions), actions.tolist()
        layout, copies, histories, logged = self.spaces.observations, self.copies, self.histories, self.info.keys
        ended = []
        for index in indices if self.remote else ():
            copies[index].start_step(env_actions[index])
        for index in indices:
            observation, reward, terminated, truncated, info = copies[index].step(env_actions[index])
            next_observations[index] = observation if layout.is_row else layout.row(observation, info)
            rewards[index] = reward if isinstance(reward, float) else np.asarray(reward).item()
            if logged:
                self.info.add(info, terminated or truncated)
            history = histories[index]
            if len(history) < LONGEST_RESTORABLE:
                history.append(plain_actions[index])
            if terminated or truncated or len(history) == cap:
                out.terminated[t, index], out.truncated[t, index] = bool(terminated), not terminated
                ended.append(index)
        finite = np.count_nonzero(np.isfinite(next_observations))  # `all` takes three times as long on a few numbers
        if finite < next_observations.size or not math.isfinite(sum(rewards.tolist())):
            self._refuse(actions, rewards, next_observations, indices)
        self.steps += len(indices)
        if len(indices) == self.count:
            self.observations[...] = next_observations
        else:
            moved = list(indices)
            self.observations[moved] = next_observations[moved]
        for index in ended:
            self._begin(index, max(self.episodes) + 1)
        return ended

    def state(self) -> dict[str, np.ndarray]:
        actions = [action for history in self.histories for action in history]
        return {
            "steps": np.array(self.steps),
            "episodes": np.array(self.episodes),
            "lengths": np.array([len(history) for history in self.histories]),
            "actions": np.array(actions, self.spaces.actions.dtype).reshape(-1, *self.spaces.actions.shape),
            "observations": self.observations,
        }

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        """Play each episode again up to where it was, and check that it ends up there."""
        self.steps = int(state["steps"])
        histories = np.split(state["actions"], np.cumsum(state["lengths"])[:-1])
        lost = []
        for index, (episode, actions) in enumerate(zip(state["episodes"].tolist(), histories, strict=True)):
            self._begin(index, episode)
            if not (self._replay(index, actions) and (self.observations[index] == state["observations"][index]).all()):
                lost.append(index)
        for index in lost:
            self._begin(index, max(self.episodes) + 1)
        return lost

    def close(self) -> None:
        for env in self.copies:
            env.close()

    def _begin(self, index: int, episode: int) -> None:
        seed = child_seed(self.seed, episode) % 2**32  # some envs seed a 32-bit generator
        self.observations[index] = self.spaces.observations.row(*self.copies[index].reset(seed=seed))
        self.episodes[index], self.histories[index] = episode, []
        if not np.isfinite(self.observations[index]).all():
            raise RunError(f"The env's reset after step {self.steps} gave an observation that is not finite.")

    def _replay(self, index: int, actions: np.ndarray) -> bool:
        if len(actions) == LONGEST_RESTORABLE:
            return False
        self.histories[index] = actions.tolist()
        for action in self.spaces.actions.to_env(actions):
            observation, _, terminated, truncated, info = self.copies[index].step(action)
            self.observations[index] = self.spaces.observations.row(observation, info)
            if terminated or truncated:
                return False
        return True

    def _refuse(self, actions: np.ndarray, rewards: np.ndarray, rows: np.ndarray, indices: Sequence[int]) -> None:
        suspects = {"the policy's action": actions, "the env's reward": rewards, "the env's observation": rows}
        for step, index in enumerate(indices, start=self.steps + 1):
            for name, values in suspects.items():
                if not np.isfinite(values[index]).all():
                    raise RunError(f"At step {step}, {name} is not finite: {values[index]}")
