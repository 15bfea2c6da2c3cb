"""Record a function of tensors once, then replay it at compiled speed. docs/tape.md is the guide.

In reading order: `wrapper` decides what a call does; `record` notes the ATen ops; `lowering` turns them into a table
of primitives; `replay` hands that to the interpreter in `machine`; `program` asks `guard` whether it still holds.
Spare cores take part of a replay through `threads`.
On a GPU, `graph` takes the place of `lowering`, `replay` and `machine`.
"""

from drlrun.tape.loops import on_arrays, repeat, scan
from drlrun.tape.machine.native import blas_info
from drlrun.tape.machine.native import interpreter as warm_up
from drlrun.tape.threads import divide_cores, use_threads
from drlrun.tape.trees import TapeError
from drlrun.tape.wrapper import Tape, engine

tape = Tape

__all__ = [
    "Tape",
    "TapeError",
    "blas_info",
    "divide_cores",
    "engine",
    "on_arrays",
    "repeat",
    "scan",
    "tape",
    "use_threads",
    "warm_up",
]
