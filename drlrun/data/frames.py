"""Images for replay, each stored once. Four stacked frames would otherwise be stored eight times."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from drlrun.envs.make import Spaces

SPARE_SHARE = 16  # an episode's first observation takes a frame too, so there is room for one in this many steps


class Ring(nn.Module):
    """Some columns of every frame. They are written in main memory, which on the CPU `rows` shares."""

    rows: Tensor

    def __init__(self, length: int, columns: slice, dtype: np.dtype, added: Tensor) -> None:
        super().__init__()
        self.columns, self.added = columns, added
        self.host = np.zeros((length, columns.stop - columns.start), dtype)
        self.register_buffer("rows", torch.as_tensor(self.host), persistent=False)

    def upload(self, first: int, last: int) -> None:
        """Bring a GPU's copy of these frames up to date."""
        rows = np.arange(first, last)[-len(self.host) :] % len(self.host)
        self.rows[torch.as_tensor(rows)] = torch.as_tensor(self.host[rows])

    def get_extra_state(self) -> dict[str, Tensor]:
        return {"rows": torch.from_numpy(self.host[: int(self.added)])}

    def set_extra_state(self, state: Any) -> None:
        self.host[: len(state["rows"])] = state["rows"].numpy()
        if not self.rows.is_cpu:
            self.rows[: len(state["rows"])] = state["rows"]


class Frames(nn.Module):
    """A ring of frames, numbered in the order of arrival. An observation is the numbers of its `depth` frames."""

    added: Tensor
    latest: Tensor  # each env's last observation

    def __init__(self, spaces: Spaces, transitions: int, num_envs: int) -> None:
        super().__init__()
        self.length = _length(spaces, transitions, num_envs)
        self.register_buffer("added", torch.tensor(0))
        self.register_buffer("latest", torch.full((num_envs, spaces.stacked_frames), -1))
        self.rings: Any = nn.ModuleList(Ring(self.length, *piece, self.added) for piece in _pieces(spaces))

    @staticmethod
    def bytes_needed(spaces: Spaces, transitions: int, num_envs: int) -> int:
        frame = sum((columns.stop - columns.start) * dtype.itemsize for columns, dtype in _pieces(spaces))
        return _length(spaces, transitions, num_envs) * frame

    @property
    def oldest(self) -> int:
        """Frames with lower numbers have been overwritten."""
        return int(self.added) - self.length

    def decode(self, numbers: Tensor) -> Tensor:
        pieces = [ring.rows[numbers % self.length].flatten(1) for ring in self.rings]
        return pieces[0] if len(pieces) == 1 else torch.cat([piece.float() for piece in pieces], 1)

    def encode(self, observations: Tensor, next_observations: Tensor) -> tuple[Tensor, Tensor]:
        """Store the new frames of a [time, env] rollout. Frames are compared, so nothing is assumed of the env."""
        latest, added = self.latest.numpy(force=True), self.added.numpy(force=True)
        before, after = (
            rows.numpy(force=True).reshape(len(rows), *latest.shape, -1) for rows in (observations, next_observations)
        )
        numbers = np.empty((2, len(before), *latest.shape), np.int64)
        for t, env in np.ndindex(before.shape[:2]):
            stack, next_stack, first = before[t, env], after[t, env], latest[env].tolist()
            if first[0] < 0 or not _same(stack, self._stored(latest[env])):
                first = self._store(stack, added)
            kept = first[1:] if _same(next_stack[:-1], stack[1:]) else []
            numbers[0, t, env] = first
            numbers[1, t, env] = latest[env] = kept + self._store(next_stack[len(kept) :], added)
        if not self.added.is_cpu:  # then the arrays are copies
            for ring in self.rings:
                ring.upload(int(self.added), int(added))
            self.latest.copy_(torch.from_numpy(latest))
            self.added.fill_(int(added))
        return torch.as_tensor(numbers[0]), torch.as_tensor(numbers[1])

    def _stored(self, numbers: np.ndarray) -> np.ndarray:
        return np.concatenate([ring.host[numbers % self.length] for ring in self.rings], 1)

    def _store(self, frames: np.ndarray, added: np.ndarray) -> list[int]:
        """An episode's first stack is padded with repeats, which share a number."""
        numbers = []
        for index, frame in enumerate(frames):
            if not (index and _same(frame, frames[index - 1])):
                for ring in self.rings:
                    ring.host[added % self.length] = frame[ring.columns]
                added += 1
            numbers.append(int(added) - 1)
        return numbers


def _length(spaces: Spaces, transitions: int, num_envs: int) -> int:
    depth = spaces.stacked_frames
    in_view = num_envs * (depth + 1) * 2 * depth  # the most that can arrive while a frame stays in its stack
    return transitions + transitions // SPARE_SHARE + in_view + 256


def _pieces(spaces: Spaces) -> list[tuple[slice, np.dtype]]:
    """A frame's columns by dtype: images of bytes stay bytes, even where numbers beside them make the row float32."""
    layout = spaces.observations
    width, pixels = layout.size // spaces.stacked_frames, sum(part.size for part in layout.parts if part.pixel_max)
    if layout.dtype == np.uint8 or not pixels:
        return [(slice(0, width), layout.dtype)]
    return [(slice(0, pixels), np.dtype(np.uint8)), (slice(pixels, width), layout.dtype)]


def _same(these: np.ndarray, those: np.ndarray) -> bool:
    return these.tobytes() == those.tobytes()  # several times quicker than array_equal on small frames
