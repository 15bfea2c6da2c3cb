"""The few operations that the interpreter knows. Each appends rows to the table being written, and returns a `Value`.

Whatever they cannot express raises NotImplementedError, and that op then runs in torch.
"""

import contextvars
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from drlrun.tape.machine import native
from drlrun.tape.machine import opcodes as o
from drlrun.tape.views import Shape, View, dense_strides

TYPES = {torch.float32: o.F32, torch.float64: o.F64, torch.int64: o.I64, torch.uint8: o.U8, torch.bool: o.U8}
FLOAT_OPS = o.ABS, o.FLOOR, o.ROUND, o.MULTIPLY_ADD, o.LERP, o.GATE, o.TANH_SLOPE
SHORT = 16  # a dimension shorter than this is better not the innermost loop
LARGE_PRODUCT = 2**27  # multiply-adds from which OpenBLAS's packing pays


class Row(NamedTuple):
    kernel: int
    kind: int
    out: View | None
    inputs: Sequence[View]
    numbers: Sequence[int] = ()
    note: Any = None  # for Python: the op that torch runs, or which argument or result streams
    strand: int | None = None  # strands 2n and 2n + 1 can run side by side


ROWS: contextvars.ContextVar[list[Row]] = contextvars.ContextVar("rows")


def emit(kernel: int, dtype: torch.dtype, out: "Value", inputs: Sequence[View], numbers: Sequence[int]) -> "Value":
    if dtype not in TYPES:
        raise NotImplementedError(dtype)
    ROWS.get().append(Row(kernel, TYPES[dtype], out, inputs, numbers))
    return out


def _operator(op: int, reflected: bool = False) -> Any:
    return (lambda a, b: pointwise(op, b, a)) if reflected else (lambda a, b: pointwise(op, a, b))


class Value(View):
    """A view with torch's arithmetic, so that a lowering reads like its formula."""

    __slots__ = ()
    __add__ = __radd__ = _operator(o.ADD)
    __mul__ = __rmul__ = _operator(o.MUL)
    __sub__, __rsub__ = _operator(o.SUB), _operator(o.SUB, reflected=True)
    __truediv__, __rtruediv__ = _operator(o.DIV), _operator(o.DIV, reflected=True)
    __lt__, __gt__ = _operator(o.LT), _operator(o.LT, reflected=True)
    __le__, __ge__ = _operator(o.LE), _operator(o.LE, reflected=True)
    __and__, __or__, __xor__ = _operator(o.AND), _operator(o.OR), _operator(o.XOR)

    def __neg__(self) -> "Value":
        return self * -1

    def clone(self, strides: Shape | None = None) -> "Value":
        return copy(Value.empty(self.shape, self.dtype, strides), self)

    def reshape(self, *shape: int) -> "Value":
        return (self if self.contiguous else self.clone()).strided(shape, dense_strides(shape))


def constant(number: float, dtype: torch.dtype) -> Value:
    return _constant(number, dtype, repr(number))  # 0.0 == -0.0, but their texts differ


@functools.lru_cache(1024)
def _constant(number: float, dtype: torch.dtype, _: str) -> Value:
    return Value.of(torch.tensor(number, dtype=dtype))


def promote(*operands: Any) -> torch.dtype:
    """torch's rule: the highest category wins; within it, tensors with dimensions rank first and numbers last."""
    ranked = []
    for x in operands:
        dtype = x.dtype if isinstance(x, View) else {bool: torch.bool, int: torch.int64}.get(type(x))
        dtype, rank = dtype or torch.get_default_dtype(), 1 + bool(x.shape) if isinstance(x, View) else 0
        ranked.append(((2 if dtype.is_floating_point else dtype != torch.bool, rank, dtype.itemsize), dtype))
    return max(ranked, key=lambda pair: pair[0])[1]


