"""The latest transitions, in a ring."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.core.errors import RunError, require
from drlrun.core.machine import total_memory
from drlrun.data.frames import Frames
from drlrun.data.priorities import Priorities
from drlrun.data.transitions import Transitions
from drlrun.envs.make import Spaces
from drlrun.maths.distributions import pick
from drlrun.maths.noise import Noise
from drlrun.maths.q_values import sums_until_stop
from drlrun.tape import tape

COLUMN = "column_"  # starts the name of a field's buffer, so that an extra may have any name


class Replay(nn.Module):
    """Transition k lies in row k mod `capacity`, and the same env's next one is k + `num_envs`."""

    added: Tensor
    held: Tensor  # how many of the latest can be drawn

    def __init__(self, spaces: Spaces, capacity: int, num_envs: int) -> None:
        super().__init__()
        self.capacity, self.num_envs = capacity, num_envs
        self.priorities: Priorities | None = None  # without them, rows are drawn uniformly
        self.n_step, self.gamma = 1, 1.0
        self.names: tuple[str, ...] = Transitions._fields  # the first rollout's extras join them
        self.frames = Frames(spaces, capacity, num_envs) if _has_images(spaces) else None
        self.register_buffer("added", torch.tensor(0))
        self.register_buffer("held", torch.tensor(0))
        for name, (shape, dtype) in _fields(spaces).items():
            self._add_column(name, shape, dtype)

    @staticmethod
    def bytes_needed(spaces: Spaces, capacity: int, num_envs: int = 1) -> int:
        row = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in _fields(spaces).values())
        return capacity * row + (Frames.bytes_needed(spaces, capacity, num_envs) if _has_images(spaces) else 0)

    @classmethod
    def require_room(cls, spaces: Spaces, capacity: int, num_envs: int, key: str) -> None:
        needed, memory = cls.bytes_needed(spaces, capacity, num_envs), total_memory()
        require(
            needed < memory,
            f"{key}={capacity} needs {needed / 1e9:,.1f} GB, "
            f"and this machine has {memory / 1e9:,.1f} GB. Choose a smaller one.",
        )

    @property
    def columns(self) -> Transitions:
        """All rows as they are stored: images are the numbers of their frames."""
        return Transitions.of({name: getattr(self, COLUMN + name) for name in self.names})

    @property
    def stored(self) -> Transitions:
        """A copy of all that can be drawn, oldest first."""
        return self.take(self._latest(torch.arange(int(self.held))).flip(0))

    def add(self, rollout: Transitions) -> None:
        """Store a [time, env] rollout."""
        if rollout._fields != self.names:
            if int(self.added):
                raise RunError(
                    f"Replay holds {', '.join(self.names)}, and was now given {', '.join(rollout._fields)}. "
                    "Every step needs the same extras: if `act` returns some, `act_randomly` must too."
                )
            self._make_room({name: field[0] for name, field in rollout._asdict().items()})
        if self.frames is None:
            self._write(rollout)
        else:
            first, second = self.frames.encode(rollout.observations, rollout.next_observations)
            self._write(rollout._replace(observations=first, next_observations=second))
            self._retire_before(self.frames.oldest)

    def end_episodes(self) -> None:
        """The next transitions will not follow on from the latest ones."""
        rows = self._latest(torch.arange(min(self.num_envs, int(self.held))))
        self.columns.truncated[rows] = ~self.columns.terminated[rows]

    def sample(self, count: int, noise: Noise) -> Transitions:
        """With the extra `discounts` after `look_ahead`, and with priorities, the extra `rows` that it took."""
        rows = self.draw(count, noise)
        batch = self.take(rows) if self.n_step == 1 else self.take_stretches(rows, self.n_step, self.gamma)
        return batch.with_extras(rows=rows) if self.priorities else batch

    def look_ahead(self, n_step: int, gamma: float) -> None:
        """From now on, each row of a sample stands for up to this many steps."""
        self.n_step, self.gamma = n_step, gamma

    def draw(self, count: int, noise: Noise) -> Tensor:
        if self.priorities:
            return self.priorities.draw(count, noise)
        ages = noise.integers(self.held, count)
        return self._latest(ages) if self.frames else ages  # without frames, the rows held are the first ones

    def take(self, rows: Tensor) -> Transitions:
        return self._decoded(self.columns.take(rows))

    def take_stretches(self, rows: Tensor, n: int, gamma: float) -> Transitions:
        """The m ≤ n steps from each row as one transition with reward Σ_k γ^k r_k, and `discounts` of γ^m.

        A stretch stops early where its episode ends, or at the latest step.
        """
        columns = self.columns
        ahead = (rows[:, None] + torch.arange(n) * self.num_envs) % self.capacity
        stops = columns.terminated[ahead] | columns.truncated[ahead] | (self._latest(ahead) < self.num_envs)
        rewards, lengths = sums_until_stop(columns.rewards[ahead], stops, gamma)
        last = columns.take(pick(ahead, lengths - 1))
        ending = {name: getattr(last, name) for name in ("next_observations", "terminated", "truncated")}
        return self._decoded(columns.take(rows)._replace(rewards=rewards, **ending)).with_extras(
            discounts=gamma**lengths
        )

    def get_extra_state(self) -> dict[str, Tensor]:
        """Only the rows in use are saved."""
        return self.columns.take(slice(int(self.added)))._asdict()

    def set_extra_state(self, state: Any) -> None:
        self._make_room(state)
        for column, rows in zip(self.columns, state.values(), strict=True):
            column[: len(rows)] = rows

    def _make_room(self, fields: dict[str, Tensor]) -> None:
        """For the extras among these [row, ...] fields."""
        for name, rows in fields.items():
            if name not in self.names:
                self._add_column(name, rows.shape[1:], rows.numpy(force=True).dtype)
        self.names = tuple(fields)

    def _add_column(self, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        zeros = np.zeros((self.capacity, *shape), dtype)  # NumPy's take no memory until they are written
        self.register_buffer(COLUMN + name, torch.as_tensor(zeros), persistent=False)

    @tape
    def _write(self, rollout: Transitions) -> None:
        count = rollout.rewards.numel()
        rows = (self.added + torch.arange(count)[-self.capacity :]) % self.capacity
        for column, new in zip(self.columns, rollout, strict=True):
            column.index_copy_(0, rows, new.flatten(0, 1)[-self.capacity :])
        self.added.add_(count)
        self.held.add_(count).clamp_(max=self.capacity)
        if self.priorities:  # so that each is likely to be drawn at least once
            self.priorities.assign(rows, self.priorities.highest)

    def _latest(self, ages: Tensor) -> Tensor:
        """The rows written `ages` transitions before the last. It is its own inverse: given rows, it gives ages."""
        return (self.added - 1 - ages) % self.capacity

    def _retire_before(self, frame: int) -> None:
        """Drop the oldest transitions once their frames are overwritten, as short episodes use frames up sooner."""
        first_frames, start = self.columns.observations[:, 0], int(self.added) + np.arange(self.num_envs)
        while frame > 0 and first_frames[rows := (start - int(self.held)) % self.capacity].min() < frame:
            self.held.sub_(1)
            if self.priorities:
                self.priorities.assign(torch.as_tensor(rows[:1]), torch.tensor(0.0))

    def _decoded(self, batch: Transitions) -> Transitions:
        if self.frames is None:
            return batch
        observations, next_observations = map(self.frames.decode, (batch.observations, batch.next_observations))
        return batch._replace(observations=observations, next_observations=next_observations)


def _has_images(spaces: Spaces) -> bool:
    return bool(spaces.observations.of_kind("image"))


def _fields(spaces: Spaces) -> dict[str, tuple[tuple[int, ...], Any]]:
    layout = spaces.observations
    observation = ((spaces.stacked_frames,), np.int64) if _has_images(spaces) else ((layout.size,), layout.dtype)
    action = spaces.actions.shape, spaces.actions.dtype
    layouts = observation, action, ((), np.float32), observation, ((), bool), ((), bool)
    return dict(zip(Transitions._fields, layouts, strict=True))
