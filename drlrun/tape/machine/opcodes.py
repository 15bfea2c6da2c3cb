"""The language of the table: what lowering writes and the interpreter reads.

A row is WIDTH integers: kernel, element type, the address written, three addresses read, then the kernel's own numbers.
"""

WIDTH = 16
KERNEL, TYPE, OUT, A, B, C, NUMBERS = range(7)

F32, F64, I64, U8 = range(4)

MAP, COPY, REDUCE, TAKE, PUT, TRANSPOSE, PRODUCT, DOTS, GEMM, LIBM, STREAM = range(11)
OFFER, RECLAIM, SERVE = range(11, 14)  # these pass rows between threads
LOCATE, DIVIDE, TORCH = range(14, 17)  # these can stop: a bad index, a division by zero, an op that torch must run

# What MAP does to each element, grouped by the number of operands.
FROM_F32, FROM_F64, FROM_I64, FROM_U8, ABS, SQRT, FLOOR, ROUND, EXP, LOG, TANH = range(11)
ADD, SUB, MUL, DIV, MAX, MIN, AND, OR, XOR, SHIFT_LEFT, SHIFT_RIGHT, TANH_SLOPE, EQ, NE, LT, LE = range(11, 27)
MULTIPLY_ADD, LERP, GATE, WHERE = range(27, 31)

PANEL_DEPTH = 512  # the most lines of a transposed float32 matrix that PRODUCT takes as it lies
SQUARE = 16  # TRANSPOSE moves squares of this side
