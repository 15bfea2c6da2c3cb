# mypy: allow-untyped-defs
"""Rules for reductions, and the softmaxes and losses built on them."""

import functools
import math
from typing import Any

import torch

from drlrun.tape.lowering.elementwise import (
    absolute,
    clamp,
    eq,
    exp,
    is_float,
    log,
    minimum,
    multiply_add,
    ne,
    power,
    scaled,
    sqrt,
)
from drlrun.tape.lowering.primitives import (
    Value,
    cast,
    cumulate,
    floating,
    reduce,
    where,
)
from drlrun.tape.machine import opcodes as o


def summable(x, dtype):
    return cast(x, dtype or (x.dtype if is_float(x) else torch.int64))


def total(x, dims=None, keepdim=False, dtype=None):
    return reduce(o.ADD, summable(x, dtype), dims, keepdim)


def mean(x, dims=None, keepdim=False, dtype=None):
    sums = total(x, dims, keepdim, dtype)
    return sums / (x.size // sums.size)


def variance(x, dims=None, correction=None, keepdim=False):
    deviation = x - mean(x, dims, keepdim=True)
    sums = total(deviation * deviation, dims, keepdim)
    return sums / max(x.size // sums.size - (1 if correction is None else correction), 0)


def norm(x, order=2, dims=None, keepdim=False, dtype=None):
    x = cast(x, dtype)
    if order == 2:
        return sqrt(total(x * x, dims, keepdim))
    return reduce({1: o.ADD, math.inf: o.MAX}[order], absolute(x), dims, keepdim)


def extreme(op, x, dim=None, keepdim=False):
    """The largest or smallest value and its first index. NaN beats everything, as in torch."""
    if dim is None:
        return [part.reshape(*[1] * x.ndim * keepdim) for part in extreme(op, x.reshape(x.size), 0)]
    best, length = reduce(op, x, dim, keepdim=True), x.shape[dim]
    positions = Value.of(torch.arange(length)).reshape(length, *[1] * (x.ndim - 1 - dim % x.ndim))
    first = reduce(o.MIN, where(eq(x, best) | ne(x, x), positions, length), dim, keepdim)
    return best.reshape(*first.shape), first


def truth(op, x, dims=None, keepdim=False):
    """Unlike a sum, `any` and `all` take an empty list of dimensions at its word."""
    return cast(x, torch.bool) if dims == [] else reduce(op, cast(x, torch.bool), dims, keepdim)


def logsumexp(x, dims, keepdim=False):
    x = cast(x, floating(x.dtype))
    peak = reduce(o.MAX, x, dims, keepdim=True)
    peak = where(eq(absolute(peak), math.inf), 0, peak)
    sums = total(exp(x - peak), dims, keepdim)
    return log(sums) + peak.reshape(*sums.shape)


def log_softmax(x, dim, half_to_float):
    shifted = x - reduce(o.MAX, x, dim, keepdim=True)
    return shifted - log(total(exp(shifted), dim, keepdim=True))


def softmax(x, dim, half_to_float):
    weights = exp(x - reduce(o.MAX, x, dim, keepdim=True))
    return weights / total(weights, dim, keepdim=True)


def reduced(losses, reduction):
    return (lambda x: x, mean, total)[reduction](losses)


def loss_gradient(grad, slopes, reduction):
    return slopes * (grad / slopes.size if reduction == 1 else grad)


def huber(x, target, reduction=1, delta=1.0):
    error = absolute(x - target)
    inner = minimum(error, delta)
    return reduced(inner * multiply_add(inner, -0.5, error), reduction)


def huber_backward(grad, x, target, reduction, delta):
    return loss_gradient(grad, clamp(x - target, -delta, delta), reduction)


RULES: dict[str, Any] = {
    "sum": total,
    "mean": mean,
    "var": variance,
    "std": lambda *args, **kwargs: sqrt(variance(*args, **kwargs)),
    "var_mean": lambda x, dims=None, **kw: (variance(x, dims, **kw), mean(x, dims, kw.get("keepdim", False))),
    "linalg_vector_norm": norm,
    "logsumexp": logsumexp,
    "amax max.default": functools.partial(reduce, o.MAX),
    "amin min.default": functools.partial(reduce, o.MIN),
    "max.dim": functools.partial(extreme, o.MAX),
    "min.dim": functools.partial(extreme, o.MIN),
    "argmax": lambda *args: extreme(o.MAX, *args)[1],
    "argmin": lambda *args: extreme(o.MIN, *args)[1],
    "any": functools.partial(truth, o.MAX),
    "all": functools.partial(truth, o.MIN),
    "cumsum": lambda x, dim, dtype=None: cumulate(o.ADD, summable(x, dtype), dim),
    "_softmax": softmax,
    "_softmax_backward_data": lambda grad, y, dim, _: y * (grad - total(grad * y, dim, keepdim=True)),
    "_log_softmax": log_softmax,
    "_log_softmax_backward_data": lambda grad, y, dim, _: grad - exp(y) * total(grad, dim, keepdim=True),
    "mse_loss": lambda x, target, reduction=1: reduced(power(x - target, 2), reduction),
    "mse_loss_backward": lambda grad, x, target, reduction: loss_gradient(grad * 2, x - target, reduction),
    "huber_loss": huber,
    "huber_loss_backward": huber_backward,
    "smooth_l1_loss": lambda x, target, reduction=1, beta=1.0: scaled(huber(x, target, reduction, beta), 1 / beta),
    "smooth_l1_loss_backward": lambda grad, x, y, how, beta: huber_backward(scaled(grad, 1 / beta), x, y, how, beta),
}
