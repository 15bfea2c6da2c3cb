"""Record a function of tensors once, then replay it at compiled speed. docs/tape.md is the guide.

In reading order: `wrapper` decides what a call does; `record` notes the ATen ops; `lower` turns them, by `rules`, into
rows of `primitives`; `plan` places the memory; `replay` hands the table to the interpreter in `kernels`; and `program`
asks `guard` whether the recording still holds.
"""

from drlrun.tape.native import blas_info, use_threads
from drlrun.tape.native import interpreter as warm_up
from drlrun.tape.trees import TapeError
from drlrun.tape.wrapper import Tape, engine

tape = Tape

__all__ = ["Tape", "TapeError", "blas_info", "engine", "tape", "use_threads", "warm_up"]
