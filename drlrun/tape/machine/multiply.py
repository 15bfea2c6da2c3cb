# mypy: allow-untyped-defs
"""The kernels for matrix products and transposes."""

import math

import opcodes as o
import simd
from numba import float32, float64
from opcodes import NUMBERS, OUT, A, B, C
from simd import LANES, WIDE, compiled, fma, load, numbers, pointer, splat, store, where
from system import call, stack_room


def make_columns(kind, rows, lanes):
    """For a tile of 4 or 6 rows, whose sums must fit the registers. Its shape does not change the bits."""
    load = simd.loader(lanes)

    @compiled
    def columns(row, j, panel, panel_line):
        """From column j on, one tile's width of the result. `panel` holds those columns of b."""
        out, a, b, c = pointer(row[OUT], kind), pointer(row[A], kind), pointer(panel, kind), pointer(row[C], kind)
        m, n, k, a_line, a_step, _, _, relu = numbers(row)[:8]
        floor, count, last = 0.0 if relu else -math.inf, n - j, m - 1
        bias = load(c, j, count)
        for i0 in range(0, m, rows):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)  # an overhang repeats the last row
            i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = bias
            for p in range(k):
                line, at = load(b, p * panel_line, count), p * a_step
                s0, s1 = fma(a[i0 * a_line + at], line, s0), fma(a[i1 * a_line + at], line, s1)
                s2, s3 = fma(a[i2 * a_line + at], line, s2), fma(a[i3 * a_line + at], line, s3)
                s4, s5 = fma(a[i4 * a_line + at], line, s4), fma(a[i5 * a_line + at], line, s5)
            store(out, i0 * n + j, count, where(s0 < floor, floor, s0))
            store(out, i1 * n + j, count, where(s1 < floor, floor, s1))
            store(out, i2 * n + j, count, where(s2 < floor, floor, s2))
            store(out, i3 * n + j, count, where(s3 < floor, floor, s3))
            if rows == 6:  # or the compiler drops their sums too
                store(out, i4 * n + j, count, where(s4 < floor, floor, s4))
                store(out, i5 * n + j, count, where(s5 < floor, floor, s5))

    return columns


narrow_columns, float64_columns = make_columns(float32, 6, LANES), make_columns(float64, 6, LANES)
WIDEST = 2 * LANES if WIDE else LANES
wide_columns = make_columns(float32, 4, WIDEST) if WIDE else narrow_columns
panel_room = stack_room(4 * WIDEST * o.PANEL_DEPTH)


@compiled
def transpose(target, target_line, source, source_line, lines, size):
    """A [lines, size] matrix of float32 from its transpose: whole squares at once, then the edges."""
    out, a = pointer(target, float32), pointer(source, float32)
    whole_lines, whole_size = lines - lines % o.SQUARE, size - size % o.SQUARE
    for j in range(0, whole_size, o.SQUARE):
        for i in range(0, whole_lines, o.SQUARE):
            to, at = target + 4 * (i * target_line + j), source + 4 * (j * source_line + i)
            simd.transpose_square(to, 4 * target_line, at, 4 * source_line)
    for i in range(whole_lines if whole_size == size else 0, lines):
        for j in range(whole_size if i < whole_lines else 0, size):
            out[i * target_line + j] = a[j * source_line + i]


@compiled
def product(row):
    """out = a @ b + c, with or without ReLU. Columns of a transposed b are laid out anew where they stay in cache."""
    _, n, k, _, _, b_line, b_step = numbers(row)[:7]
    room = panel_room()
    for j in range(0, n, WIDEST):
        panel, panel_line, width = row[B] + 4 * j * b_step, b_line, min(n - j, WIDEST)
        if b_step > 1:
            transpose(room, WIDEST, panel, b_step, k, width)
            panel, panel_line = room, WIDEST
        if width > LANES:
            wide_columns(row, j, panel, panel_line)
        else:
            narrow_columns(row, j, panel, panel_line)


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
    call(row[NUMBERS], (*shape, one, row[A], at + 40, row[B], at + 48, row[C], row[OUT], at + 16))


@compiled
def multiply(row, address):
    if row[o.KERNEL] == o.GEMM:
        gemm(row, address)
    elif row[o.KERNEL] == o.DOTS:
        dots(row, float32) if row[o.TYPE] == o.F32 else dots(row, float64)
    elif row[o.KERNEL] == o.TRANSPOSE:
        planes, lines, size, out_plane, out_line, _, a_plane, _, a_step = numbers(row)[:9]  # as for COPY
        for plane in range(planes):
            transpose(row[OUT] + 4 * plane * out_plane, out_line, row[A] + 4 * plane * a_plane, a_step, lines, size)
    elif row[o.TYPE] == o.F32:
        product(row)
    else:
        _, n, _, _, _, b_line = numbers(row)[:6]
        for j in range(0, n, LANES):
            float64_columns(row, j, row[B] + 8 * j, b_line)
