"""Cutting a row into parts by the lines of its result. Each element is computed as before, so no bit changes."""

import itertools

from drlrun.tape.lowering.primitives import Row
from drlrun.tape.machine import opcodes as o
from drlrun.tape.views import View

BLOCK = 2**14  # elements; a few arrays of this length stay in a core's own cache


def cut(row: Row, count: int, flat: bool = False) -> list[Row]:
    """At most `count` parts. Rows with as many lines are cut at the same places; a `flat` one has a line an element."""
    assert row.out
    out, numbers = row.out, list(row.numbers)
    strides: list[int]  # from line to line, of the result and each operand; 0 for one that every part reads whole
    if row.kernel == o.MAP:
        lines = out.size if flat or not out.shape else out.shape[out.strides.index(max(out.strides))]
        cell, width, strides = 1, out.size // lines, [out.size // lines * step for step in (1, *numbers[2:5])]
    elif row.kernel in (o.PRODUCT, o.DOTS):
        cell, lines, width, strides = 0, numbers[0], 1, [numbers[1], numbers[3], 0, 0]
    elif row.kernel in (o.COPY, o.TRANSPOSE) and min(*numbers[3:9]) >= 0:
        cell = max(range(3), key=lambda loop: numbers[3 + loop])
        lines, width, strides = numbers[cell], 1, [numbers[3 + cell], numbers[6 + cell]]
    else:
        return [row]
    grain = o.SQUARE if row.kernel == o.TRANSPOSE or lines >= 8 * o.SQUARE * count else 4  # a square, or a tile
    bounds = sorted({min(lines, -(-lines * part // (count * grain)) * grain) for part in range(count + 1)})
    parts = []
    for first, last in itertools.pairwise(bounds):
        numbers[cell] = (last - first) * width
        pairs = zip([out, *row.inputs], strides, strict=True)
        views = [_trimmed(view, first * stride, (lines - last) * stride) if stride else view for view, stride in pairs]
        parts.append(row._replace(out=views[0], inputs=views[1:], numbers=tuple(numbers)))
    return parts


def _trimmed(view: View, before: int, after: int) -> View:
    """The stretch of memory that a view covers, less some elements at each end."""
    return view.strided([view.reach - before - after], [1], before)


def in_blocks(rows: list[Row]) -> list[Row]:
    """Take each run of long element-wise rows a block at a time, so that it makes one pass over memory."""
    table: list[Row] = []
    for size, group in itertools.groupby(rows, lambda row: row.numbers[1] if row.kernel == o.MAP else 0):
        run = list(group)
        if size > 2 * BLOCK and len(run) > 1 and _aligned(run):
            run = [
                part
                for block in zip(*(cut(row, size // BLOCK, flat=True) for row in run), strict=True)
                for part in block
            ]
        table += run
    return table


def _aligned(run: list[Row]) -> bool:
    """Whether each element's fate depends on no other: what one row writes, the rest touch exactly or not at all."""
    written = {row.out.extent() for row in run if row.out}
    touched = written | {view.extent() for row in run for view in row.inputs}
    return all(a == b or a[1] <= b[0] or b[1] <= a[0] for a in written for b in touched)
