"""Compile one function of the interpreter, and write its object code to standard output.

    python build.py MODULE FUNCTION

`native` runs this as a script. The kernels import their neighbours directly, to skip the package's import of torch.
"""

import gc
import importlib
import os
import sys
from collections.abc import Callable

from llvmlite import binding as llvm
from numba import cfunc, int64
from simd import OPTIONS


def build(function: Callable[..., int]) -> bytes:
    """Numba's own optimiser is off, as it would go over each kernel again for every caller."""
    llvm.add_symbol("drlrun_map_row", 1)  # Numba links what it compiles, though nothing is run here
    compiled = cfunc(int64(*[int64] * function.__code__.co_argcount), **OPTIONS)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for callee in module.functions:
        if callee.name != compiled.native_name and not callee.is_declaration:
            callee.linkage = "internal"
            callee.add_function_attribute("alwaysinline")
    module.get_function(compiled.native_name).name = f"drlrun_{function.__name__}"
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=3, jit=True)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


if __name__ == "__main__":
    gc.disable()  # the compiler makes millions of objects, and this process is about to end
    sys.stdout.buffer.write(build(getattr(importlib.import_module(sys.argv[1]), sys.argv[2])))
    sys.stdout.flush()
    os._exit(0)
