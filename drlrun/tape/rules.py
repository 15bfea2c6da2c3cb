# mypy: allow-untyped-defs
"""Each ATen op in terms of the primitives, under the op's name and with its arguments.

A rule returns the result. `lower` casts and broadcasts it, and copies it back for an in-place op.
"""

import functools
import math
from typing import Any

import numpy as np
import torch

from drlrun.tape import opcodes as o
from drlrun.tape.convolution import convolution, convolution_backward
from drlrun.tape.primitives import (
    Value,
    cast,
    copy,
    cumulate,
    divide_integers,
    libm,
    locate,
    matmul,
    pointwise,
    promote,
    reduce,
    where,
)

_OPS = o.SQRT, o.EXP, o.LOG, o.TANH, o.MAX, o.MIN, o.EQ, o.NE, o.MULTIPLY_ADD
sqrt, exp, log, tanh, maximum, minimum, eq, ne, multiply_add = (functools.partial(pointwise, op) for op in _OPS)


def require(condition):
    if not condition:
        raise NotImplementedError


def is_float(*operands):
    return promote(*operands).is_floating_point


def add(a, b, alpha=1):
    if alpha == 1:
        return pointwise(o.ADD, a, b)
    b = cast(b, promote(a, b))
    return multiply_add(b, alpha, a) if is_float(b) else a + b * alpha


def sub(a, b, alpha=1):
    return pointwise(o.SUB, a, b) if alpha == 1 else add(a, b, -alpha)


def scaled(x, factor):
    return x if factor == 1 else x * factor


def absolute(x):
    return pointwise(o.ABS, x) if is_float(x) else where(x < 0, 0 - x, x)


def sign(x):
    return cast(x > 0, x.dtype) - cast(x < 0, x.dtype)


