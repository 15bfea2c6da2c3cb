# mypy: allow-untyped-defs
"""Rules for arithmetic, comparisons and activations."""

import functools
import math
from typing import Any

import torch

from drlrun.tape.lowering.primitives import (
    Value,
    cast,
    divide_integers,
    libm,
    pointwise,
    promote,
    where,
)
from drlrun.tape.machine import opcodes as o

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
    """From the nearer end, as in torch, so that both ends are exact."""
    if isinstance(weight, Value):
        return where(absolute(weight) < 0.5, pointwise(o.LERP, a, b, weight), pointwise(o.LERP, b, a, 1 - weight))
    return pointwise(o.LERP, a, b, weight) if abs(weight) < 0.5 else pointwise(o.LERP, b, a, 1 - weight)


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


def logical(op):
    return lambda *operands: pointwise(op, *(cast(x, torch.bool) for x in operands))


RULES: dict[str, Any] = {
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
    "addcmul": lambda x, a, b, value=1: multiply_add(scaled(cast(a, promote(x, a, b)), value), b, x),
    "addcdiv": lambda x, a, b, value=1: add(x, cast(a, promote(x, a, b)) / cast(b, promote(x, a, b)), value),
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
}