def floating(dtype: torch.dtype) -> torch.dtype:
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def cast(x: Any, dtype: torch.dtype | None) -> Value:
    if not isinstance(x, Value):
        return constant(x, dtype or promote(x))
    if dtype is None or x.dtype == dtype:
        return x
    if x.size > 1 and not any(x.strides):  # one number, spread out: the kernel would read on past it
        return cast(x.strided((), ()), dtype).expand(x.shape)
    if dtype == torch.bool:
        return pointwise(o.NE, x, 0)
    if dtype == torch.uint8 and x.dtype.is_floating_point:
        x = cast(x, torch.int64)
    return _map(o.MAP, o.FROM_F32 + TYPES[x.dtype], dtype, dtype, x)


def pointwise(op: int, *operands: Any) -> Value:
    dtype = promote(*operands)
    if op in (o.DIV, o.SQRT, o.EXP, o.LOG, o.TANH):
        dtype = floating(dtype)
    if dtype == torch.float64 and o.EXP <= op <= o.TANH:
        return libm(("exp", "log", "tanh")[op - o.EXP], *operands)
    if not dtype.is_floating_point and op in FLOAT_OPS:
        raise NotImplementedError(dtype)
    op = o.OR if (op, dtype) == (o.ADD, torch.bool) else op
    return _map(o.MAP, op, dtype, torch.bool if o.EQ <= op <= o.LE else dtype, *(cast(x, dtype) for x in operands))


def where(condition: Value, a: Any, b: Any) -> Value:
    dtype = promote(a, b)
    return _map(o.MAP, o.WHERE, dtype, dtype, cast(a, dtype), cast(b, dtype), condition)


def libm(name: str, *operands: Any) -> Value:
    """A function of C's maths library, one float64 at a time."""
    wide, dtype = torch.float64, floating(promote(*operands))
    return cast(_map(o.LIBM, native.libc_address(name), wide, wide, *(cast(x, wide) for x in operands)), dtype)


def divide_integers(a: Any, b: Any) -> Value:
    """Rounds down."""
    dtype = promote(a, b)
    return cast(
        _map(o.DIVIDE, 0, torch.int64, torch.int64, *(cast(cast(x, dtype), torch.int64) for x in (a, b))), dtype
    )


def _map(kernel: int, op: int, dtype: torch.dtype, result: torch.dtype, *operands: Value) -> Value:
    """The kernels take flat arrays and single numbers, so any other operand is first copied to the result's layout."""
    shapes = {x.shape for x in operands if x.shape} or {()}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    out = Value.empty(shape, result, next((x.strides for x in operands if x.shape == shape and x.dense), None))
    inputs = [x.expand(shape) if any(x.strides) else x for x in operands]
    inputs = [x.clone(out.strides) if any(x.strides) and x.strides != out.strides else x for x in inputs]
    inputs += [constant(0, dtype)] * (3 - len(inputs))
    return emit(kernel, dtype, out, inputs, (op, out.size, *(any(x.strides) for x in inputs)))


def copy(out: Value, source: Any) -> Value:
    source = cast(source, out.dtype).expand(out.shape)
    if out.size == 0:
        return out
    if source.buffer is out.buffer:
        source = source.clone()
    loops: list[tuple[int, int, int]] = []
    for size, to, at in sorted(zip(out.shape, out.strides, source.strides, strict=True), key=lambda loop: -loop[1]):
        if loops and loops[-1][1:] == (size * to, size * at):
            loops[-1] = (loops[-1][0] * size, to, at)
        elif size > 1:
            loops.append((size, to, at))
    kernel = o.COPY
    across = [loop for loop in loops[:-1] if loop[2] == 1 and loop[0] >= o.SQUARE]  # along which the source is dense
    if out.dtype == torch.float32 and across and loops[-1][1] == 1 < loops[-1][2] and loops[-1][0] >= o.SQUARE:
        loops.remove(across[0])
        kernel, loops = o.TRANSPOSE, [*loops[:-1], across[0], loops[-1]]
    elif loops and loops[-1][0] < (4 if loops[-1][1] == 1 and loops[-1][2] in (0, 1) else SHORT):
        loops.sort(key=lambda loop: loop[0])
    loops[:-1] = sorted(loops[:-1], key=lambda loop: loop[0]) if len(loops) > 3 and kernel == o.COPY else loops[:-1]
    sizes, tos, ats = zip(*([(1, 0, 0)] * (3 - len(loops)) + loops), strict=True)
    for index in itertools.product(*map(range, sizes[:-3])):  # the kernel has three loops
        ends = [
            x.strided(sizes[-3:], steps[-3:], sum(map(int.__mul__, index, steps)))
            for x, steps in ((out, tos), (source, ats))
        ]
        emit(kernel, out.dtype, ends[0], ends[1:], (*sizes[-3:], *tos[-3:], *ats[-3:]))
    return out


