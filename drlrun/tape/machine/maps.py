# mypy: allow-untyped-defs
"""The element-wise kernel, with vectorised exp, log and tanh."""

import math

import opcodes as o
import simd
from numba import float32, float64, int32, int64, uint8
from opcodes import NUMBERS, OUT, A, B, C
from simd import LANES, compiled, convert, fma, load, numbers, pointer, reinterpret, splat, store, where

LN2 = math.log(2)
LN2_HIGH = 355 / 512  # so few bits that its multiples are exact
ROUNDER = 1.5 * 2**23  # adding it leaves a float32's nearest integer in the low bits


@compiled
def power_of_two(n):
    return reinterpret(reinterpret(n + (ROUNDER + 127), int32) << 23, float32)


@compiled
def clamp(x, limit):
    x = where(x > limit, limit, x)
    return where(x < -limit, -limit, x)


@compiled
def float32_function(op, x):
    if op == o.TANH:  # the ratio of polynomials with the least relative error up to |x| = 9, where tanh rounds to 1
        z = where(x * x < 81, x * x, 81)
        above = fma(z, fma(z, fma(z, fma(z, 1.34198259e-08, 2.06612653e-05), 0.00349899624), 0.133839804), 1)
        below = fma(z, fma(z, fma(z, fma(z, 7.80473096e-07, 0.000329103864), 0.025890207), 0.467173019), 1)
        return clamp(x * above / below, 1.0)
    if op == o.EXP:  # 2^n (1 + q), by Taylor's series on what is left of x
        x = clamp(x, 110.0)
        n = fma(x, 1 / LN2, ROUNDER) - ROUNDER
        r = fma(n, LN2_HIGH - LN2, fma(n, -LN2_HIGH, x))
        q = fma(r * r, fma(r, fma(r, fma(r, fma(r, 1 / 720, 1 / 120), 1 / 24), 1 / 6), 1 / 2), r)
        half = simd.floor(n * 0.5)  # two factors reach zero and infinity
        return (q + 1) * power_of_two(half) * power_of_two(n - half)
    # log x = e log 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^e m and m is within √2 of 1.
    denormal = x < 2.0**-126
    bits = reinterpret(where(denormal, x * 2.0**23, x), int32)
    e = (bits - 0x3F3504F3) >> 23
    m = reinterpret(bits - (e << 23), float32)
    s = (m - 1) / (m + 1)
    z = s * s
    series = s * fma(z, fma(z, fma(z, fma(z, 2 / 9, 2 / 7), 2 / 5), 2 / 3), 2)
    result = fma(convert(where(denormal, e - 23, e), float32), LN2, series)
    return where(x < 0, math.nan, where(x == 0, -math.inf, where(x < math.inf, result, x)))


@compiled
def float_op(op, a, b, c):
    if op == o.MULTIPLY_ADD:
        return fma(a, b, c)
    if op == o.LERP:
        return fma(b - a, c, a)
    if op == o.DIV:
        return a / b
    if op == o.TANH_SLOPE:
        return a * (1 - b * b)
    if op == o.GATE:
        return where(b <= c, 0, a)
    if op == o.SQRT:
        return simd.sqrt(a)
    if op == o.ABS:
        return simd.fabs(a)
    return simd.floor(a) if op == o.FLOOR else simd.rint(a)


@compiled
def float32_op(op, a, b, c):
    return float32_function(op, a) if o.EXP <= op <= o.TANH else float_op(op, a, b, c)


@compiled
def integer_op(op, a, b, c):
    if op == o.AND:
        return a & b
    if op == o.OR:
        return a | b
    if op == o.XOR:
        return a ^ b
    return a << b if op == o.SHIFT_LEFT else a >> b


@compiled
def combine(op, a, b):
    if op == o.ADD:
        return a + b
    if op == o.MAX:
        return where((a > b) | (a != a), a, b)
    return where((a < b) | (a != a), a, b)


@compiled
def operand(address, kind, step, i, count):
    """The next elements of a dense operand (step 1), or a single one spread out (step 0)."""
    array = pointer(address, kind)
    return load(array, i, count) if step else splat(array[0], kind)


def make_map(kind, own_op):
    @compiled
    def map_elements(row, op):
        target, a_at, b_at, c_at = row[OUT], row[A], row[B], row[C]
        size, a_step, b_step, c_step = numbers(row)[1:5]
        out = pointer(target, kind)
        for i in range(0, size, LANES):
            count = size - i
            if op <= o.FROM_U8:
                if op == o.FROM_F32:
                    result = convert(load(pointer(a_at, float32), i, count), kind)
                elif op == o.FROM_F64:
                    result = convert(load(pointer(a_at, float64), i, count), kind)
                elif op == o.FROM_I64:
                    result = convert(load(pointer(a_at, int64), i, count), kind)
                else:
                    result = convert(load(pointer(a_at, uint8), i, count), kind)
                store(out, i, count, result)
                continue
            a, b = operand(a_at, kind, a_step, i, count), operand(b_at, kind, b_step, i, count)
            if o.EQ <= op <= o.LE:
                truth = a == b if op == o.EQ else a != b if op == o.NE else a < b if op == o.LT else a <= b
                store(pointer(target, uint8), i, count, convert(truth, uint8))
                continue
            if op == o.MUL:
                result = a * b
            elif op == o.SUB:
                result = a - b
            elif op == o.ADD or o.MAX <= op <= o.MIN:
                result = combine(op, a, b)
            elif op == o.WHERE:
                result = where(operand(c_at, uint8, c_step, i, count) != 0, a, b)
            else:
                result = own_op(op, a, b, operand(c_at, kind, c_step, i, count))
            store(out, i, count, result)

    return map_elements


map_float32, map_float64 = make_map(float32, float32_op), make_map(float64, float_op)
map_int64, map_uint8 = make_map(int64, integer_op), make_map(uint8, integer_op)


def map_row(address):
    """Inlined with a constant op, the loop loses its switch. The ops that see whole layers are worth the code."""
    row = pointer(address, int64)
    op, kind = row[NUMBERS], row[o.TYPE]
    if kind == o.F64:
        map_float64(row, op)
    elif kind == o.I64:
        map_int64(row, op)
    elif kind == o.U8:
        map_uint8(row, op)
    elif op == o.MUL:
        map_float32(row, int64(o.MUL))
    elif op == o.ADD:
        map_float32(row, int64(o.ADD))
    elif op == o.SUB:
        map_float32(row, int64(o.SUB))
    elif op == o.LERP:
        map_float32(row, int64(o.LERP))
    elif op == o.MULTIPLY_ADD:
        map_float32(row, int64(o.MULTIPLY_ADD))
    elif op == o.GATE:
        map_float32(row, int64(o.GATE))
    elif op == o.TANH:
        map_float32(row, int64(o.TANH))
    elif op == o.TANH_SLOPE:
        map_float32(row, int64(o.TANH_SLOPE))
    else:
        map_float32(row, op)
    return 0
