"""Compiled twins: envs whose whole state is tensors, so that acting and stepping are one replay of the tape."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from drlrun.envs.batch import Actor, Envs, Steps
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.make import describe, find_spec
from drlrun.envs.physics import BY_ENTRY_POINT, Physics
from drlrun.envs.settings import EnvConfig
from drlrun.maths.noise import Noise
from drlrun.tape import Tape, tape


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
        super().__init__(config, describe(config))
        self.info.add({}, episode_ended=True)  # these envs report nothing, so any key to log is a mistake
        self.physics, self.noise = physics, Noise(seed)
        self.low, self.high = torch.tensor([physics.start_low, physics.start_high], dtype=torch.float64).unsqueeze(-1)
        self.states = self._starts()
        self.times = torch.zeros(len(self), dtype=torch.long)
        self.rows = self._observe(self.states)
        self._shared_rows = self.rows.numpy() if self.rows.is_cpu else None
        self.stepper = cache(lambda act: tape(partial(self.act_and_step, act)))

    @property
    def observations(self) -> np.ndarray:  # type: ignore[override]
        return self.rows.numpy(force=True) if self._shared_rows is None else self._shared_rows

    def rollout(self, act: Actor, length: int) -> Sequence[Tensor]:
        if not isinstance(act, Tape):
            return super().rollout(act, length)
        self.steps += length * len(self)
        return self.stepper(act).repeat(length)

    def act_and_step(self, act: Callable[[Tensor], Tensor]) -> tuple[Tensor, ...]:
        """One step of every env. It changes only tensors, so the caller adds to `steps`."""
        return self.advance(act(self.rows), torch.ones_like(self.times, dtype=torch.bool))

    def step(
        self, actions: np.ndarray, out: Steps, t: int, indices: Sequence[int], cap: int | None = None
    ) -> list[int]:
        running = np.zeros(len(self), bool)
        running[indices] = True
        for field, values in zip(out, self.advance.numpy(actions, running), strict=True):
            field[t] = values
        self.steps += len(indices)
        return (running & (out.terminated[t] | out.truncated[t])).nonzero()[0].tolist()

    @tape
    def advance(self, actions: Tensor, running: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Steps`, for one step. Envs that are not `running` stay where they are."""
        space, before = self.spaces.actions, self.rows.clone()
        env_actions = actions[:, 0].double().clamp(-1, 1) * space.scale.item() if space.continuous else actions.double()
        states, rewards, terminated = self.physics.step(self.states, env_actions)
        times = self.times + 1
        ended = terminated | (times == self.spaces.time_limit)
        self.states.copy_(torch.where(running, torch.where(ended, self._starts(), states), self.states))
        self.times.copy_(torch.where(running, torch.where(ended, 0, times), self.times))
        self.rows.copy_(self._observe(self.states))
        return before, actions, rewards.float(), self._observe(states), terminated, ended & ~terminated

    def state(self) -> dict[str, np.ndarray]:
        return {"steps": np.array(self.steps)} | {name: x.numpy(force=True) for name, x in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> list[int]:
        self.steps = int(state["steps"])
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        return []

    def _tensors(self) -> dict[str, Tensor]:
        return {"states": self.states, "times": self.times, "observations": self.rows, "noise": self.noise.position}

    def _starts(self) -> Tensor:
        return self.low + (self.high - self.low) * self.noise.uniform(len(self.low), len(self)).double()

    def _observe(self, states: Tensor) -> Tensor:
        return self.physics.observe(states).T.to(torch.float32, memory_format=torch.contiguous_format)
