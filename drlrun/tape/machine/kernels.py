# mypy: allow-untyped-defs
"""The interpreter: one Numba function that walks a table and runs a small kernel for each row.

When no compiled copy is cached, `native` runs this file as a script, which prints the LLVM IR. It imports its
neighbours directly, to skip the package's import of torch.
"""

import gc
import math

import opcodes as o
import simd
from maps import combine, map_row
from numba import cfunc, float32, float64, int64, uint8
from opcodes import NUMBERS, OUT, A, B, C
from simd import LANES, OPTIONS, compiled, fma, load, numbers, pointer, splat, store, where

FLUSH_TO_ZERO = 0x8000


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