def clamp(x, low=None, high=None):
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def remainder(a, b):
    if not is_float(a, b):
        return a - divide_integers(a, b) * b
    a, b = cast(a, promote(a, b)), cast(b, promote(a, b))
    rest = libm("fmod", a, b)
    return where(ne(rest, 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def divide(a, b, rounding_mode=None):
    require(rounding_mode != "trunc")
    if rounding_mode is None:
        return pointwise(o.DIV, a, b)
    if not is_float(a, b):
        return divide_integers(a, b)
    rest = libm("fmod", a, cast(b, promote(a, b)))
    quotient = pointwise(o.ROUND, (a - rest) / b) - cast(ne(rest, 0) & ((rest < 0) ^ pointwise(o.LT, b, 0)), rest.dtype)
    return where(eq(b, 0), a / b, quotient)


def power(x, exponent):
    if isinstance(x, Value) and not isinstance(exponent, Value):
        x = cast(x, promote(x, exponent))
        if exponent in (1, 2, 3):
            return functools.reduce(Value.__mul__, [x] * int(exponent))
        if exponent in (0.5, -0.5, -1, -2):
            return sqrt(x) if exponent == 0.5 else 1 / power(x, -exponent)
    require(is_float(x, exponent))
    return libm("pow", x, exponent)


def shift(op, x, bits):
    require(x.dtype == torch.int64 and isinstance(bits, int) and 0 <= bits < 64)
    return pointwise(op, x, bits)


def lerp(a, b, weight):
    if isinstance(weight, Value):
        return where(absolute(weight) < 0.5, multiply_add(b - a, weight, a), multiply_add(b - a, weight - 1, b))
    return multiply_add(b - a, weight, a) if abs(weight) < 0.5 else multiply_add(b - a, weight - 1, b)


def sigmoid(x):
    return 1 / (1 + exp(x * -1.0))


def log1p(x):
    if x.dtype != torch.float32:
        return libm("log1p", x)
    rounded = x + 1  # the ratio undoes this rounding
    return where(eq(rounded, 1) | eq(x, math.inf), x, log(rounded) * (x / (rounded - 1)))


def expm1(x):
    if x.dtype != torch.float32:
        return libm("expm1", x)
    half = tanh(x * 0.5)
    return where(x < 1, 2 * half / (1 - half), exp(x) - 1)


def erf(x):
    """In float32, Abramowitz and Stegun's 7.1.26, which is within 2e-7."""
    if x.dtype != torch.float32:
        return libm("erf", x)
    t = 1 / multiply_add(absolute(x), 0.3275911, 1)
    terms = 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0
    value = 1 - functools.reduce(lambda series, term: multiply_add(series, t, term), terms) * exp(-(x * x))
    return where(x < 0, -value, value)


def normal_cdf(x, approximate):
    require(approximate == "none")
    return multiply_add(erf(x * math.sqrt(0.5)), 0.5, 0.5)


def gelu_backward(grad, x, approximate="none"):
    return grad * (normal_cdf(x, approximate) + x * exp(x * x * -0.5) / math.sqrt(2 * math.pi))


def elu(x, alpha=1, scale=1, input_scale=1):
    return scaled(where(x > 0, x, scaled(expm1(scaled(x, input_scale)), alpha)), scale)


def elu_backward(grad, alpha, scale, input_scale, is_result, x):
    below = x + alpha * scale if is_result else scaled(exp(scaled(x, input_scale)), alpha * scale)
    return grad * where(x <= 0, scaled(below, input_scale), scale)


def silu_backward(grad, x):
    gate = sigmoid(x)
    return grad * gate * multiply_add(x, 1 - gate, 1)


def softplus(x, beta=1, threshold=20):
    return where(scaled(x, beta) > threshold, x, scaled(log1p(exp(scaled(x, beta))), 1 / beta))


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


def logsumexp(x, dims, keepdim=False):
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


def addmm(bias, a, b, beta=1, alpha=1):
    require(beta == alpha == 1)
    return matmul(a, b, bias)


def baddbmm(bias, a, b, beta=1, alpha=1):
    require(beta == alpha == 1 and a.shape[0] <= 64)  # a row per matrix
    bias = bias and bias.expand((*a.shape[:2], b.shape[2]))
    return stack([matmul(a.select(0, i), b.select(0, i), bias and bias.select(0, i)) for i in range(a.shape[0])])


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


def logical(op):
    return lambda *operands: pointwise(op, *(cast(x, torch.bool) for x in operands))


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

# Keys are op names, or op.overload; several may share a rule.
_RULES: dict[str, Any] = {
    "clone _to_copy": lambda x, **_: x,
    "copy": lambda x, source, non_blocking=False: source,
    "zero zeros zeros_like new_zeros empty empty_like new_empty empty_strided new_empty_strided": lambda *_, **__: 0,
    "ones ones_like new_ones": lambda *_, **__: 1,
    "fill full full_like new_full scalar_tensor": lambda *args, **_: args[-1],
    "add": add,
    "sub": sub,
    "rsub": lambda a, b, alpha=1: sub(b, a, alpha),
    "mul": functools.partial(pointwise, o.MUL),
    "div": divide,
    "floor_divide": lambda a, b: divide(a, b, "floor"),
    "remainder": remainder,
    "neg": lambda x: 0 - x if x.dtype == torch.uint8 else -x,
    "reciprocal": lambda x: 1 / x,
    "abs": absolute,
    "sign sgn": sign,
    "floor": lambda x: pointwise(o.FLOOR, x),
    "ceil": lambda x: -pointwise(o.FLOOR, -x),
    "round": lambda x: pointwise(o.ROUND, x),
    "pow": power,
    "sqrt": sqrt,
    "rsqrt": lambda x: 1 / sqrt(x),
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log1p": log1p,
    "erf": erf,
    **{name: functools.partial(libm, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "atanh")},
    "lerp": lerp,
    "addcmul": lambda x, a, b, value=1: multiply_add(scaled(a, value), b, x),
    "addcdiv": lambda x, a, b, value=1: add(x, a / b, value),
    "maximum": maximum,
    "minimum": minimum,
    "clamp clamp_min": clamp,
    "clamp_max": minimum,
    "hardtanh": lambda x, low=-1, high=1: clamp(x, low, high),
    "hardtanh_backward": lambda grad, x, low, high: where((x <= low) | (x >= high), 0, grad),
    "where": where,
    "masked_fill": lambda x, mask, value: where(mask, cast(value, x.dtype), x),
    "eq": eq,
    "ne": ne,
    "lt": Value.__lt__,
    "le": Value.__le__,
    "gt": Value.__gt__,
    "ge": Value.__ge__,
    "isnan": lambda x: ne(x, x),
    "isinf": lambda x: eq(absolute(x), math.inf),
    "bitwise_and": Value.__and__,
    "bitwise_or": Value.__or__,
    "bitwise_xor": Value.__xor__,
    "bitwise_not": lambda x: x ^ {torch.bool: True, torch.uint8: 255}.get(x.dtype, -1),
    "bitwise_left_shift __lshift__ __ilshift__": functools.partial(shift, o.SHIFT_LEFT),
    "bitwise_right_shift __rshift__ __irshift__": functools.partial(shift, o.SHIFT_RIGHT),
    "logical_and": logical(o.AND),
    "logical_or": logical(o.OR),
    "logical_xor": logical(o.XOR),
    "logical_not": lambda x: eq(x, False),
    # Activations
    "relu": lambda x: maximum(x, 0),
    "threshold_backward": functools.partial(pointwise, o.GATE),
    "tanh": tanh,
    "tanh_backward": functools.partial(pointwise, o.TANH_SLOPE),
    "sigmoid": sigmoid,
    "sigmoid_backward": lambda grad, y: grad * (1 - y) * y,
    "leaky_relu": lambda x, slope=0.01: where(x > 0, x, x * slope),
    "leaky_relu_backward": lambda grad, x, slope, is_result: where(x > 0, grad, grad * slope),
    "elu": elu,
    "elu_backward": elu_backward,
    "silu": lambda x: x * sigmoid(x),
    "silu_backward": silu_backward,
    "gelu": lambda x, approximate="none": x * normal_cdf(x, approximate),
    "gelu_backward": gelu_backward,
    "softplus": softplus,
    "softplus_backward": lambda g, x, beta, limit: where(scaled(x, beta) > limit, g, g * sigmoid(scaled(x, beta))),
    "log_sigmoid_forward": lambda x: (minimum(x, 0) - log1p(exp(-absolute(x))), 0),
    "log_sigmoid_backward": lambda grad, x, _: grad * sigmoid(-x),
    "_softmax": softmax,
    "_softmax_backward_data": lambda grad, y, dim, _: y * (grad - total(grad * y, dim, keepdim=True)),
    "_log_softmax": log_softmax,
    "_log_softmax_backward_data": lambda grad, y, dim, _: grad - exp(y) * total(grad, dim, keepdim=True),
    # Losses
    "mse_loss": lambda x, target, reduction=1: reduced(power(x - target, 2), reduction),
    "mse_loss_backward": lambda grad, x, target, reduction: loss_gradient(grad * 2, x - target, reduction),
    "huber_loss": huber,
    "huber_loss_backward": huber_backward,
    "smooth_l1_loss": lambda x, target, reduction=1, beta=1.0: scaled(huber(x, target, reduction, beta), 1 / beta),
    "smooth_l1_loss_backward": lambda grad, x, y, how, beta: huber_backward(scaled(grad, 1 / beta), x, y, how, beta),
    # Reductions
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
    "any": lambda x, *args: reduce(o.MAX, cast(x, torch.bool), *args),
    "all": lambda x, *args: reduce(o.MIN, cast(x, torch.bool), *args),
    "cumsum": lambda x, dim, dtype=None: cumulate(o.ADD, summable(x, dtype), dim),
    # Products
    "mm": matmul,
    "addmm": addmm,
    "bmm": lambda a, b: baddbmm(None, a, b),
    "baddbmm": baddbmm,
    "mv": lambda a, b: matmul(a, b.unsqueeze(1)).select(1, 0),
    "dot": lambda a, b: matmul(a.unsqueeze(0), b.unsqueeze(1)).reshape(),
    "convolution": convolution,
    "convolution_backward": convolution_backward,
    # Moving elements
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
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}
