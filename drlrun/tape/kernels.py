# mypy: allow-untyped-defs
"""The interpreter: one Numba function that walks a table and runs a small kernel for each row.

When no compiled copy is cached, `native` runs this file as a script, which prints the LLVM IR. It imports its two
neighbours directly, to skip the package's import of torch.
"""

import gc
import math

import opcodes as o
import simd
from numba import cfunc, float32, float64, int32, int64, njit, uint8
from opcodes import NUMBERS, OUT, A, B, C
from simd import LANES, convert, fma, load, numbers, pointer, reinterpret, splat, store, where

# Nothing allocates or raises, so the optimised code needs none of Numba's runtime.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
compiled = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)

LN2 = math.log(2)
LN2_HIGH = 355 / 512  # so few bits that its multiples are exact
ROUNDER = 1.5 * 2**23  # adding it leaves a float32's nearest integer in the low bits
FLUSH_TO_ZERO = 0x8000


@compiled
def split_exp(x):
    """n and q with exp(x) = 2^n (1 + q), by Taylor's series on what is left of x."""
    n = fma(x, 1 / LN2, ROUNDER) - ROUNDER
    r = fma(n, LN2_HIGH - LN2, fma(n, -LN2_HIGH, x))
    return n, fma(r * r, fma(r, fma(r, fma(r, fma(r, 1 / 720, 1 / 120), 1 / 24), 1 / 6), 1 / 2), r)


@compiled
def power_of_two(n):
    return reinterpret(reinterpret(n + (ROUNDER + 127), int32) << 23, float32)


@compiled
def clamp(x, limit):
    x = where(x > limit, limit, x)
    return where(x < -limit, -limit, x)


@compiled
def float32_function(op, x):
    if op == o.TANH:
        n, q = split_exp(clamp(x + x, 20.0))
        scale = power_of_two(n)
        expm1 = fma(scale, q, scale - 1)
        return expm1 / (expm1 + 2)
    if op == o.EXP:
        n, q = split_exp(clamp(x, 110.0))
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


@compiled
def copy(row, kind):
    out, a = pointer(row[OUT], kind), pointer(row[A], kind)
    planes, lines, size, out_plane, out_line, out_step, a_plane, a_line, a_step = numbers(row)[:9]
    for plane in range(planes):
        for line in range(lines):
            to, at = plane * out_plane + line * out_line, plane * a_plane + line * a_line
            if out_step == 1 and 0 <= a_step <= 1:
                for i in range(0, size, LANES):
                    store(out, to + i, size - i, load(a, at + i, size - i) if a_step else splat(a[at], kind))
            else:
                for i in range(size):
                    out[to + i * out_step] = a[at + i * a_step]


@compiled
def reduce(row, kind):
    """Fold the middle dimension of [outer, length, inner]; `running` keeps every partial result."""
    out, a = pointer(row[OUT], kind), pointer(row[A], kind)
    op, outer, length, inner, running = numbers(row)[:5]
    for block in range(outer):
        for i in range(0, inner, LANES):
            at, count = block * length * inner + i, inner - i
            result = load(a, at, count)
            for _ in range(length - 1):
                if running:
                    store(out, at, count, result)
                at += inner
                result = combine(op, result, load(a, at, count))
            store(out, at if running else block * inner + i, count, result)


@compiled
def take_or_put(row, kind):
    """Move chunks between a dense array and the offsets that LOCATE has checked."""
    out, a, offsets = pointer(row[OUT], kind), pointer(row[A], kind), pointer(row[B], int64)
    chunks, size, accumulate = numbers(row)[:3]
    takes = row[o.KERNEL] == o.TAKE
    for chunk in range(chunks):
        to, at = (chunk * size, offsets[chunk]) if takes else (offsets[chunk], chunk * size)
        if size == 1:
            out[to] = out[to] + a[at] if accumulate else a[at]
            continue
        for i in range(0, size, LANES):
            values = load(a, at + i, size - i)
            store(out, to + i, size - i, values + load(out, to + i, size - i) if accumulate else values)


@compiled
def move(row, kind):
    if row[o.KERNEL] == o.COPY:
        copy(row, kind)
    elif row[o.KERNEL] == o.REDUCE:
        reduce(row, kind)
    else:
        take_or_put(row, kind)


@compiled
def transpose(row):
    lines, size, out_line, a_step = numbers(row)[:4]
    for i in range(0, lines, o.SQUARE):
        for j in range(0, size, o.SQUARE):
            target, source = row[OUT] + 4 * (i * out_line + j), row[A] + 4 * (j * a_step + i)
            simd.transpose_square(target, 4 * out_line, source, 4 * a_step)


@compiled
def product(row, kind):
    """out = a @ b + c, with or without ReLU, a tile at a time. Unlike BLAS it does not repack small matrices."""
    out, a, b, c = pointer(row[OUT], kind), pointer(row[A], kind), pointer(row[B], kind), pointer(row[C], kind)
    m, n, k, a_line, a_step, b_line, relu = numbers(row)[:7]
    floor = splat(0.0 if relu else -math.inf, kind)
    for j in range(0, n, LANES):
        count = n - j
        bias = load(c, j, count)
        for i0 in range(0, m, o.TILE_ROWS):
            last = m - 1  # a tile that overhangs repeats the last row
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = bias
            for p in range(k):
                line, at = load(b, p * b_line + j, count), p * a_step
                s0, s1 = fma(a[i0 * a_line + at], line, s0), fma(a[i1 * a_line + at], line, s1)
                s2, s3 = fma(a[i2 * a_line + at], line, s2), fma(a[i3 * a_line + at], line, s3)
                s4, s5 = fma(a[i4 * a_line + at], line, s4), fma(a[i5 * a_line + at], line, s5)
            store(out, i0 * n + j, count, where(s0 < floor, floor, s0))
            store(out, i1 * n + j, count, where(s1 < floor, floor, s1))
            store(out, i2 * n + j, count, where(s2 < floor, floor, s2))
            store(out, i3 * n + j, count, where(s3 < floor, floor, s3))
            store(out, i4 * n + j, count, where(s4 < floor, floor, s4))
            store(out, i5 * n + j, count, where(s5 < floor, floor, s5))


