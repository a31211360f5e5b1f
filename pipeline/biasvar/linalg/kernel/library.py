"""Compiles the kernel once for a machine, keeps the machine code, and calls it.

numba's own cache needs numba, whose import takes a second and 85 MiB in every process. It also misses
changes in the files of called functions. So the machine code is kept here, and LLVM alone loads it.
"""

import ctypes
import hashlib
import importlib
import os
import threading
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from biasvar.arrays import Array
from biasvar.errors import StoppedError
from biasvar.linalg.kernel import LANES

NUMPY = "numpy"
_DIGEST_BYTES = 32

_LOADING = threading.Lock()
_LOADED: dict[str, tuple[Any, Callable[[int], None]]] = {}
"""Each function with the engine that owns its code."""


@cache
def installed() -> str:
    """The fastest backend that this installation has, as a store records it."""
    return f"numba {version('numba')}" if find_spec("numba") else NUMPY


def vectors(*shape: int) -> Array:
    """Zeros with a last axis of lanes added. A vector that straddled cache lines would load at half speed."""
    count = int(np.prod(shape)) * LANES
    memory = np.zeros(count + LANES)
    start = -memory.ctypes.data // 8 % LANES
    return memory[start : start + count].reshape(*shape, LANES).view(_Vectors)


class _Vectors(np.ndarray[Any, Any]):
    """Compiled code takes the last axis of these for its elements."""


def call(name: str, *arguments: NDArray[Any] | int) -> None:
    """Run an entry of `code/`, such as "fits.solve". Other threads run meanwhile."""
    words: list[int] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            assert argument.itemsize == 8
            words.append(argument.ctypes.data)
            for axis in range(argument.ndim - isinstance(argument, _Vectors)):
                words += argument.shape[axis], argument.strides[axis]
        else:
            words.append(argument)
    packed = np.array(words, np.int64)
    with _LOADING:
        if name not in _LOADED:
            _LOADED[name] = _load(name)
    _LOADED[name][1](packed.ctypes.data)


def _load(name: str) -> tuple[Any, Callable[[int], None]]:
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_machine_code(name)))
    engine.finalize_object()
    return engine, ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("entry"))


@cache
def _processor() -> tuple[str, str, str]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    import llvmlite.binding as llvm

    triple, cpu, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def _machine_code(name: str) -> bytes:
    """Of several processes that start at once, one compiles and the others wait for it."""
    code = None
    try:
        path = _folder() / name
        if code := _read(path):
            return code
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{name}.lock")):
            if not (code := _read(path)):
                code = _compile(name)
                path.write_bytes(hashlib.sha256(code).digest() + code)
    except OSError:
        # Without a folder to write to, each process compiles for itself.
        return code or _compile(name)
    return code


def _folder() -> Path:
    """Outside the installation, which may be read-only, and apart for each processor that shares a home."""
    key = hashlib.sha256(repr((installed(), version("llvmlite"), _processor())).encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        key.update(path.read_bytes())
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(home), "biasvar", key.hexdigest()[:16])


def _read(path: Path) -> bytes | None:
    """None also for a file that is half written or damaged."""
    data = path.read_bytes() if path.exists() else b""
    code = data[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == data[:_DIGEST_BYTES] else None


def _compile(name: str) -> bytes:
    file, function = name.split(".")
    try:
        build = getattr(importlib.import_module(f"biasvar.linalg.kernel.code.{file}"), function)
    except ImportError as error:
        raise StoppedError(
            f"The compiled kernel cannot be built: {error}. Reinstall the extra fast, or pass --backend numpy."
        ) from error
    return bytes(_machine().emit_object(build()))
