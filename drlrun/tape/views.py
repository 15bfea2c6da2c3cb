"""Tensors without values: where each element will lie once memory is planned."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import torch

Shape = tuple[int, ...]


@dataclasses.dataclass(eq=False, slots=True)
class Buffer:
    """A stretch of memory. One with an `owner` lasts, at the owner's address; the others are scratch."""

    size: int
    owner: Any = None
    address: int = 0
    parent: "Buffer | None" = None  # the plan may place it inside another buffer; `address` is then an offset


@functools.lru_cache(4096)
def dense_strides(shape: Shape) -> Shape:
    return tuple(0 if size == 1 else math.prod(shape[dim + 1 :]) for dim, size in enumerate(shape))


@functools.lru_cache(4096)
def _layout(shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
    return tuple(shape), tuple(0 if size == 1 else stride for size, stride in zip(shape, strides, strict=True))


@functools.lru_cache(4096)
def _reach(shape: Shape, strides: Shape) -> int:
    return 1 + sum((size - 1) * abs(stride) for size, stride in zip(shape, strides, strict=True))


@dataclasses.dataclass(eq=False, slots=True)
class View:
    """Offset and strides count elements. A dimension of size 1 has stride 0, so equal layouts compare equal."""

    buffer: Buffer
    dtype: torch.dtype
    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def empty(cls, shape: Shape, dtype: torch.dtype, strides: Shape | None = None) -> Self:
        return cls(Buffer(math.prod(shape) * dtype.itemsize), dtype, shape, strides or dense_strides(shape))

    @classmethod
    def of(cls, tensor: torch.Tensor, buffer: Buffer | None = None) -> Self:
        """The tensor's layout over a buffer, by default over its own memory."""
        if buffer is None:
            storage = tensor.untyped_storage()
            buffer = Buffer(storage.nbytes(), storage, storage.data_ptr())
        return cls(buffer, tensor.dtype, *_layout(tensor.shape, tensor.stride()), int(tensor.storage_offset()))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def contiguous(self) -> bool:
        return self.strides == dense_strides(self.shape)

    @property
    def dense(self) -> bool:
        """Contiguous in some order of its dimensions."""
        return self.contiguous or self.permute(sorted(range(self.ndim), key=lambda dim: -self.strides[dim])).contiguous

    @property
    def reach(self) -> int:
        """The elements from its first to its last, gaps included."""
        return _reach(self.shape, self.strides)

    @property
    def root(self) -> Buffer:
        """The outermost buffer that holds it."""
        buffer = self.buffer
        while buffer.parent:
            buffer = buffer.parent
        return buffer

    def span(self) -> tuple[Buffer, int, int]:
        """Its root, and its first and past-the-last byte there."""
        buffer, start = self.buffer, self.offset * self.dtype.itemsize
        while buffer.parent:
            buffer, start = buffer.parent, start + buffer.address
        end = start + self.reach * self.dtype.itemsize
        return (buffer, 0, buffer.size) if min(self.strides, default=0) < 0 else (buffer, start, end)

    def extent(self) -> tuple[int, int]:
        """The addresses of its first and past-the-last byte, once memory is planned."""
        buffer, start, end = self.span()
        return buffer.address + start, buffer.address + end

    @property
    def address(self) -> int:
        buffer, address = self.buffer, self.offset * self.dtype.itemsize
        while buffer.parent:
            buffer, address = buffer.parent, address + buffer.address
        return buffer.address + address

    def strided(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> Self:
        return type(self)(self.buffer, self.dtype, *_layout(tuple(shape), tuple(strides)), self.offset + shift)

    def permute(self, order: Sequence[int]) -> Self:
        return self.strided([self.shape[dim] for dim in order], [self.strides[dim] for dim in order])

    @property
    def transposed(self) -> Self:
        return self.permute([*range(self.ndim - 2), -1, -2])

    def expand(self, shape: Shape) -> Self:
        return self if shape == self.shape else self.strided(shape, (0,) * (len(shape) - self.ndim) + self.strides)

    def narrow(self, dim: int, start: int, length: int, step: int = 1) -> Self:
        shape, strides = list(self.shape), list(self.strides)
        shape[dim], strides[dim] = length, strides[dim] * step
        return self.strided(shape, strides, start * self.strides[dim])

    def select(self, dim: int, index: int) -> Self:
        shape, strides = list(self.shape), list(self.strides)
        del shape[dim], strides[dim]
        return self.strided(shape, strides, index * self.strides[dim])

    def unsqueeze(self, dim: int) -> Self:
        dim %= self.ndim + 1
        return self.strided((*self.shape[:dim], 1, *self.shape[dim:]), (*self.strides[:dim], 0, *self.strides[dim:]))
