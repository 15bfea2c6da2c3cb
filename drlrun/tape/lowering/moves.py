# mypy: allow-untyped-defs
"""Rules that fill, move or index elements."""

import functools
from typing import Any

import numpy as np
import torch

from drlrun.tape.lowering.elementwise import scaled
from drlrun.tape.lowering.primitives import (
    Value,
    copy,
    locate,
)


def join(parts, dim=0):
    dtype = functools.reduce(torch.promote_types, [part.dtype for part in parts])
    parts = [part for part in parts if part.size]
    shape, start = list(parts[0].shape), 0
    shape[dim] = sum(part.shape[dim] for part in parts)
    out = Value.empty(tuple(shape), dtype)
    for part in parts:
        copy(out.narrow(dim, start, part.shape[dim]), part)
        start += part.shape[dim]
    return out


def stack(parts, dim=0):
    return join([part.unsqueeze(dim) for part in parts], dim)


def embed(x, shape, window):
    """Zeros, with `x` in the part that `window` picks."""
    out = copy(Value.empty(tuple(shape), x.dtype), 0)
    copy(window(out), x)
    return out


def pad(x, widths, fill=0):
    """Negative widths crop."""
    margins = [(0, 0)] * (x.ndim - len(widths) // 2) + list(zip(widths[-2::-2], widths[::-2], strict=True))
    shape = [size + sum(margin) for size, margin in zip(x.shape, margins, strict=True)]
    out = window = copy(Value.empty(tuple(shape), x.dtype), fill)
    for dim, (before, after) in enumerate(margins):
        length = max(x.shape[dim] + min(before, 0) + min(after, 0), 0)
        x, window = x.narrow(dim, max(-before, 0), length), window.narrow(dim, max(before, 0), length)
    copy(window, x)
    return out


def slice_backward(grad, shape, dim, start, end, step):
    first = slice(start, end).indices(shape[dim])[0]
    return embed(grad, shape, lambda out: out.narrow(dim, first, grad.shape[dim], step))


def flip(x, dims):
    return functools.reduce(lambda x, dim: x.narrow(dim, x.shape[dim] - 1, x.shape[dim], -1), dims, x)


def along(x, dim, index):
    """The places of gather and scatter."""
    strides = list(x.strides)
    strides[dim] = 0
    return locate(x, x.strided(index.shape, strides), {dim: index})


def indexed(x, indices, wrap=True):
    """The places of `x[indices]`. The indices' shape goes where they stood if they are adjacent, else first."""
    indices = {dim: index for dim, index in enumerate(indices) if index is not None}
    shape = np.broadcast_shapes(*(index.shape for index in indices.values()))
    kept = x.permute([dim for dim in range(x.ndim) if dim not in indices])
    at = min(indices) if max(indices) - min(indices) < len(indices) else 0
    strides = kept.strides[:at] + (0,) * len(shape) + kept.strides[at:]
    frame, after = x.strided(kept.shape[:at] + shape + kept.shape[at:], strides), kept.ndim - at
    spread = {dim: i.strided(i.shape + (1,) * after, i.strides + (0,) * after) for dim, i in indices.items()}
    return locate(x, frame, spread, wrap)


def slices(x, dim, index, wrap=False):
    """The places of index_select, index_copy and index_add."""
    return indexed(x, [None] * (dim % x.ndim) + [index.reshape(index.size)], wrap)


def corner(source, index):
    return source.strided(index.shape, source.strides) if isinstance(source, Value) else source


# These write into their first argument. For the out-of-place form, `lower` hands them a copy.
SCATTERS: dict[str, Any] = {
    "scatter": lambda x, dim, index, source: along(x, dim, index).put(corner(source, index)),
    "scatter_add": lambda x, dim, index, source: along(x, dim, index).put(corner(source, index), accumulate=True),
    "index_put": lambda x, indices, source, accumulate=False: indexed(x, indices).put(source, accumulate),
    "index_copy": lambda x, dim, index, source: slices(x, dim, index).put(source),
    "index_fill": lambda x, dim, index, value: slices(x, dim, index, wrap=True).put(value),
    "index_add": lambda x, dim, index, source, alpha=1: slices(x, dim, index).put(scaled(source, alpha), True),
}

# Their results depend on no tensor's values, so the recorded ones are kept.
CONSTANTS = {"arange", "linspace", "eye", "lift_fresh", "lift_fresh_copy"}

RULES: dict[str, Any] = {
    "clone _to_copy": lambda x, **_: x,
    "copy": lambda x, source, non_blocking=False: source,
    "zero zeros zeros_like new_zeros empty empty_like new_empty empty_strided new_empty_strided": lambda *_, **__: 0,
    "ones ones_like new_ones": lambda *_, **__: 1,
    "fill full full_like new_full scalar_tensor": lambda *args, **_: args[-1],
    "cat": join,
    "stack": stack,
    "constant_pad_nd": pad,
    "flip": flip,
    "select_backward": lambda grad, shape, dim, i: embed(grad, shape, lambda out: out.select(dim, i % shape[dim])),
    "slice_backward": slice_backward,
    "gather": lambda x, dim, index, sparse_grad=False: along(x, dim, index).take(),
    "index": lambda x, indices: indexed(x, indices).take(),
    "index_select": lambda x, dim, index: slices(x, dim, index).take(),
    "embedding": lambda weight, index, *_: indexed(weight, [index], wrap=False).take(),
}
