"""What the kernels need from the processor and the C library: calls, atomic cells, and the floating-point mode."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from simd import INT32, INT64, builtin, call_named

X86 = platform.machine() in ("x86_64", "AMD64")


@builtin(lambda target, source, size: types.none)
def copy_bytes(context: Any, builder: Any, signature: Any, target: Any, source: Any, size: Any) -> Any:
    target, source = (builder.inttoptr(end, cgutils.voidptr_t) for end in (target, source))
    cgutils.raw_memmove(builder, target, source, size, 1)
    return context.get_dummy_value()


@builtin(lambda address, args: types.float64)
def call(context: Any, builder: Any, signature: Any, address: Any, args: Any) -> Any:
    """Call the C function at an address, so that the cached code links to no library."""
    args = cgutils.unpack_tuple(builder, args)
    kind = ir.FunctionType(ir.DoubleType(), [arg.type for arg in args])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), args)


@builtin(lambda keep, add: types.int64)
def set_float_mode(context: Any, builder: Any, signature: Any, keep: Any, add: Any) -> Any:
    """Change x86's MXCSR register to `old & keep | add`, and return the old value. Others have fast denormals."""
    if not X86:
        return INT64(0)
    cell = cgutils.alloca_once(builder, INT32)
    address = builder.bitcast(cell, cgutils.voidptr_t)
    call_named(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), address)
    old = builder.zext(builder.load(cell), INT64)
    builder.store(builder.trunc(builder.or_(builder.and_(old, keep), add), INT32), cell)
    call_named(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), address)
    return old


@builtin(lambda cell: types.int64)
def peek(context: Any, builder: Any, signature: Any, cell: Any) -> Any:
    """Read a cell, and see all that its last writer had done."""
    return builder.load_atomic(cell, "acquire", 8)


@builtin(lambda cell, value: types.none)
def post(context: Any, builder: Any, signature: Any, cell: Any, value: Any) -> Any:
    builder.store_atomic(value, cell, "release", 8)
    return context.get_dummy_value()


@builtin(lambda cell, old, new: types.boolean)
def swap(context: Any, builder: Any, signature: Any, cell: Any, old: Any, new: Any) -> Any:
    """Change a cell if it still holds `old`. Of the threads that try, one succeeds."""
    return builder.extract_value(builder.cmpxchg(cell, old, new, "acq_rel", "acquire"), 1)


@builtin(lambda: types.none)
def pause(context: Any, builder: Any, signature: Any) -> Any:
    """While spinning, leave the core to its other hardware thread."""
    if X86:
        call_named(builder, "llvm.x86.sse2.pause", ir.VoidType())
    return context.get_dummy_value()


def stack_room(size: int) -> Any:
    @builtin(lambda: types.int64)
    def room(context: Any, builder: Any, signature: Any) -> Any:
        """The address of `size` bytes that are this thread's own."""
        memory = cgutils.alloca_once(builder, ir.IntType(8), size)
        memory.align = 64
        return builder.ptrtoint(memory, INT64)

    return room
