"""Rules for matrix products, and for small 2-D convolutions as products over a strided copy of their patches."""

from collections.abc import Sequence
from typing import Any

from drlrun.tape.lowering.elementwise import require
from drlrun.tape.lowering.moves import stack
from drlrun.tape.lowering.primitives import Value, copy, matmul, reduce
from drlrun.tape.machine import opcodes as o

MAX_PATCH_ELEMENTS = 2**19  # beyond this the copy falls out of cache, and torch's direct kernels win

Pair = Sequence[int]


def addmm(bias: Value | None, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Value:
    require(beta == alpha == 1)
    return matmul(a, b, bias)


def baddbmm(bias: Value | None, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Value:
    require(beta == alpha == 1 and a.shape[0] <= 64)  # a row per matrix
    bias = bias and bias.expand((*a.shape[:2], b.shape[2]))
    return stack([matmul(a.select(0, i), b.select(0, i), bias and bias.select(0, i)) for i in range(a.shape[0])])


def convolution(x: Value, weight: Value, bias: Value | None, stride: Pair, padding: Pair, *options: object) -> Value:
    _require_plain(x, *options)
    patches = _patches(_padded(x, padding), weight, stride)
    lines = matmul(_matrix(patches, 3), _matrix(weight.permute([0, 2, 3, 1]), 1).transposed, bias)
    return lines.reshape(*patches.shape[:3], weight.shape[0]).permute([0, 3, 1, 2])


def convolution_backward(
    grad: Value, x: Value, weight: Value, _: object, stride: Pair, padding: Pair, *rest: Sequence[bool]
) -> list[Value]:
    *options, wanted = rest
    _require_plain(x, *options)
    lines, filters = _matrix(grad.permute([0, 2, 3, 1]), 3), weight.permute([0, 2, 3, 1])
    patches = _patches(_padded(x, padding), weight, stride)
    weight_grad = matmul(lines.transposed, _matrix(patches, 3)).reshape(*filters.shape).permute([0, 3, 1, 2])
    gradients = [weight_grad, reduce(o.ADD, lines, 0)]
    if wanted[0]:
        parts = matmul(lines, _matrix(filters, 1)).reshape(*patches.shape)
        image = _padded(copy(Value.empty(x.shape, x.dtype), 0), padding)
        for line in range(weight.shape[2]):  # neighbouring patches overlap, so their shares are added in turn
            for column in range(weight.shape[3]):
                place = _patches(image, weight, stride).select(4, column).select(3, line)
                copy(place, place + parts.select(4, column).select(3, line))
        gradients.insert(0, _inside(image, x, padding))
    return [gradient for gradient, is_wanted in zip(gradients[::-1], wanted[::-1], strict=False) if is_wanted][::-1]


def _require_plain(x: Value, *options: object) -> None:
    require(x.ndim == 4 and options == ([1, 1], False, [0, 0], 1))  # dilation, transposed, output padding, groups


def _padded(x: Value, padding: Pair) -> Value:
    """As [image, line, column, channel], so that each line of a patch is one run of memory."""
    count, channels, height, width = x.shape
    image = Value.empty((count, height + 2 * padding[0], width + 2 * padding[1], channels), x.dtype)
    copy(_inside(copy(image, 0) if any(padding) else image, x, padding), x)
    return image


def _inside(image: Value, x: Value, padding: Pair) -> Value:
    return image.narrow(1, padding[0], x.shape[2]).narrow(2, padding[1], x.shape[3]).permute([0, 3, 1, 2])


def _patches(image: Value, weight: Value, stride: Pair) -> Value:
    """[image, line, column, line in patch, column in patch, channel]"""
    (count, height, width, channels), (per_image, per_line, per_column, _) = image.shape, image.strides
    places = (height - weight.shape[2]) // stride[0] + 1, (width - weight.shape[3]) // stride[1] + 1
    strides = per_image, per_line * stride[0], per_column * stride[1], per_line, per_column, 1
    patches = image.strided((count, *places, *weight.shape[2:], channels), strides)
    require(patches.size <= MAX_PATCH_ELEMENTS)
    return patches


def _matrix(x: Value, leading: int) -> Value:
    lines = x.strided(x.shape[:leading], x.strides[:leading]).size
    return x.reshape(lines, x.size // lines)


RULES: dict[str, Any] = {
    "mm": matmul,
    "addmm": addmm,
    "bmm": lambda a, b: baddbmm(None, a, b),
    "baddbmm": baddbmm,
    "mv": lambda a, b: matmul(a, b.unsqueeze(1)).select(1, 0),
    "dot": lambda a, b: matmul(a.unsqueeze(0), b.unsqueeze(1)).reshape(),
    "convolution": convolution,
    "convolution_backward": convolution_backward,
}
