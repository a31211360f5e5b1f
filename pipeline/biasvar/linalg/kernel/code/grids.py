"""Arrays for numba whose elements may be vectors, and whose indices are never negative or checked.

A grid is what `library.call` packs of a NumPy array: its address, and a length and a stride for each axis.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from biasvar.linalg.kernel import LANES, TILE
from biasvar.linalg.kernel.code.vectors import GROUP, TILED, Vector, shuffle, widen

Grid = Any
"""In annotations. An index gives an element, or a grid without its first axis."""


class GridType(types.Type):
    def __init__(self, element: Any, axes: int) -> None:
        super().__init__(f"Grid({element}, {axes})")
        self.element, self.axes = element, axes

    @property
    def part(self) -> Any:
        return GridType(self.element, self.axes - 1) if self.axes > 1 else self.element


def numbers(axes: int) -> GridType:
    return GridType(types.float64, axes)


def integers(axes: int) -> GridType:
    return GridType(types.int64, axes)


def vectors(axes: int) -> GridType:
    """NumPy sees one more axis, the last, of lanes. The axis before it must be contiguous."""
    return GridType(GROUP, axes)


@register_model(GridType)
class _GridModel(models.StructModel):
    def __init__(self, manager: Any, grid: GridType) -> None:
        axes = [(f"{name}{i}", types.int64) for i in range(grid.axes) for name in ("length", "stride")]
        super().__init__(manager, grid, [("address", types.CPointer(types.uint8)), *axes])


def _address(builder: Any, kind: GridType, grid: Any, *indices: Any) -> Any:
    address = builder.extract_value(grid, 0)
    for axis, index in enumerate(indices):
        contiguous = kind.element == GROUP and axis == kind.axes - 1
        stride = cgutils.intp_t(8 * LANES) if contiguous else builder.extract_value(grid, 2 + 2 * axis)
        address = builder.gep(address, [builder.mul(index, stride)])
    return address


def _load(context: Any, builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, context.get_value_type(kind).as_pointer()), align=8)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=8)


type_callable(len)(lambda _: lambda grid: types.int64 if isinstance(grid, GridType) else None)
type_callable(operator.getitem)(lambda _: lambda grid, i: grid.part if isinstance(grid, GridType) else None)
type_callable(operator.setitem)(
    lambda _: lambda grid, i, value: types.none if isinstance(grid, GridType) else None
)


@lower_builtin(len, GridType)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin(operator.getitem, GridType, types.Integer)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    address = _address(builder, kind, *args)
    if kind.axes == 1:
        return _load(context, builder, address, kind.element)
    later_axes = [builder.extract_value(args[0], i) for i in range(3, 1 + 2 * kind.axes)]
    return cgutils.make_anonymous_struct(builder, [address, *later_axes])


@lower_builtin(operator.setitem, GridType, types.Integer, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A vector that is longer than an element goes into the next ones too."""
    (kind, _, given), (grid, index, value) = signature.args, args
    if kind.element == GROUP and not isinstance(given, Vector):
        value = widen(context, builder, value, given, GROUP)
    _store(builder, _address(builder, kind, grid, index), value)
    return context.get_dummy_value()


def _neighbours(row: Any, kind: Vector) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, _address(builder, row, *args), kind)

    return kind(row, types.intp), lower


@intrinsic
def tile(_: Any, row: Any, first: Any) -> Any:
    """`TILE` neighbouring elements of a contiguous row."""
    return _neighbours(row, TILED if row.element == GROUP else Vector(TILE))


@intrinsic
def along(_: Any, row: Any, first: Any) -> Any:
    """Neighbouring numbers of a contiguous row, one in each lane."""
    return _neighbours(row, GROUP)


@intrinsic
def tile_down(_: Any, matrix: Any, first_row: Any, column: Any) -> Any:
    """`TILE` neighbouring elements of a column. Numbers are repeated in every lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = []
        for step in range(TILE):
            address = _address(builder, matrix, args[0], builder.add(args[1], args[1].type(step)), args[2])
            element = _load(context, builder, address, matrix.element)
            parts.append(widen(context, builder, element, matrix.element, GROUP))
        while len(parts) > 1:
            both = list(range(2 * parts[0].type.count))
            parts = [shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return TILED(matrix, types.intp, types.intp), lower


@intrinsic
def gather(_: Any, values: Any, group: Any, point: Any, column: Any) -> Any:
    """From numbers (replicate, point, column), a group's vector. Spare lanes repeat the last replicate."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (grid, group, point, column), whole = args, cgutils.intp_t
        vector, last = GROUP.llvm(ir.Undefined), builder.sub(builder.extract_value(grid, 1), whole(1))
        for lane in range(LANES):
            replicate = builder.add(builder.mul(group, whole(LANES)), whole(lane))
            replicate = builder.select(builder.icmp_signed("<", replicate, last), replicate, last)
            number = _load(
                context, builder, _address(builder, values, grid, replicate, point, column), types.float64
            )
            vector = builder.insert_element(vector, number, whole(lane))
        return vector

    return GROUP(values, types.intp, types.intp, types.intp), lower
