"""From Python functions to machine code that runs without numba."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numba
from numba import types

# Without reference counts or checks for division by zero, the code calls nothing of numba's or Python's.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

compiled: Callable[[Any], Any] = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


class Entry(NamedTuple):
    function: Any
    arguments: tuple[Any, ...]

    def module(self, name: str) -> Any:
        """For LLVM. Its function of that name takes the address of the packed arguments."""
        inner = compiled(self.function)

        def unpacking(packed: Any) -> None:
            inner(*packed[0])

        built = numba.cfunc(types.void(types.CPointer(types.Tuple(self.arguments))), **_OPTIONS)(unpacking)
        module = llvm.parse_assembly(built.inspect_llvm())
        module.get_function(built.native_name).name = name
        for own in (*module.functions, *module.global_variables):
            if own.name != name and not own.is_declaration:
                own.linkage = "internal"
        return module


def entry(*arguments: Any) -> Callable[[Any], Entry]:
    """Marks what `library.call` may call, with the types of its arguments."""
    return lambda function: Entry(function, arguments)


def linked(*files: ModuleType) -> Any:
    """One LLVM module with the entries of these files, each named like "fits.solve"."""
    first, *others = (
        own.module(f"{file.__name__.rpartition('.')[-1]}.{name}")
        for file in files
        for name, own in vars(file).items()
        if isinstance(own, Entry)
    )
    for module in others:
        first.link_in(module)
    return first
