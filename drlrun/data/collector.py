"""The one collector: runs a function that acts, and gives back real transitions."""

import logging
import math
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from drlrun.data.tally import Episode, Tally
from drlrun.data.transitions import Transitions
from drlrun.envs.batch import Envs, Steps

EPISODE_CAP = 10_000  # where whole episodes are wanted from an env that has no time limit


class Actor(Protocol):
    """Chooses an action for each row of observations: a tape, or an expert."""

    @property
    def numpy(self) -> Callable[[np.ndarray], np.ndarray]: ...


class Collector:
    tape_opaque = True

    def __init__(self, envs: Envs, gamma: float) -> None:
        self.envs = envs
        self.tally = Tally(len(envs), gamma)
        self.capped = False

    def steps(self, act: Actor, length: int) -> Transitions:
        """`length` steps of every env, as [time, env]. Episodes carry on from one call to the next."""
        envs, choose, everyone = self.envs, act.numpy, range(len(self.envs))
        first_step, out = envs.steps, envs.empty(length)
        for t in range(length):
            envs.step(choose(envs.observations), out, t, everyone)
        self.tally.add(out, np.arange(len(envs)), first_step)
        return Transitions.from_arrays(out)

    def episodes(self, act: Actor, count: int = 0, min_steps: int = 0) -> Transitions:
        """Whole episodes, one after another: at least `count` of them, and at least `min_steps` steps."""
        numbers, fields = [], []
        for episodes, indices, out in self.play(act, count, min_steps):
            numbers += episodes
            fields.append([field[0, indices] for field in out])
        order = np.argsort(numbers, kind="stable")
        return Transitions.from_arrays(np.concatenate(field)[order] for field in zip(*fields, strict=True))

    def play(self, act: Actor, count: int, min_steps: int = 0) -> Iterator[tuple[list[int], np.ndarray, Steps]]:
        """Step by step through whole episodes: their numbers, the envs that run them, and the step.

        Every episode that starts is played to its end. Keeping those that finish first would favour short ones.
        """
        envs, choose = self.envs, act.numpy
        cap = math.inf if envs.spaces.time_limit else EPISODE_CAP
        running = list(range(min(len(envs), max(count, min_steps))))
        started, last_step = len(running), envs.steps + min_steps
        while running:
            episodes, indices = [envs.episodes[index] for index in running], np.array(running)
            first_step, out = envs.steps, envs.empty(1)
            envs.step(choose(envs.observations), out, 0, running, cap)
            self.tally.add(out, indices, first_step)
            yield episodes, indices, out
            for index in [index for index in running if not envs.histories[index]]:
                self._notice_cap(cap)
                if started < count or envs.steps < last_step:
                    started += 1
                else:
                    running.remove(index)

    def take_episodes(self) -> list[Episode]:
        """The episodes that have finished since the last call."""
        finished, self.tally.finished = self.tally.finished, []
        return finished

    def state(self) -> dict[str, np.ndarray]:
        return self.envs.state() | {"sums": self.tally.sums, "moments": self.tally.moments}

    def restore(self, state: dict[str, np.ndarray]) -> list[str]:
        self.tally.sums[:], self.tally.moments[:] = state["sums"], state["moments"]
        lost = self.envs.restore(state)
        self.tally.sums[lost] = 0
        notice = (
            f"{len(lost)} of {len(self.envs)} envs did not come back to their saved state, so they start fresh "
            "episodes. The run goes on, but will not match an uninterrupted one bit for bit."
        )
        return [notice] if lost else []

    def _notice_cap(self, cap: float) -> None:
        if not self.capped and any(episode.length >= cap for episode in self.tally.finished[-len(self.envs) :]):
            self.capped = True
            logging.getLogger("drlrun").warning(
                f"This env has no time limit, so an episode was stopped at the cap of {EPISODE_CAP:,} steps. "
                "Set env.max_episode_steps to choose another."
            )
