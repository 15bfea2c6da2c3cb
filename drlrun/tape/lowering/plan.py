"""Make a list of rows cheaper, and give its scratch buffers addresses."""

import collections

import torch

from drlrun.tape.lowering.cost import is_heavy
from drlrun.tape.lowering.primitives import Row, constant
from drlrun.tape.lowering.strands import with_strands
from drlrun.tape.machine import opcodes as o
from drlrun.tape.views import Buffer, View

ALIGNMENT = 64
SPARE_BYTES = 2**18  # that may go unused, to keep two strands apart


def plan(rows: list[Row]) -> tuple[list[Row], torch.Tensor]:
    """The rows worth running, and the scratch memory that they use."""
    rows = with_strands(_without_copies(_fuse_relu(_live(rows))))
    return rows, _allocate(rows)


def _views(row: Row) -> list[View]:
    return [*row.inputs, row.out] if row.out else [*row.inputs]


def _live(rows: list[Row]) -> list[Row]:
    """Drop the rows whose results nothing reads. Those that check something stay."""
    needed: set[Buffer] = set()
    live = []
    for row in reversed(rows):
        if row.out is None or row.kernel >= o.LOCATE or row.out.root in needed or row.out.root.owner is not None:
            live.append(row)
            needed.update(view.root for view in row.inputs)
    return live[::-1]


def _fuse_relu(rows: list[Row]) -> list[Row]:
    """A product that only the next row's ReLU reads applies it while the tile is in registers."""
    readers = collections.Counter(view.root for row in rows for view in row.inputs)
    fused = rows[:1]
    for row in rows[1:]:
        last = fused[-1]
        if last.kernel == o.PRODUCT and row.kernel == o.MAP and row.numbers[0] == o.MAX and last.out:
            x, bound, _ = row.inputs
            alone = x.root.owner is None and readers[x.root] == 1 and x.span() == last.out.span()
            if alone and row.numbers[1] == last.out.size and bound is constant(0, x.dtype):
                fused[-1] = last._replace(out=row.out, numbers=(*last.numbers, True))
                continue
        fused.append(row)
    return fused


def _without_copies(rows: list[Row]) -> list[Row]:
    """Where scratch is last used by a plain copy, compute it at the destination: in-place ops and `cat` become free."""
    uses: dict[Buffer, list[tuple[int, View]]] = collections.defaultdict(list)
    for index, row in enumerate(rows):
        for view in _views(row):
            uses[view.root].append((index, view))
    kept = []
    for index, row in enumerate(rows):
        if row.kernel == o.COPY and row.out and _can_move(rows, index, row.inputs[0], row.out, uses):
            scratch, (home, start, _) = row.inputs[0].root, row.out.span()
            scratch.parent, scratch.address = home, start
            uses[home] += uses.pop(scratch)
        else:
            kept.append(row)
    return kept


def _can_move(rows: list[Row], index: int, source: View, target: View, uses: dict[Buffer, list]) -> bool:
    scratch, (home, start, end) = source.root, target.span()
    whole = end - start == scratch.size == source.size * source.dtype.itemsize
    if scratch.owner is not None or scratch is home or not whole or source.strides != target.strides:
        return False
    first, last = min(at for at, _ in uses[scratch]), max(at for at, _ in uses[scratch])
    for at, view in uses[home]:
        overlaps = first <= at < index and (span := view.span())[1] < end and start < span[2]
        if overlaps and not (at == first and span[1:] == (start, end) and _overwrites_safely(rows[at], view)):
            return False
    return last == index


def _overwrites_safely(row: Row, view: View) -> bool:
    """Whether the row's result may lie exactly over this operand."""
    out = row.out
    if row.kernel != o.MAP or out is None or (out.shape, out.strides) != (view.shape, view.strides):
        return False
    return out.dtype.itemsize == view.dtype.itemsize and out.size * out.dtype.itemsize == out.root.size


def _allocate(rows: list[Row]) -> torch.Tensor:
    """Reuse the most recently freed buffer of the same size, which is likely still in cache.

    A row that reuses a buffer must wait for its last user. So the two strands of a pair share none, and beside such
    a pair the light rows' buffers are not reused.
    """
    scratch = [[root for root in dict.fromkeys(x.root for x in _views(row)) if root.owner is None] for row in rows]
    last_use = {root: index for index, roots in enumerate(scratch) for root in roots}
    free: dict[tuple[int, int | None], list[int]] = collections.defaultdict(list)
    offsets: dict[Buffer, int] = {}
    end, spare = 0, SPARE_BYTES if any(row.strand is not None for row in rows) else 0
    for index, (row, roots) in enumerate(zip(rows, scratch, strict=True)):
        side = None if row.strand is None else row.strand % 2
        dying = [root for root in roots if last_use[root] == index]
        for root in roots:
            if root in offsets:
                continue
            donors = [x for x in dying if x in offsets and x.size == root.size and _can_donate(row, x, root)]
            if donors:
                offsets[root] = offsets[donors[0]]
                dying.remove(donors[0])
            elif free[root.size, side]:
                offsets[root] = free[root.size, side].pop()
            else:
                offsets[root], end = end, end + (root.size // ALIGNMENT + 1) * ALIGNMENT
        for root in dying:
            if root.size <= spare and not is_heavy(row):
                spare -= root.size
            else:
                free[root.size, side].append(offsets[root])
    memory = torch.zeros(end, dtype=torch.uint8)
    for root, offset in offsets.items():
        root.address = memory.data_ptr() + offset
    return memory


def _can_donate(row: Row, old: Buffer, new: Buffer) -> bool:
    reads = [view for view in row.inputs if view.root is old]
    return row.out is not None and row.out.root is new and all(_overwrites_safely(row, view) for view in reads)
