"""Vector types for numba. LLVM splits them into the registers that the processor has.

Left to itself, LLVM vectorises the innermost loop, which in a small triangle is too short to gain.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from biasvar.linalg.kernel import LANES, TILE

Value = Any
"""In annotations: a number, one for each lane, or a tile of those."""


class Vector(types.Type):
    def __init__(self, length: int) -> None:
        super().__init__(f"Vector{length}")
        self.length = length
        self.llvm = ir.VectorType(ir.DoubleType(), length)


GROUP, TILED = Vector(LANES), Vector(TILE * LANES)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def shuffle(builder: Any, first: Any, second: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(positions))(positions))


def widen(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """Repeat a number in every lane, or a group's vector across a tile."""
    if not isinstance(given, Vector):
        number, given = context.cast(builder, value, given, types.float64), Vector(1)
        value = builder.insert_element(given.llvm(None), number, cgutils.int32_t(0))
    return shuffle(builder, value, value, [i % given.length for i in range(wanted.length)])


def _widest(*given: Any) -> Vector | None:
    return max((own for own in given if isinstance(own, Vector)), key=lambda own: own.length, default=None)


def _lane_by_lane(function: Any, count: int, emit: Callable[..., Any]) -> None:
    """Define a function of `count` arguments on vectors, with narrower arguments repeated."""
    typers = {1: lambda a: _widest(a), 2: lambda a, b: _widest(a, b), 3: lambda a, b, c: _widest(a, b, c)}
    type_callable(function)(lambda _: typers[count])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(widen(context, builder, *pair, signature.return_type) for pair in pairs))

    for numbers in range(2**count - 1):
        kinds = (types.Number if numbers >> i & 1 else Vector for i in range(count))
        lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        signature = ir.FunctionType(kind, [kind] * len(values))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f64")
        return builder.call(function, values)

    return emit


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """a b + c, rounded once where the processor can."""


def root(a: Value) -> Value:
    """The square root."""


def with_sign(size: Value, sign: Value) -> Value:
    """As `math.copysign`."""


def unless_zero(test: Value, usual: Value, otherwise: Value) -> Value:
    """`usual` in the lanes where `test` is not zero. A NaN in the value that is not chosen does no harm."""


def larger(a: Value, b: Value) -> Value:
    """The maximum."""


_lane_by_lane(multiply_add, 3, _llvm("fmuladd"))
_lane_by_lane(root, 1, _llvm("sqrt"))
_lane_by_lane(with_sign, 2, _llvm("copysign"))
_lane_by_lane(larger, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_lane_by_lane(
    unless_zero,
    3,
    lambda builder, test, a, b: builder.select(builder.fcmp_unordered("!=", test, test.type(None)), a, b),
)
_lane_by_lane(operator.neg, 1, ir.IRBuilder.fneg)
_lane_by_lane(operator.add, 2, ir.IRBuilder.fadd)
_lane_by_lane(operator.iadd, 2, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, 2, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, 2, ir.IRBuilder.fmul)
_lane_by_lane(operator.truediv, 2, ir.IRBuilder.fdiv)


def _repeated(wanted: Vector) -> Any:
    def repeat(_: Any, value: Any) -> Any:
        return wanted(value), lambda context, builder, _, args: widen(
            context, builder, args[0], value, wanted
        )

    return intrinsic(repeat)


in_all_lanes, in_whole_tile = _repeated(GROUP), _repeated(TILED)


@intrinsic
def lane(_: Any, vector: Any, position: Any) -> Any:
    return types.float64(vector, types.intp), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def sum_of_lanes(_: Any, vector: Any) -> Any:
    """A number for a group's vector, and a vector of `TILE` numbers for a tile. The order is fixed."""
    parts = vector.length // LANES

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # A group's two registers are added first, which needs no shuffle.
        lower_half = [i for i in range(vector.length) if i % LANES < LANES // 2]
        halves = (
            shuffle(builder, args[0], args[0], [i + step for i in lower_half]) for step in (0, LANES // 2)
        )
        value = builder.fadd(*halves)
        while value.type.count > parts:
            even, odd = (list(range(first, value.type.count, 2)) for first in (0, 1))
            value = builder.fadd(shuffle(builder, value, value, even), shuffle(builder, value, value, odd))
        return value if parts > 1 else builder.extract_element(value, cgutils.int32_t(0))

    return (Vector(parts) if parts > 1 else types.float64)(vector), lower


@intrinsic
def plus_squares(_: Any, total: Any, vector: Any) -> Any:
    """A group's vector plus the squares of those in a tile, lane by lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found, whole = args
        for first in range(0, whole.type.count, LANES):
            part = shuffle(builder, whole, whole, list(range(first, first + LANES)))
            found = _llvm("fmuladd")(builder, part, part, found)
        return found

    return GROUP(GROUP, vector), lower
