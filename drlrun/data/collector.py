"""The one collector: runs a function that acts, and gives back real transitions."""

import logging
from collections.abc import Iterator

import numpy as np
import torch

from drlrun.data.tally import Episode, Tally
from drlrun.data.transitions import Transitions
from drlrun.envs.batch import Actor, Envs, Steps

EPISODE_CAP = 10_000  # where whole episodes are wanted from an env that has no time limit
STRETCH = 64  # steps of whole episodes that are handled together
STRETCH_BYTES = 2**23


class Collector:
    tape_opaque = True

    def __init__(self, envs: Envs, gamma: float) -> None:
        self.envs = envs
        self.tally = Tally(len(envs), gamma)
        self.capped = False

    def steps(self, act: Actor, length: int) -> Transitions:
        """`length` steps of every env, as [time, env]. Episodes carry on from one call to the next."""
        observations, actions, rewards, next_observations, *ends = self.envs.rollout(act, length)
        self.tally.add(rewards, *ends)
        return Transitions(observations, actions, rewards.float(), next_observations, *ends)

    def episodes(self, act: Actor, count: int = 0, min_steps: int = 0) -> Transitions:
        """Whole episodes, one after another: at least `count` of them, and at least `min_steps` steps."""
        stretches = [
            [field[numbers >= 0] for field in (numbers, *out)] for numbers, out in self.play(act, count, min_steps)
        ]
        numbers, *fields = map(np.concatenate, zip(*stretches, strict=True))
        order = np.argsort(numbers, kind="stable")
        return Transitions.from_arrays(field[order] for field in fields)

    def play(self, act: Actor, count: int, min_steps: int = 0) -> Iterator[tuple[np.ndarray, Steps]]:
        """Whole episodes in [time, env] stretches, each with the number of every step's episode, or −1 for none.

        Every episode that starts is played to its end. Keeping those that finish first would favour short ones.
        """
        envs, choose = self.envs, act.numpy
        cap = None if envs.spaces.time_limit else EPISODE_CAP
        length = min(STRETCH, STRETCH_BYTES // envs.observations.nbytes + 1)
        running = list(range(min(len(envs), max(count, min_steps))))
        current = np.array(running + [-1] * (len(envs) - len(running)))
        started, last_step = len(running), envs.steps + min_steps
        while running:
            numbers, out = np.full((length, len(envs)), -1), envs.empty(length)
            for t in range(length):
                numbers[t] = current
                for index in envs.step(choose(envs.observations), out, t, running, cap):
                    if started < count or envs.steps < last_step:
                        current[index], started = started, started + 1
                    else:
                        current[index] = -1
                        running.remove(index)
                if not running:
                    break
            self.tally.add(*map(torch.as_tensor, (out.rewards, out.terminated, out.truncated, numbers)))
            yield numbers, out
        if cap and not self.capped and any(episode.length == cap for episode in self.tally.finished[-started:]):
            self.capped = True
            logging.getLogger("drlrun").warning(
                f"This env has no time limit, so an episode was stopped at the cap of {cap:,} steps. "
                "Set env.max_episode_steps to choose another."
            )

    def take_episodes(self) -> list[Episode]:
        """The episodes that have finished since the last call."""
        return self.tally.take_episodes()

    def state(self) -> dict[str, np.ndarray]:
        return self.envs.state() | self.tally.state()

    def restore(self, state: dict[str, np.ndarray]) -> list[str]:
        self.tally.restore(state)
        lost = self.envs.restore(state)
        self.tally.sums[:, lost] = 0
        notice = (
            f"{len(lost)} of {len(self.envs)} envs did not come back to their saved state, so they start fresh "
            "episodes. The run goes on, but will not match an uninterrupted one bit for bit."
        )
        return [notice] if lost else []
