"""A checkpoint's large array, read a piece at a time, so that resuming needs no second copy of a replay buffer."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

CHUNK = 2**22  # bytes


class OnDisk:
    def __init__(self, path: Path, name: str) -> None:
        """Reads it through once, which checks its CRC."""
        self.path, self.name = path, name
        with self._opened() as member:
            size = sum(map(len, iter(lambda: member.read(CHUNK), b"")))
        if self.dtype.hasobject or size != math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError(f"{name} is not an array of numbers")

    def read_into(self, tensor: Tensor) -> None:
        if self.columns_first or not tensor.is_contiguous():
            tensor.copy_(torch.from_numpy(np.asarray(self)))
            return
        with self._opened() as member:
            for piece in tensor.view(-1).split(CHUNK // self.dtype.itemsize):
                numbers = np.frombuffer(bytearray(member.read(len(piece) * self.dtype.itemsize)), self.dtype)
                piece.copy_(torch.from_numpy(numbers))

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        with np.load(self.path, allow_pickle=False) as archive:
            return archive[self.name]

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        """At its first number."""
        with zipfile.ZipFile(self.path) as archive, archive.open(f"{self.name}.npy") as member:
            np.lib.format.read_magic(member)
            self.shape, self.columns_first, self.dtype = np.lib.format.read_array_header_1_0(member)
            yield member
