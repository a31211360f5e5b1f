"""Loads the kernel's machine code, and calls it."""

import ctypes
import math
import re
import threading
from collections.abc import Callable
from functools import cache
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


def vectors(*shape: int) -> Array:
    """Zeros with a last axis of lanes added. A vector that straddled cache lines would load at half speed."""
    count = math.prod(shape) * LANES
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
        function = _entry(name)
    function(packed.ctypes.data)


@cache
def _entry(name: str) -> Callable[[int], None]:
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
