"""Images for replay, each stored once. Four stacked frames would otherwise be stored eight times."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.envs.make import Spaces

SPARE_SHARE = 16  # an episode's first observation takes a frame too, so there is room for one in this many steps


class Frames(nn.Module):
    """A ring of frames, numbered in the order of arrival. An observation is the numbers of its `depth` frames."""

    ring: Tensor
    added: Tensor
    latest: Tensor  # each env's last observation

    def __init__(self, spaces: Spaces, transitions: int, num_envs: int) -> None:
        super().__init__()
        self.host = np.zeros(self.ring_shape(spaces, transitions, num_envs), spaces.observations.dtype)
        self.register_buffer("ring", torch.as_tensor(self.host), persistent=False)  # on the CPU, the same memory
        self.register_buffer("added", torch.tensor(0))
        self.register_buffer("latest", torch.full((num_envs, spaces.stacked_frames), -1))

    @staticmethod
    def ring_shape(spaces: Spaces, transitions: int, num_envs: int) -> tuple[int, int]:
        depth = spaces.stacked_frames
        in_view = num_envs * (depth + 1) * 2 * depth  # the most that can arrive while a frame stays in its stack
        return transitions + transitions // SPARE_SHARE + in_view + 256, spaces.observations.size // depth

    @property
    def oldest(self) -> int:
        """Frames with lower numbers have been overwritten."""
        return int(self.added) - len(self.ring)

    def decode(self, numbers: Tensor) -> Tensor:
        return self.ring[numbers % len(self.ring)].flatten(1)

    def encode(self, observations: Tensor, next_observations: Tensor) -> tuple[Tensor, Tensor]:
        """Store the new frames of a [time, env] rollout. Frames are compared, so nothing is assumed of the env."""
        ring, latest, added = self.host, self.latest.numpy(force=True), self.added.numpy(force=True)
        before, after = (
            rows.numpy(force=True).reshape(len(rows), *latest.shape, -1) for rows in (observations, next_observations)
        )
        numbers = np.empty((2, len(before), *latest.shape), np.int64)
        for t, env in np.ndindex(before.shape[:2]):
            stack, next_stack, first = before[t, env], after[t, env], latest[env].tolist()
            if first[0] < 0 or not _same(stack, ring[latest[env] % len(ring)]):
                first = self._store(stack, added)
            kept = first[1:] if _same(next_stack[:-1], stack[1:]) else []
            numbers[0, t, env] = first
            numbers[1, t, env] = latest[env] = kept + self._store(next_stack[len(kept) :], added)
        if not self.ring.is_cpu:
            self._upload(latest, int(added))
        return torch.as_tensor(numbers[0]), torch.as_tensor(numbers[1])

    def _upload(self, latest: np.ndarray, added: int) -> None:
        """Bring a GPU's buffers up to date with the host's copies."""
        rows = np.arange(int(self.added), added)[-len(self.host) :] % len(self.host)
        self.ring[torch.as_tensor(rows)] = torch.as_tensor(self.host[rows])
        self.latest.copy_(torch.from_numpy(latest))
        self.added.fill_(added)

    def _store(self, frames: np.ndarray, added: np.ndarray) -> list[int]:
        """An episode's first stack is padded with repeats, which share a number."""
        ring, numbers = self.host, []
        for index, frame in enumerate(frames):
            if not (index and _same(frame, frames[index - 1])):
                ring[added % len(ring)] = frame
                added += 1
            numbers.append(int(added) - 1)
        return numbers

    def get_extra_state(self) -> dict[str, Tensor]:
        return {"ring": torch.from_numpy(self.host[: int(self.added)])}

    def set_extra_state(self, state: Any) -> None:
        self.host[: len(state["ring"])] = state["ring"].numpy()
        if not self.ring.is_cpu:
            self.ring[: len(state["ring"])] = state["ring"]


def _same(these: np.ndarray, those: np.ndarray) -> bool:
    return these.tobytes() == those.tobytes()  # several times quicker than array_equal on small frames
