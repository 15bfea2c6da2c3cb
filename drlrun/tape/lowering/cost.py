"""How long a row takes, to tell which are worth another thread."""

from drlrun.tape.lowering.primitives import Row
from drlrun.tape.machine import opcodes as o

HEAVY_ROW = 300  # nanoseconds; with less work, passing the data between cores takes longer
SHAREABLE = {o.MAP, o.COPY, o.REDUCE, o.TRANSPOSE, o.PRODUCT, o.DOTS}


def cost(row: Row) -> int:
    """Roughly, in nanoseconds; 0 for a row that the main thread must run."""
    if row.kernel not in SHAREABLE or row.out is None:
        return 0
    depth = row.numbers[2] if row.kernel in (o.PRODUCT, o.DOTS) else 0
    return max(row.out.size, row.inputs[0].size) // 20 + row.out.size * depth // 100


def is_heavy(row: Row) -> bool:
    return cost(row) >= HEAVY_ROW