def reduce(op: int, x: Value, dims: Any = None, keepdim: bool = False) -> Value:
    """Fold with ADD, MAX or MIN over some dimensions, by default over all."""
    dims = [dims] if isinstance(dims, int) else dims
    dims = sorted({dim % x.ndim for dim in dims}) if dims and x.ndim else list(range(x.ndim))
    kept = [dim for dim in range(x.ndim) if dim not in dims]
    shape = [1 if dim in dims else size for dim, size in enumerate(x.shape) if keepdim or dim in kept]
    count, length = math.prod(shape), math.prod(x.shape[dim] for dim in dims)
    if length == 1:
        return x.reshape(*shape)
    lines = x.permute(kept + dims)
    if op == o.ADD and x.dtype.is_floating_point and length >= SHORT and count < SHORT * length and lines.contiguous:
        ones = Value.of(torch.ones(length, 1, dtype=x.dtype))
        return matmul(lines.reshape(count, length), ones).reshape(*shape)
    outer, inner = math.prod(x.shape[: dims[0]]), math.prod(x.shape[dims[-1] + 1 :])
    if not (x.contiguous and outer * length * inner == x.size and inner >= min(count, SHORT)):
        x, outer, inner = x.permute(dims + kept).reshape(length, count), 1, count
    return emit(o.REDUCE, x.dtype, Value.empty(tuple(shape), x.dtype), [x], (op, outer, length, inner, False))


def cumulate(op: int, x: Value, dim: int) -> Value:
    dim %= x.ndim
    numbers = op, math.prod(x.shape[:dim]), x.shape[dim], math.prod(x.shape[dim + 1 :]), True
    return emit(o.REDUCE, x.dtype, Value.empty(x.shape, x.dtype), [x.reshape(*x.shape)], numbers)


