"""Copies of a Gymnasium env, stepped one after another or each in its own process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from drlrun.core.errors import RunError
from drlrun.core.seeds import child_seed
from drlrun.envs.batch import Envs, Outcome
from drlrun.envs.make import Spaces, make_env
from drlrun.envs.remote import RemoteEnv
from drlrun.envs.settings import EnvConfig

LONGEST_RESTORABLE = 100_000  # steps of one episode; bounds the memory that an endless one takes


class GymEnvs(Envs):
    """Each episode has a seed of its own, so its seed and its actions so far are enough to restore it."""

    def __init__(self, config: EnvConfig, seed: int) -> None:
        self.remote = config.subprocesses
        self.copies: list[Any] = [(RemoteEnv if self.remote else make_env)(config) for _ in range(config.num_envs)]
        super().__init__(Spaces.of(self.copies[0], config), config.num_envs)
        self.observations = np.zeros((len(self), self.spaces.observations.size), self.spaces.observations.dtype)
        self.infos: list[dict[str, Any]] = [{}] * len(self)
        flags = np.zeros((2, len(self)), bool)
        self.outcome = Outcome(np.zeros(len(self)), self.observations.copy(), flags[0], flags[1], self.infos)
        self.restart(seed)

    def restart(self, seed: int) -> None:
        self.seed = seed
        self.episodes = [-1] * len(self)  # the number of each copy's episode, in the order of starting
        self.histories: list[list[Any]] = [[] for _ in self.copies]
        self.begin(range(len(self)))

    def step(self, actions: np.ndarray, running: Sequence[int] | None = None) -> Outcome:
        rewards, next_observations, all_terminated, all_truncated, _ = self.outcome
        all_terminated.fill(False)
        all_truncated.fill(False)
        env_actions, plain_actions = self.spaces.actions.to_env(actions), actions.tolist()
        layout, copies, histories, infos = self.spaces.observations, self.copies, self.histories, self.infos
        indices, ended = range(self.count) if running is None else running, []
        for index in indices if self.remote else ():
            copies[index].start_step(env_actions[index])
        for index in indices:
            observation, reward, terminated, truncated, infos[index] = copies[index].step(env_actions[index])
            next_observations[index] = observation if layout.is_row else layout.row(observation, infos[index])
            rewards[index] = reward if isinstance(reward, float) else np.asarray(reward).item()
            if len(histories[index]) < LONGEST_RESTORABLE:
                histories[index].append(plain_actions[index])
            if terminated or truncated:
                all_terminated[index], all_truncated[index] = bool(terminated), not terminated
                ended.append(index)
        if len(indices) == self.count:
            self.observations[...] = next_observations
        else:
            self.observations[indices] = next_observations[indices]
        if ended:
            self.begin(ended)
        return self.outcome

    def begin(self, copies: Sequence[int]) -> None:
        for index in copies:
            self._begin(index, max(self.episodes) + 1)

    def state(self) -> dict[str, np.ndarray]:
        actions = [action for history in self.histories for action in history]
        return {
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
            if not (self._replay(index, actions) and (self.observations[index] == state["observations"][index]).all()):
                lost.append(index)
        self.begin(lost)
        return lost

    def close(self) -> None:
        for env in self.copies:
            env.close()

    def _begin(self, index: int, episode: int) -> None:
        seed = child_seed(self.seed, episode) % 2**32  # some envs seed a 32-bit generator
        self.observations[index] = self.spaces.observations.row(*self.copies[index].reset(seed=seed))
        self.episodes[index], self.histories[index] = episode, []
        if not np.isfinite(self.observations[index]).all():
            raise RunError(f"The env's reset for episode {episode + 1} gave an observation that is not finite.")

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
