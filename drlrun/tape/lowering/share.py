"""Share a table's heavy rows among threads. The bits are the same for any number of them.

Heavy rows are cut into parts by lines, and each strand of a pair has half of the threads. The table becomes stages,
serial and parallel in turn, and every row goes into the earliest one that the rows before it allow. So each thread
takes its lines of a batch through all layers at once.
"""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

from drlrun.tape.lowering.cost import cost, is_heavy
from drlrun.tape.lowering.cut import cut, in_blocks
from drlrun.tape.lowering.primitives import Row
from drlrun.tape.machine import native
from drlrun.tape.machine import opcodes as o

HEAVY_STAGE = 2000  # nanoseconds; with less work, a handover takes longer
SERIAL = -1

Parts = dict[int, Row]  # by thread
Stages = dict[int, list[tuple[Row, Parts]]]  # by number
Access = tuple[int, int, bool, int]  # first byte, past-the-last byte, whether it writes, and the thread


def share(rows: list[Row], mailboxes: Sequence[int]) -> list[Row]:
    """The same work, for the main thread and the helpers that have these mailboxes."""
    threads = len(mailboxes) + 1
    table: list[Row] = []
    for number, stage in sorted(_balanced_stages(rows, threads).items()):
        whole = [row for row, _ in stage]
        if number % 2 and sum(map(cost, whole)) >= HEAVY_STAGE:
            shares = [[parts[thread] for _, parts in stage if thread in parts] for thread in range(threads)]
            table += _in_parallel(list(map(in_blocks, shares)), mailboxes)
        else:
            table += in_blocks(whole)
    return table


def _balanced_stages(rows: list[Row], threads: int) -> Stages:
    """A pair whose strands do not come out side by side is cut by lines after all."""
    paired = {row.strand for row in rows if row.strand is not None and threads % 2 == 0}
    while True:
        stages = _stages(rows, threads, paired)
        present = [paired.intersection(row.strand for row, _ in stage) for stage in stages.values()]
        lonely = {strand // 2 for strands in present for strand in strands if strand ^ 1 not in strands}
        if not lonely:
            return stages
        paired = {strand for strand in paired if strand // 2 not in lonely}


def _stages(rows: list[Row], threads: int, paired: set[int]) -> Stages:
    turns = itertools.cycle(reversed(range(threads)))
    stages: Stages = collections.defaultdict(list)
    history, earliest = _History(rows), 0
    checked = stored = 0  # the latest stages that can fail, and that write lasting memory: these keep their order
    for row in rows:
        parts = {SERIAL: row}
        if row.strand in paired:
            parts = dict(enumerate(cut(row, threads // 2), start=row.strand % 2 * threads // 2))
        elif is_heavy(row):
            pieces = cut(row, threads)
            parts = dict(enumerate(pieces)) if len(pieces) > 1 else {next(turns): row}
        if row.kernel == o.TORCH:  # it may touch what no view shows, such as a generator
            earliest = max(stages, default=0)
        checks, stores = row.kernel >= o.LOCATE, bool(row.out and row.out.root.owner is not None)
        number = history.place(parts, max(earliest, stored * checks, checked * stores))
        checked, stored = max(checked, number * checks), max(stored, number * stores)
        stages[number].append((row, parts))
    return stages


def _in_parallel(shares: list[list[Row]], mailboxes: Sequence[int]) -> list[Row]:
    """Offer the helpers their rows, run the main thread's, then wait for each helper or run its rows too."""
    helpers = [(mailbox, rows) for mailbox, rows in zip(mailboxes, shares[1:], strict=True) if rows]
    offers: list[Row] = []
    rest = [*shares[0]]
    for index, (mailbox, rows) in enumerate(helpers):
        rest.append(Row(o.RECLAIM, 0, None, [], (mailbox, native.libc_address("sched_yield"), len(rows))))
        distance = len(helpers) - index + len(rest)  # from the offer to the first of its rows
        offers.append(Row(o.OFFER, 0, None, [], (mailbox, distance, len(rows))))
        rest += rows
    return offers + rest


class _History:
    """The latest stage in which each thread read or wrote each stretch of memory."""

    def __init__(self, rows: list[Row]) -> None:
        self.starts: list[int] = []  # of separate blocks of memory, so that a row is compared with few others
        end = 0
        for first, last in sorted({view.extent() for row in rows for view in (*row.inputs, row.out) if view}):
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
        is_parallel = stage % 2 == 1
        stage += is_parallel == (SERIAL in parts)
        for block, access in accesses:
            start, end, writes, _ = access
            if writes:  # whatever must wait for those must now wait for this
                for covered in [other for other in block if start <= other[0] and other[1] <= end]:
                    del block[covered]
            block[access] = max(stage, block.get(access, 0))
        return stage


def _accesses(parts: Parts) -> Iterator[Access]:
    for thread, row in parts.items():
        yield from ((*view.extent(), row.kernel == o.TORCH, thread) for view in row.inputs)
        if row.out:
            yield *row.out.extent(), True, thread
