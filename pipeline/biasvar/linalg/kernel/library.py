"""Loads the kernel's machine code, and calls it."""

import ctypes
import math
import re
import struct
import threading
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array
from biasvar.linalg.kernel import LANES

NUMPY = "numpy"
OLDEST_NUMBA = (0, 63)

_LOADING = threading.Lock()


@cache
def installed() -> str:
    """The fastest backend that this installation has, as a store records it."""
    try:
        return f"numba {version('numba')}" if find_spec("numba") else NUMPY
    except PackageNotFoundError:
        return NUMPY


def fault() -> str | None:
    """Why the installed kernel cannot be used. To find out, it is compiled if it was not before."""
    if tuple(map(int, re.findall(r"\d+", version("numba"))[:2])) < OLDEST_NUMBA:
        return f"{installed()} is older than {'.'.join(map(str, OLDEST_NUMBA))}"
    try:
        with _LOADING:
            _engine()
    except Exception as error:  # A broken installation may raise anything.
        return " ".join(str(error).split()).rstrip(".")
    return None


def aligned(*shape: int, allocate: Callable[[int], Array] = np.empty) -> Array:
    """An array that begins with a cache line. A vector that straddled two would load at half speed."""
    count = math.prod(shape)
    memory = allocate(count + LANES)
    start = -memory.ctypes.data // 8 % LANES
    return memory[start : start + count].reshape(shape)


def vectors(*shape: int) -> Array:
    """Zeros with a last axis of lanes added."""
    return aligned(*shape, LANES, allocate=np.zeros).view(_Vectors)


class _Vectors(np.ndarray[Any, Any]):
    """Compiled code takes the last axis of these for its elements."""


def call(name: str, *arguments: NDArray[Any] | int) -> None:
    """Run an entry of `code/`, such as "fits.solve". Other threads run meanwhile."""
    bound(name, *arguments)()


def bound(name: str, *arguments: NDArray[Any] | int) -> Callable[[], None]:
    """For an entry that runs often on the same arrays, and takes no longer than packing them does."""
    words: list[int] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            assert argument.itemsize == 8
            words.append(argument.ctypes.data)
            for axis in range(argument.ndim - isinstance(argument, _Vectors)):
                words += argument.shape[axis], argument.strides[axis]
        else:
            words.append(argument)
    with _LOADING:
        run = partial(_entry(name), struct.pack(f"{len(words)}q", *words))
    run.__dict__["keeps_alive"] = arguments
    return run


@cache
def _entry(name: str) -> Callable[[bytes], None]:
    address = _engine().get_function_address(name)
    assert address, name
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


@cache
def _engine() -> Any:
    """It owns the loaded code."""
    import llvmlite.binding as llvm

    from biasvar.linalg.kernel import machine_code

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine_code.machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code.cached()))
    engine.finalize_object()
    return engine