def matmul(a: Value, b: Value, bias: Value | None = None) -> Value:
    """`a @ b + bias` for two matrices, by whichever kernel should take the fewest cycles."""
    (m, k), n = a.shape, b.shape[1]
    if not a.dtype.is_floating_point:
        raise NotImplementedError(a.dtype)

    def tile_cost(rows: int, columns: int, right: Value) -> float:
        return -(-rows // 4) * -(-columns // 32) * (4 * k + 14) + _packing_cost(right)

    dots = m * n * (k / 16 + 6) + _packing_cost(a) + _packing_cost(b.transposed)
    tiles, flipped = tile_cost(m, n, b), tile_cost(n, m, a.transposed) + m * n
    large = m * n * k >= LARGE_PRODUCT and min(m, n, k) >= 32
    if bias is not None and (large or flipped < min(dots, tiles) or bias.expand((m, n)).strides[0]):
        return matmul(a, b) + bias
    if large:
        return _gemm(a, b)
    if flipped < min(dots, tiles):
        return matmul(b.transposed, a.transposed).transposed.reshape(m, n)
    line = Value.of(torch.zeros(n, dtype=a.dtype)) if bias is None else bias.expand((m, n)).select(0, 0).reshape(n)
    out = Value.empty((m, n), a.dtype)
    if dots < tiles:
        a, b = _packed(a), _packed(b.transposed)
        return emit(o.DOTS, a.dtype, out, [a, b, line], (m, n, k, a.strides[0], b.strides[0]))
    b = b if b.dtype == torch.float32 and b.strides[0] == 1 < b.strides[1] and k <= o.PANEL_DEPTH else _packed(b)
    return emit(o.PRODUCT, a.dtype, out, [a, b, line], (m, n, k, *a.strides, b.strides[0], b.strides[1] or 1))


def _packing_cost(matrix: Value) -> int:
    if matrix.strides[1] == 1 or matrix.shape[1] == 1:
        return 0
    return matrix.size // (1 if min(matrix.shape) < o.SQUARE else 3)


def _packed(matrix: Value) -> Value:
    return matrix.clone() if _packing_cost(matrix) else matrix


def _gemm(a: Value, b: Value) -> Value:
    """BLAS is column-major, so it is asked for the transpose: b.T @ a.T."""
    (m, k), n = a.shape, b.shape[1]
    factors = [x if x.dense else x.clone() for x in (b, a)]
    flags, leads = [ord("N" if x.contiguous else "T") for x in factors], [max(x.strides) for x in factors]
    numbers = native.blas_address("sgemm" if a.dtype == torch.float32 else "dgemm"), *flags, n, m, k, *leads
    scales = Value.of(torch.tensor([0, 1], dtype=a.dtype))
    return emit(o.GEMM, a.dtype, Value.empty((m, n), a.dtype), [*factors, scales], numbers)


class Places(NamedTuple):
    """Checked offsets of equal chunks in `target`, which together have `shape`."""

    target: Value
    shape: Shape
    offsets: Value

    def take(self) -> Value:
        out, chunks = Value.empty(self.shape, self.target.dtype), self.offsets.size
        return emit(o.TAKE, out.dtype, out, [self.target, self.offsets], (chunks, out.size // chunks, False))

    def put(self, source: Any, accumulate: bool = False) -> Value:
        if accumulate and self.target.dtype == torch.bool:
            raise NotImplementedError(torch.bool)
        source, chunks = cast(source, self.target.dtype).expand(self.shape), self.offsets.size
        source = source.clone() if source.buffer is self.target.buffer else source.reshape(*self.shape)
        numbers = chunks, source.size // chunks, accumulate
        return emit(o.PUT, source.dtype, self.target, [source, self.offsets], numbers)


def locate(x: Value, frame: Value, indices: dict[int, Value], wrap: bool = False) -> Places:
    """Where indices into some dimensions of `x` point. `frame` has the result's shape and the other strides of `x`."""
    indices = {dim: index.expand(frame.shape) for dim, index in indices.items()}
    if any(index.dtype != torch.int64 for index in indices.values()):
        raise NotImplementedError("masks")
    rank, dense = frame.ndim, dense_strides(frame.shape)
    while (
        rank and frame.strides[rank - 1] == dense[rank - 1] and not any(i.strides[rank - 1] for i in indices.values())
    ):
        rank -= 1  # trailing dimensions that no index touches move as one chunk
    starts = np.zeros((), np.int64)
    for size, stride in zip(frame.shape[:rank], frame.strides, strict=False):
        starts = starts[..., None] + stride * np.arange(size)
    offsets = Value.of(torch.from_numpy(starts))
    for dim, index in indices.items():
        flat = index.strided(frame.shape[:rank], index.strides[:rank]).reshape(offsets.size)
        numbers = flat.size, -x.shape[dim] * wrap, x.shape[dim], x.strides[dim]
        offsets = emit(o.LOCATE, torch.int64, Value.empty(flat.shape, torch.int64), [flat, offsets], numbers)
    return Places(x, frame.shape, offsets)
