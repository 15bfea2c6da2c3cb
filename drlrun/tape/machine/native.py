"""The machine code behind a replay: the interpreter, compiled once per machine, and the libraries it calls.

The interpreter is cached as an object file and loaded by llvmlite alone. Numba's own cache would cost every run
half a second of imports, and would miss edits to any file but one.
"""

import contextlib
import ctypes
import functools
import hashlib
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import threadpoolctl
import torch

from drlrun.core.files import cache_folder

UNITS = {"maps": "map_row", "kernels": "interpret"}  # modules, with the function that each is compiled for


@functools.cache
def interpreter() -> Any:
    """`kernels.interpret` as a C function."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    host = machine.triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), llvm.llvm_version_info
    key = hashlib.sha256(repr((sources, host)).encode()).hexdigest()
    folder = cache_folder()
    paths = [folder / f"tape-{key[:16]}-{unit}.bin" for unit in UNITS]
    codes = [code for code in map(_read, paths) if code]
    if len(codes) < len(UNITS):
        logging.getLogger("drlrun").warning("Compiling the tape engine for this machine: a few seconds, only once.")
        with ThreadPoolExecutor() as pool:
            codes = list(pool.map(_compile, UNITS))
        _write(dict(zip(paths, codes, strict=True)))
    loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    for code in codes:
        loader.add_object_file(llvm.ObjectFileRef.from_data(code))
    loader.finalize_object()
    function: Any = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)(loader.get_function_address("drlrun_interpret"))
    function.loader = loader  # it owns the code
    return function


def _compile(unit: str) -> bytes:
    settings = {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0", "PYTHONSAFEPATH": ""}
    command = [sys.executable, str(Path(__file__).with_name("build.py")), unit, UNITS[unit]]
    return subprocess.check_output(command, env=os.environ | settings)


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged: LLVM would crash on half a file."""
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return content[32:]
    return None


def _write(codes: dict[Path, bytes]) -> None:
    try:
        for path, code in codes.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError as error:
        logging.getLogger("drlrun").warning(f"Cannot keep it ({error}): set XDG_CACHE_HOME to a writable folder.")


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def libc_address(name: str) -> int:
    return address_of(getattr(ctypes.CDLL("ucrtbase" if os.name == "nt" else None), name))


@functools.cache
def _openblas() -> Any:
    """SciPy's BLAS, loaded only once a product is large enough to need it."""
    from scipy.linalg import cython_blas

    threadpoolctl.threadpool_limits(torch.get_num_threads(), "blas")
    return cython_blas


def blas_address(name: str) -> int:
    capsule, api = _openblas().__pyx_capi__[name], ctypes.pythonapi
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", api))
    return get_pointer(capsule, get_name(capsule))


def use_library_threads(count: int) -> None:
    """Set the threads of torch and of OpenBLAS, which torch's setting does not reach."""
    torch.set_num_threads(count)
    if _openblas.cache_info().currsize:
        threadpoolctl.threadpool_limits(count, "blas")


def blas_info() -> dict[str, Any]:
    """What decides the bits of a large product."""
    return {"core": _blas_core(), "threads": torch.get_num_threads()}


@functools.cache
def _blas_core() -> str | None:
    """NumPy's OpenBLAS, always loaded, picks the same core as SciPy's."""
    return next(filter(None, (library.get("architecture") for library in threadpoolctl.threadpool_info())), None)