@compiled
def dots(row, kind):
    """out = a @ b.T + c, one dot product at a time: for results too narrow to fill a tile."""
    out, a, b, c = pointer(row[OUT], kind), pointer(row[A], kind), pointer(row[B], kind), pointer(row[C], kind)
    m, n, k, a_line, b_line = numbers(row)[:5]
    whole = k - k % LANES
    for i in range(m):
        for j in range(n):
            sums = splat(0, kind)
            for p in range(0, whole, LANES):
                sums = fma(load(a, i * a_line + p, LANES), load(b, j * b_line + p, LANES), sums)
            if whole < k:
                sums = fma(load(a, i * a_line + whole, k - whole), load(b, j * b_line + whole, k - whole), sums)
            out[i * n + j] = simd.total(sums) + c[j]


@compiled
def gemm(row, address):
    """BLAS takes every argument by reference, so it reads the row's own cells. C points to 0 and 1."""
    at, one = address + 8 * (NUMBERS + 1), row[C] + (4 if row[o.TYPE] == o.F32 else 8)
    shape = at, at + 8, at + 16, at + 24, at + 32
    simd.call(row[NUMBERS], (*shape, one, row[A], at + 40, row[B], at + 48, row[C], row[OUT], at + 16))


@compiled
def libm(row):
    out, a, b = pointer(row[OUT], float64), pointer(row[A], float64), pointer(row[B], float64)
    function, size, a_step, b_step = numbers(row)[:4]
    for i in range(size):
        out[i] = simd.call(function, (a[i * a_step], b[i * b_step]))


@compiled
def locate(row):
    """out = b + a * stride for indices a, wrapping negative ones. False if one is out of range."""
    out, a, b = pointer(row[OUT], int64), pointer(row[A], int64), pointer(row[B], int64)
    size, lowest, length, stride = numbers(row)[:4]
    for i in range(size):
        if a[i] < lowest or a[i] >= length:
            return False
        out[i] = b[i] + (a[i] + length if a[i] < 0 else a[i]) * stride
    return True


@compiled
def divide(row):
    out, a, b = pointer(row[OUT], int64), pointer(row[A], int64), pointer(row[B], int64)
    _, size, a_step, b_step = numbers(row)[:4]
    for i in range(size):
        if b[i * b_step] == 0:
            return False
        out[i] = a[i * a_step] // b[i * b_step]
    return True


map_float32, map_float64 = make_map(float32, float32_op), make_map(float64, float_op)
map_int64, map_uint8 = make_map(int64, integer_op), make_map(uint8, integer_op)


@compiled
def map_row(row):
    """Inlined with a constant op, the loop loses its switch. The ops that see whole layers are worth the code."""
    op, kind = row[NUMBERS], row[o.TYPE]
    if kind == o.F64:
        map_float64(row, op)
    elif kind == o.I64:
        map_int64(row, op)
    elif kind == o.U8:
        map_uint8(row, op)
    elif op == o.MUL:
        map_float32(row, int64(o.MUL))
    elif op == o.SUB:
        map_float32(row, int64(o.SUB))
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


def interpret(table, length, position, end):
    """Run the table's rows in a cycle from `position` to `end`, and return the position reached."""
    mode = simd.set_float_mode(-1, FLUSH_TO_ZERO)  # Adam's moments decay into denormals, which are slow
    turn, index = position // length, position % length
    while position < end:
        address = table + index * o.WIDTH * 8
        row = pointer(address, int64)
        kernel, kind = row[o.KERNEL], row[o.TYPE]
        if kernel == o.MAP:
            map_row(row)
        elif kernel <= o.PUT:
            if kind == o.F32:
                move(row, float32)
            elif kind == o.F64:
                move(row, float64)
            elif kind == o.I64:
                move(row, int64)
            else:
                move(row, uint8)
        elif kernel == o.TRANSPOSE:
            transpose(row)
        elif kernel == o.PRODUCT:
            product(row, float32) if kind == o.F32 else product(row, float64)
        elif kernel == o.DOTS:
            dots(row, float32) if kind == o.F32 else dots(row, float64)
        elif kernel == o.GEMM:
            gemm(row, address)
        elif kernel == o.LIBM:
            libm(row)
        elif kernel == o.STREAM:  # this turn's slice of an argument or a result
            size, out_step, a_step = numbers(row)[:3]
            simd.copy_bytes(row[OUT] + turn * out_step, row[A] + turn * a_step, size)
        elif not (locate(row) if kernel == o.LOCATE else kernel == o.DIVIDE and divide(row)):
            break
        position += 1
        turn, index = (turn + 1, 0) if index + 1 == length else (turn, index + 1)
    simd.set_float_mode(0, mode)
    return position


if __name__ == "__main__":
    gc.disable()  # the compiler makes millions of objects, and this process is about to end
    function = cfunc("int64(int64, int64, int64, int64)", **OPTIONS)(interpret)
    print(function.native_name, function.inspect_llvm(), sep="\n")
