"""Share a table's heavy rows among threads. Each element is computed as one thread would, so the bits are the same.

Heavy rows are cut into parts by lines. The table becomes stages, serial and parallel in turn, and every row goes into
the earliest one that the rows before it allow. So each thread takes its lines of a batch through all layers at once.
"""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

from drlrun.tape.lowering.primitives import Row
from drlrun.tape.machine import native
from drlrun.tape.machine import opcodes as o
from drlrun.tape.views import View

HEAVY_ROW, HEAVY_STAGE = 300, 2000  # nanoseconds; with less work, passing the data between cores takes longer
SHAREABLE = {o.MAP, o.COPY, o.REDUCE, o.TRANSPOSE, o.PRODUCT, o.DOTS}
SERIAL = -1

Parts = dict[int, Row]  # by thread
Access = tuple[int, int, bool, int]  # first byte, past-the-last byte, whether it writes, and the thread


def cost(row: Row) -> int:
    """Roughly, in nanoseconds; 0 for a row that the main thread must run."""
    if row.kernel not in SHAREABLE or row.out is None:
        return 0
    depth = row.numbers[2] if row.kernel in (o.PRODUCT, o.DOTS) else 0
    return max(row.out.size, row.inputs[0].size) // 20 + row.out.size * depth // 100


def share(rows: list[Row], mailboxes: Sequence[int]) -> list[Row]:
    """The same work, for the main thread and the helpers that have these mailboxes."""
    threads = len(mailboxes) + 1
    turns = itertools.cycle(reversed(range(threads)))
    stages: dict[int, list[tuple[Row, Parts]]] = collections.defaultdict(list)
    history, earliest = _History(rows), 0
    for row in rows:
        parts = (_cut(row, threads) or {next(turns): row}) if cost(row) >= HEAVY_ROW else {SERIAL: row}
        if row.kernel == o.TORCH:  # it may touch what no view shows, such as a generator
            earliest = max(stages, default=0)
        stages[history.place(parts, earliest)].append((row, parts))
    table: list[Row] = []
    for number, stage in sorted(stages.items()):
        whole = [row for row, _ in stage]
        if number % 2 and sum(map(cost, whole)) >= HEAVY_STAGE:
            table += _in_parallel([[parts[t] for _, parts in stage if t in parts] for t in range(threads)], mailboxes)
        else:
            table += whole
    return table


def _in_parallel(shares: list[list[Row]], mailboxes: Sequence[int]) -> list[Row]:
    """Offer the helpers their rows, run the main thread's, then wait for each helper or run its rows too."""
    helpers = [(mailbox, rows) for mailbox, rows in zip(mailboxes, shares[1:], strict=True) if rows]
    offers: list[Row] = []
    rest = [*shares[0]]
    for index, (mailbox, rows) in enumerate(helpers):
        rest.append(Row(o.RECLAIM, 0, None, [], (mailbox, native.libc_address("sched_yield"), len(rows))))
        offers.append(Row(o.OFFER, 0, None, [], (mailbox, len(helpers) - index + len(rest), len(rows))))
        rest += rows
    return offers + rest


def _cut(row: Row, threads: int) -> Parts | None:
    """The row in parts, by the lines of its result, or None if it does not come apart."""
    assert row.out
    out, numbers = row.out, list(row.numbers)
    line_strides: list[int | None]  # of the result and each operand; None for one that every part reads whole
    if row.kernel == o.MAP:
        lines = out.shape[out.strides.index(max(out.strides))]
        cell, width, line_strides = 1, out.size // lines, [out.size // lines * step for step in (1, *numbers[2:5])]
    elif row.kernel in (o.PRODUCT, o.DOTS):
        cell, lines, width, line_strides = 0, numbers[0], 1, [numbers[1], numbers[3], None, None]
    elif row.kernel == o.TRANSPOSE:
        cell, lines, width, line_strides = 0, numbers[0], 1, [numbers[2], 1]
    else:
        return None
    grain = o.SQUARE if row.kernel == o.TRANSPOSE or lines >= 8 * o.SQUARE * threads else 4  # a square, or a tile
    bounds = [min(lines, -(-lines * thread // (threads * grain)) * grain) for thread in range(threads + 1)]
    if bounds[1] == lines:
        return None
    parts = {}
    for thread, (first, last) in enumerate(itertools.pairwise(bounds)):
        if first < last:
            numbers[cell] = (last - first) * width
            pairs = zip([out, *row.inputs], line_strides, strict=True)
            views = [
                _without(view, first * stride, (lines - last) * stride) if stride else view for view, stride in pairs
            ]
            parts[thread] = row._replace(out=views[0], inputs=views[1:], numbers=tuple(numbers))
    return parts


def _without(view: View, before: int, after: int) -> View:
    """The stretch of memory that a view covers, less some elements at each end."""
    return view.strided([view.reach - before - after], [1], before)


class _History:
    """The latest stage in which each thread read or wrote each stretch of memory."""

    def __init__(self, rows: list[Row]) -> None:
        self.starts: list[int] = []  # of separate blocks of memory, so that a row is compared with few others
        end = 0
        for first, last in sorted({_bytes(view) for row in rows for view in (*row.inputs, row.out) if view}):
            self.starts += [first] if first >= end else []
            end = max(end, last)
        self.blocks: dict[int, dict[Access, int]] = collections.defaultdict(dict)

    def place(self, parts: Parts, earliest: int) -> int:
        """The first stage for these parts: even for a serial row, and else odd."""
        accesses = [(self.blocks[bisect.bisect(self.starts, x[0])], x) for x in _accesses(parts)]
        stage = earliest
        for block, (start, end, writes, thread) in accesses:
            for (other_start, other_end, wrote, other_thread), other_stage in block.items():
                if (writes or wrote) and start < other_end and other_start < end:
                    stage = max(stage, other_stage + (thread != other_thread))
        stage += stage % 2 == (SERIAL in parts)
        for block, access in accesses:
            start, end, writes, _ = access
            if writes:  # whatever must wait for those must now wait for this
                for covered in [other for other in block if start <= other[0] and other[1] <= end]:
                    del block[covered]
            block[access] = max(stage, block.get(access, 0))
        return stage


def _accesses(parts: Parts) -> Iterator[Access]:
    for thread, row in parts.items():
        yield from ((*_bytes(view), row.kernel == o.TORCH, thread) for view in row.inputs)
        if row.out:
            yield *_bytes(row.out), True, thread


def _bytes(view: View) -> tuple[int, int]:
    buffer, start, end = view.span()
    return buffer.address + start, buffer.address + end
