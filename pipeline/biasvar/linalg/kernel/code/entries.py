"""From Python functions to machine code that runs without numba."""

from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types

# Without reference counts or checks for division by zero, the code calls nothing of numba's or Python's.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

compiled: Callable[[Any], Any] = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


def entry(*arguments: Any) -> Callable[[Any], Callable[[], Any]]:
    """Marks what `library.call` may call, with the types of its arguments.

    The name then stands for a function that compiles it to an LLVM module, whose `entry` takes the
    address of the packed arguments.
    """

    def decorate(function: Any) -> Callable[[], Any]:
        inner = compiled(function)

        def unpacking(packed: Any) -> None:
            inner(*packed[0])

        def build() -> Any:
            signature = types.void(types.CPointer(types.Tuple(arguments)))
            built = numba.cfunc(signature, **_OPTIONS)(unpacking)
            module = llvm.parse_assembly(built.inspect_llvm())
            module.get_function(built.native_name).name = "entry"
            return module

        return build

    return decorate
