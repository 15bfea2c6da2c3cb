"""What Numba lacks for the kernels: raw pointers, and short vectors with the usual operators.

Explicit vectors compile in a fraction of the time that the auto-vectoriser takes, stay fast when an output
aliases an input, and give the same bits whatever the alignment.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from opcodes import NUMBERS, SQUARE, WIDTH

WIDE = binding.get_host_cpu_features().get("avx512bw", False)
LANES = 32 if WIDE else 16
INT32, INT64 = ir.IntType(32), ir.IntType(64)

# Nothing allocates or raises, so the optimised code needs none of Numba's runtime.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
compiled = njit(**OPTIONS, **NO_WRAPPERS)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def builtin(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Make an IR generator callable from Numba. `typer` maps the arguments' types to the result's."""

    def register(generate: Callable[..., Any]) -> Any:
        type_callable(generate)(lambda _: typer)
        lower_builtin(generate, types.VarArg(types.Any))(lambda *site: generate(*site[:3], *site[3]))
        return generate

    return register


def call_named(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _lanes(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(INT32, len(values)), values)


def _splat(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    value = context.cast(builder, value, kind, vector.dtype)
    single = builder.insert_element(context.get_value_type(vector)(None), value, INT32(0))
    return builder.shuffle_vector(single, single, _lanes([0] * vector.lanes))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The operands, with each scalar spread over a vector of the others' type."""
    return [
        value if isinstance(kind, Vector) else _splat(context, builder, value, kind, _first_vector(*kinds))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    """Both are names of IRBuilder methods, or the symbol of a comparison."""
    compares = not on_integers.isidentifier()

    def typer(a: Any, b: Any) -> Any:
        vector = _first_vector(a, b)
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype, (a, b) = _first_vector(*signature.args).dtype, _vectors(context, builder, signature.args, args)
        if not compares:
            return getattr(builder, on_floats if dtype in types.real_domain else on_integers)(a, b)
        if dtype in types.real_domain:
            return (builder.fcmp_unordered if on_floats == "!=" else builder.fcmp_ordered)(on_floats, a, b)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(on_integers, a, b)

    type_callable(function)(lambda _: typer)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(generate)


for _name in "add", "sub", "mul":
    _define_operator(getattr(operator, _name), f"f{_name}", _name)
for _name, _method in {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "ashr"}.items():
    _define_operator(getattr(operator, _name), _method, _method)
for _name, _symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), _symbol, _symbol)
_define_operator(operator.truediv, "fdiv", "sdiv")


def _float_function(name: str, typer: Callable[..., Any]) -> Any:
    @builtin(typer)
    def generate(context: Any, builder: Any, signature: Any, *args: Any) -> Any:
        args = tuple(_vectors(context, builder, signature.args, args))
        return call_named(builder, f"llvm.{name}.{_suffix(args[0].type)}", args[0].type, *args)

    return generate


fabs, sqrt, floor, rint = (_float_function(name, lambda x: x) for name in ("fabs", "sqrt", "floor", "rint"))
fma = _float_function("fmuladd", lambda a, b, c: _first_vector(a, b, c))


@builtin(lambda mask, a, b: _first_vector(a, b))
def where(context: Any, builder: Any, signature: Any, mask: Any, *choices: Any) -> Any:
    return builder.select(mask, *_vectors(context, builder, signature.args[1:], choices))


@builtin(lambda value, kind: Vector(kind.dtype))
def splat(context: Any, builder: Any, signature: Any, value: Any, _: Any) -> Any:
    return _splat(context, builder, value, signature.args[0], signature.return_type)


@builtin(lambda vector, kind: Vector(kind.dtype))
def convert(context: Any, builder: Any, signature: Any, vector: Any, _: Any) -> Any:
    old, new = signature.args[0].dtype, signature.return_type.dtype
    widens, signed = getattr(old, "bitwidth", 1) < new.bitwidth, getattr(old, "signed", False)
    if old == new:
        return vector
    if old in types.real_domain:
        method = "fptosi" if new not in types.real_domain else "fpext" if widens else "fptrunc"
    elif new in types.real_domain:
        method = "sitofp" if signed else "uitofp"
    else:
        method = "zext" if widens else "trunc"
    return getattr(builder, method)(vector, context.get_value_type(signature.return_type))


@builtin(lambda vector, kind: Vector(kind.dtype))
def reinterpret(context: Any, builder: Any, signature: Any, vector: Any, _: Any) -> Any:
    return builder.bitcast(vector, context.get_value_type(signature.return_type))


@builtin(lambda vector: vector.dtype)
def total(context: Any, builder: Any, signature: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 0:
        low, high = (builder.shuffle_vector(vector, vector, _lanes(range(i, i + half))) for i in (0, half))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, INT32(0))


@builtin(lambda address, kind: types.CPointer(kind.dtype))
def pointer(context: Any, builder: Any, signature: Any, address: Any, _: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(signature.return_type))


@builtin(lambda row: types.UniTuple(types.int64, WIDTH - NUMBERS))
def numbers(context: Any, builder: Any, signature: Any, row: Any) -> Any:
    return cgutils.pack_array(builder, [builder.load(builder.gep(row, [INT64(i)])) for i in range(NUMBERS, WIDTH)])


def _masked(builder: Any, count: Any, lanes: int, access: Callable[[Any], Any]) -> None:
    """Run `access` on the first `count` lanes. Where masks are slow, whole vectors take a branch without one."""
    whole = builder.icmp_signed(">=", count, INT64(lanes))
    bits = builder.select(whole, INT64(-1), builder.not_(builder.shl(INT64(-1), count)))
    mask = builder.bitcast(builder.trunc(bits, ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes))
    if WIDE:
        access(mask)
        return
    with builder.if_else(whole) as branches:
        for branch, chosen in zip(branches, (mask.type([1] * lanes), mask), strict=True):
            with branch:
                access(chosen)


def loader(lanes: int) -> Any:
    @builtin(lambda array, start, count: Vector(array.dtype, lanes))
    def load(context: Any, builder: Any, signature: Any, array: Any, start: Any, count: Any) -> Any:
        """`array[start : start + min(count, lanes)]`, padded with zeros."""
        kind = context.get_value_type(signature.return_type)
        address = builder.bitcast(builder.gep(array, [start]), kind.as_pointer())
        name, result = f"llvm.masked.load.{_suffix(kind)}.p0", cgutils.alloca_once(builder, kind)
        read = functools.partial(call_named, builder, name, kind, address, INT32(1))
        _masked(builder, count, lanes, lambda mask: builder.store(read(mask, kind(None)), result))
        return builder.load(result)

    return load


load = loader(LANES)


@builtin(lambda array, start, count, vector: types.none)
def store(context: Any, builder: Any, signature: Any, array: Any, start: Any, count: Any, vector: Any) -> Any:
    address = builder.bitcast(builder.gep(array, [start]), vector.type.as_pointer())
    name = f"llvm.masked.store.{_suffix(vector.type)}.p0"
    write = functools.partial(call_named, builder, name, ir.VoidType(), vector, address, INT32(1))
    _masked(builder, count, vector.type.count, write)
    return context.get_dummy_value()


@builtin(lambda target, target_line, source, source_line: types.none)
def transpose_square(context: Any, builder: Any, signature: Any, *args: Any) -> Any:
    """Transpose a square of float32 by riffling its lines log2(SQUARE) times. Arguments are in bytes."""
    kind, half = ir.VectorType(ir.FloatType(), SQUARE), SQUARE // 2
    targets, sources = (
        [builder.inttoptr(builder.add(start, builder.mul(line, INT64(i))), kind.as_pointer()) for i in range(SQUARE)]
        for start, line in (args[:2], args[2:])
    )
    lines = [builder.load(source, align=1) for source in sources]
    riffles = [_lanes(first + i // 2 + SQUARE * (i % 2) for i in range(SQUARE)) for first in (0, half)]
    for _ in range(half.bit_length()):
        lines = [builder.shuffle_vector(lines[i], lines[i + half], riffle) for i in range(half) for riffle in riffles]
    for line, target in zip(lines, targets, strict=True):
        builder.store(line, target, align=1)
    return context.get_dummy_value()
