"""Record a function of tensors once, then replay it at compiled speed. docs/tape.md is the guide.

In reading order: `wrapper` takes the calls; `recordings` finds a recording that holds, or makes one; `record` notes the
ATen ops while `watching` notes what Python reads; `lowering` turns the ops into a table of primitives; `replay` hands
that to the interpreter in `machine`. Spare cores take part of a replay through `threads`.
On a GPU, `graph` takes the place of `lowering`, `replay` and `machine`.
"""

from drlrun.tape.engines import engine
from drlrun.tape.history import History
from drlrun.tape.loops import on_arrays, repeat, scan
from drlrun.tape.machine.native import blas_info
from drlrun.tape.machine.native import interpreter as warm_up
from drlrun.tape.threads import divide_cores, use_threads
from drlrun.tape.wrapper import Tape, TapeError

tape = Tape

__all__ = [
    "History",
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
