# mypy: allow-untyped-defs
"""The interpreter: one Numba function that walks a table and runs a small kernel for each row."""

import handover
import opcodes as o
import system
from maps import combine
from multiply import multiply
from numba import float32, float64, int64, types, uint8
from opcodes import OUT, A, B
from simd import LANES, compiled, load, numbers, pointer, splat, store

map_row = types.ExternalFunction("drlrun_map_row", int64(int64))  # compiled apart, at the same time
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
def libm(row):
    out, a, b = pointer(row[OUT], float64), pointer(row[A], float64), pointer(row[B], float64)
    function, size, a_step, b_step = numbers(row)[:4]
    for i in range(size):
        out[i] = system.call(function, (a[i * a_step], b[i * b_step]))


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
    mode = system.set_float_mode(-1, FLUSH_TO_ZERO)  # Adam's moments decay into denormals, which are slow
    turn, index = position // length, position % length
    while position < end:
        address = table + index * o.WIDTH * 8
        row = pointer(address, int64)
        kernel, kind = row[o.KERNEL], row[o.TYPE]
        if kernel == o.MAP:
            map_row(address)
        elif kernel <= o.PUT:
            if kind == o.F32:
                move(row, float32)
            elif kind == o.F64:
                move(row, float64)
            elif kind == o.I64:
                move(row, int64)
            else:
                move(row, uint8)
        elif kernel <= o.GEMM:
            multiply(row, address)
        elif kernel == o.LIBM:
            libm(row)
        elif kernel == o.STREAM:  # this turn's slice of an argument or a result
            size, out_step, a_step = numbers(row)[:3]
            system.copy_bytes(row[OUT] + turn * out_step, row[A] + turn * a_step, size)
        elif kernel == o.OFFER:
            handover.offer(row, address)
        elif kernel == o.RECLAIM:
            done = handover.reclaim(row)
            position, index = position + done, index + done
        elif kernel == o.SERVE:
            handover.serve(row)
        elif not (locate(row) if kernel == o.LOCATE else kernel == o.DIVIDE and divide(row)):
            break
        position += 1
        turn, index = (turn + 1, 0) if index + 1 == length else (turn, index + 1)
    system.set_float_mode(0, mode)
    return position
