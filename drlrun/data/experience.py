"""What an agent learns from: its envs, the rewards to learn from, and the statistics that scale them."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from drlrun.data.collector import Actor, Collector
from drlrun.data.relabel import Relabeller, RewardFunction
from drlrun.data.tally import Tally
from drlrun.data.transitions import Episodes, Transitions
from drlrun.envs.batch import Envs
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.settings import EnvConfig
from drlrun.tape import tape

Batch = TypeVar("Batch", bound=Transitions)
ENVS = "collector."  # starts the names of the envs' arrays in a checkpoint


class Statistics(Protocol):
    """By which the policy normalises observations. What they `observe` takes effect at `refresh`."""

    def observe(self, rows: Tensor) -> None: ...
    def refresh(self) -> None: ...
    def follow(self, source: Any) -> None: ...


class Experience:
    """Observations and rewards are handed over raw. The policy normalises the one, and `scaled` the other.

    New statistics of observations take effect when the next batch begins, so the policy that learns from a batch is
    the one that collected it.
    """

    def __init__(
        self, envs: Envs, config: EnvConfig, gamma: float, statistics: Statistics, reward: RewardFunction | None
    ) -> None:
        self.envs, self.config, self.statistics = envs, config, statistics
        self.followers: list[Statistics] = []  # copies of the statistics, such as a homemade target network has
        self.tally = Tally(config.num_envs, gamma, config.log_info)
        self.collector = Collector(envs, self.tally)
        self.relabel = Relabeller(reward, config.num_envs, gamma) if reward else None
        self.reward_scale = torch.tensor(1.0)
        self._returns = self.relabel.tally if self.relabel else self.tally
        self._classic = config.normalizer == "classic"
        self._begun = False

    @property
    def steps(self) -> int:
        return self.tally.steps

    def rollout(self, act: Actor, length: int) -> Transitions:
        return self._gather(lambda: self.collector.steps(act, length))

    def episodes(self, act: Actor, count: int, min_steps: int) -> Episodes:
        return self._gather(lambda: self.collector.episodes(act, count, min_steps))

    def scaled(self, batch: Batch) -> Batch:
        return batch._replace(rewards=batch.rewards / self.reward_scale) if self.config.normalize_rewards else batch

    @contextmanager
    def visiting(self, task: EnvConfig, seed: int) -> Iterator[Collector]:
        """Other envs, whose steps and episodes count as ours. They move no statistics."""
        self.refresh()
        with closing(GymEnvs(replace(task, num_envs=self.config.num_envs), seed)) as envs:
            yield Collector(envs, self.tally)

    def normalize_by(self, observations: Tensor) -> None:
        """Count in observations that came from elsewhere, such as a dataset, with effect at once."""
        self.statistics.observe(observations)
        self._refresh()

    def scale_rewards_by(self, dataset: Transitions) -> None:
        """Take the scale from steps that came from elsewhere, one episode after another."""
        if self.config.normalize_rewards and not self._classic:
            tally = Tally(1, self.tally.gamma)
            tally.add(dataset.rewards[:, None], dataset.terminated[:, None], dataset.truncated[:, None])
            tally.settle()
            self.reward_scale.copy_(tally.spread())

    @tape
    def refresh(self) -> None:
        """Let what has been observed take effect now, not with the next batch."""
        self._refresh()

    def state(self) -> dict[str, np.ndarray]:
        envs = {ENVS + name: array for name, array in self.envs.state().items()}
        return envs | {name: tensor.numpy(force=True) for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        """Returns the envs that could not be restored, and start fresh episodes."""
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        saved = {name.removeprefix(ENVS): array for name, array in state.items() if name.startswith(ENVS)}
        lost = self.envs.restore(saved | {"returns": (self.tally.own or self.tally).sums[0].numpy(force=True)})
        self.tally.forget(lost)
        self._begun = self.steps > 0
        return lost

    def close(self) -> None:
        self.envs.close()

    def _gather(self, collect: Callable[[], Batch]) -> Batch:
        if not self.envs:
            raise TypeError("This algorithm was given no envs. To act in them, its class must set `collects = True`.")
        normalizes = self.config.normalize_observations
        if normalizes:
            self.refresh()
        batch = self.relabel(collect()) if self.relabel else collect()
        if self.config.normalize_rewards:
            if self.relabel:
                self.relabel.count(batch)
            self._returns.settle()
            self._rescale()
        if normalizes:
            (self.statistics.observe if isinstance(batch, Episodes) else self._observe)(batch.observations)
            if not self._begun:  # the untrained policy barely reads its input, so it is still the one that acted
                self.refresh()
        self._begun = True
        return batch

    def _refresh(self) -> None:
        self.statistics.refresh()
        for follower in self.followers:
            follower.follow(self.statistics)

    @tape
    def _observe(self, observations: Tensor) -> None:
        self.statistics.observe(observations)

    @tape
    def _rescale(self) -> None:
        self.reward_scale.copy_(self._returns.spread(self._classic))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {"reward_scale": self.reward_scale, ENVS + "steps": self.tally.counted}
        tallies = {ENVS: self.tally, "own.": self.tally.own, "relabel.": self.relabel and self.relabel.tally}
        for prefix, tally in tallies.items():
            if tally:
                tally.settle()
                tensors |= {prefix + "sums": tally.sums, prefix + "moments": tally.moments}
                tensors |= {} if self._classic else {prefix + "peak": tally.peak}
        return tensors
