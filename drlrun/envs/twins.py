"""Compiled twins: envs whose whole state is tensors, so that acting and stepping are one replay of the tape."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from drlrun.envs.batch import Envs, Outcome
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.ids import find_spec
from drlrun.envs.make import describe
from drlrun.envs.physics import BY_ENTRY_POINT, Physics
from drlrun.envs.settings import EnvConfig
from drlrun.maths.noise import Noise
from drlrun.tape import tape


def training_envs(config: EnvConfig, seed: int) -> Envs:
    """The env's twin if it has one that models everything the config asks for, and else Gymnasium's own."""
    physics = _physics(config)
    return TwinEnvs(config, seed, physics) if physics else GymEnvs(config, seed)


def _physics(config: EnvConfig) -> Physics | None:
    spec = find_spec(config.id)
    kind, kwargs = BY_ENTRY_POINT.get(str(spec.entry_point)), spec.kwargs | config.kwargs
    extras = config.wrappers, spec.additional_wrappers, config.finite_horizon
    # A module named in the id may have changed Gymnasium's class.
    if not (config.compiled and kind and spec.max_episode_steps) or any(extras) or ":" in config.id:
        return None
    modelled = {field.name for field in fields(kind)}
    return kind(**kwargs) if all(k in modelled and isinstance(v, int | float) for k, v in kwargs.items()) else None


class TwinEnvs(Envs):
    def __init__(self, config: EnvConfig, seed: int, physics: Physics) -> None:
        super().__init__(describe(config), config.num_envs)
        self.physics, self.noise = physics, Noise(seed)
        self.low, self.high = torch.tensor([physics.start_low, physics.start_high], dtype=torch.float64).unsqueeze(-1)
        self.states = self._starts()
        self.times = torch.zeros(len(self), dtype=torch.long)
        self.rows = self._observe(self.states)
        self._shared_rows = self.rows.numpy() if self.rows.is_cpu else None

    @property
    def observations(self) -> np.ndarray:  # type: ignore[override]
        return self.rows.numpy(force=True) if self._shared_rows is None else self._shared_rows

    def step(self, actions: np.ndarray, running: Sequence[int] | None = None) -> Outcome:
        moving = np.zeros(len(self), bool)
        moving[slice(None) if running is None else running] = True
        return Outcome(*self.advance.numpy(actions, moving))

    @tape
    def advance(self, actions: Tensor, running: Tensor | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """`step` on tensors, with `running` as a mask."""
        space = self.spaces.actions
        env_actions = actions[:, 0].double().clamp(-1, 1) * space.scale.item() if space.continuous else actions.double()
        states, rewards, terminated = self.physics.step(self.states, env_actions)
        times = self.times + 1
        ended = terminated | (times == self.spaces.time_limit)
        self._move(running, torch.where(ended, self._starts(), states), torch.where(ended, 0, times))
        return rewards.float(), self._observe(states), terminated, ended & ~terminated

    def begin(self, copies: Sequence[int]) -> None:
        chosen = torch.isin(torch.arange(len(self)), torch.tensor(copies))
        self._move(chosen, self._starts(), torch.zeros_like(self.times))

    def state(self) -> dict[str, np.ndarray]:
        return {name: tensor.numpy(force=True) for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        return []

    def _move(self, chosen: Tensor | None, states: Tensor, times: Tensor) -> None:
        self.states.copy_(states if chosen is None else torch.where(chosen, states, self.states))
        self.times.copy_(times if chosen is None else torch.where(chosen, times, self.times))
        self.rows.copy_(self._observe(self.states))

    def _tensors(self) -> dict[str, Tensor]:
        return {"states": self.states, "times": self.times, "observations": self.rows, "noise": self.noise.position}

    def _starts(self) -> Tensor:
        return self.low + (self.high - self.low) * self.noise.uniform(len(self.low), len(self)).double()

    def _observe(self, states: Tensor) -> Tensor:
        return self.physics.observe(states).T.to(torch.float32, memory_format=torch.contiguous_format)
