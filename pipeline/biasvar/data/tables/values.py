"""One argument of a Python call as numbers, or as a column."""

from typing import Any

import numpy as np
import pandas as pd

from biasvar.arrays import Array
from biasvar.data.raw import is_sparse
from biasvar.data.table import Column, input_names
from biasvar.data.tables import categories, columns
from biasvar.data.tables.cells import LARGEST_EXACT_INTEGER, Cells
from biasvar.data.tables.columns import Coded, Kind
from biasvar.data.tables.frames import is_frame, open_frame, to_pandas
from biasvar.data.tables.reading import Reading, naming, output_roles, warn
from biasvar.errors import InputError

MOST_OUTPUTS = 1000


def names_of(x: Any) -> list[str] | None:
    if (given := getattr(x, "columns", None)) is not None:
        return [str(name) for name in given]
    name = getattr(x, "name", None)
    return [name] if isinstance(name, str) and name and np.shape(x)[1:] in ((), (1,)) else None


def as_floats(values: Any) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    given = np.asarray(values)
    if given.dtype.kind in "cmM":
        raise TypeError(f"it has the type {given.dtype}")
    if given.dtype == object:
        given = np.where(pd.isna(given), np.nan, given)
    return given.astype(float, copy=False)


def is_numbers(values: Any) -> bool:
    try:
        as_floats(values)
    except (TypeError, ValueError):
        return False
    return True


def as_matrix(values: Any, name: str) -> Array:
    """(row, column), where a flat sequence is one column. Missing values are NaN."""
    try:
        matrix = as_floats(values)
    except (TypeError, ValueError) as error:
        remedy = "Leave out text and dates" + ", or give a data frame" * name.endswith("x")
        raise InputError(f"{name} must hold real numbers only ({error}). {remedy}.") from None
    matrix = _two_dimensional(matrix, name)
    for row, column in np.argwhere(np.isinf(matrix))[:1]:
        raise InputError(
            f"{name} is {matrix[row, column]} in row {row}, column {column}. Drop or fill such rows."
        )
    return matrix


def _two_dimensional(array: Any, name: str) -> Array:
    if array.ndim > 2:
        raise InputError(
            f"{name} has shape {array.shape}. Give one row per observation, and a column per input."
        )
    return np.asarray(array.reshape(-1, 1) if array.ndim < 2 else array)


def as_pandas(x: Any, names: list[str] | None, name: str = "x") -> Any:
    if isinstance(x, pd.DataFrame):
        return x
    if isinstance(x, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        frame = pd.Series(x).to_frame()
    else:
        array = np.ma.filled(x.astype(object), np.nan) if np.ma.isMaskedArray(x) else x
        # As objects, a list's numbers do not turn into text beside its words.
        array = np.asarray(array, None if hasattr(array, "dtype") else object)
        given = pd.DataFrame(_two_dimensional(array, name))
        frame = given.infer_objects()
        # Beside a NaN, long integers that differ would become one float.
        for column in frame.select_dtypes(float).columns.intersection(
            given.columns[given.dtypes == np.object_]
        ):
            if (frame[column].abs() >= LARGEST_EXACT_INTEGER).any():
                frame[column] = given[column]
    return frame.set_axis(names or input_names(frame.shape[1]), axis="columns")


def typed(cells: Cells, series: Any, reading: Reading) -> tuple[Cells, Kind]:
    """Whatever NumPy takes as numbers is numbers, booleans and numeric text too."""
    if cells.column.kind == "date" or cells.unusable:
        return cells, cells.column.kind
    if cells.text is None and cells.column.kind == "number":
        return cells, "number"
    if not is_numbers(series):
        return cells, columns.kind_of(cells, reading)
    if cells.text is None and not any(isinstance(level, str) for level in cells.column.levels):
        return cells, "number"
    return Cells(Column(cells.name), as_floats(series)), "number"


def per_row(values: Any, role: str, rows: int, reading: Reading, like: Column | None = None) -> Coded:
    """y, the weights, the groups or the order. For test rows, `like` is that of the training rows."""
    name, x = (role, "x") if like is None else (f"test {role}", "test x")
    own = names_of(values) or [role]
    may_be_labels = reading.labels and (like is None or like.kind == "category")
    if role in ("weights", "noise") or (role in reading.outputs and not may_be_labels):
        matrix = as_matrix(values, name)
        _check_rows(matrix.shape, values, name, x, rows)
        return like or Column(own[0]), matrix[:, 0]
    frame = as_pandas(values, None, name)
    _check_rows(frame.shape, values, name, x, rows)
    sheet = open_frame(frame.set_axis(own[:1], axis="columns"))
    cells = sheet.cells(0)
    kind: Kind = "category"
    with naming(name):
        if role == "order":
            cells, kind = columns.as_order(cells, reading)
        elif role == "y" and cells.text is None and cells.column.kind != "category":
            kind = "number"
        return columns.convert([(cells, like or kind)], sheet, reading)[0]


def output_names(y: Any) -> list[str]:
    """Of y's columns, if it has several."""
    y = to_pandas(y)
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    if len(shape) != 2 or shape[1] < 2:
        return []
    if shape[0] == 1 or shape[1] > MOST_OUTPUTS:
        raise InputError(
            f"y has shape {shape}. Give a row for each row of x, and at most {MOST_OUTPUTS:,} outputs."
        )
    names = [str(name) for name in getattr(y, "columns", ())]
    return names if len(set(names)) == shape[1] else [f"y{number + 1}" for number in range(shape[1])]


def outputs(y: Any, names: list[str]) -> dict[str, Any]:
    """y by role. Several outputs, which have these names, each take one."""
    if not names:
        return {"y": y}
    y = to_pandas(y)
    if is_sparse(y) or (matrix := as_matrix(y, "y")).shape[1] != len(names):
        raise InputError(f"y has shape {np.shape(y)}. Give a dense array with {len(names)} outputs.")
    frame = pd.DataFrame(matrix, y.index if isinstance(y, pd.DataFrame) else None, names)
    if isinstance(y, pd.DataFrame) and set(map(str, y.columns)) == set(names):
        frame.columns = list(map(str, y.columns))
    return {role: frame[name] for role, name in zip(output_roles(len(names)), names, strict=True)}


def is_raw(x: Any, *, takes_text: bool) -> bool:
    """Whether x is no table. A Series of few distinct texts is a column of categories."""
    if is_sparse(x) or is_frame(x) or not (hasattr(x, "__len__") and hasattr(x, "__getitem__")):
        return is_sparse(x)
    if isinstance(x := to_pandas(x), pd.Series):
        if (is_numbers(x) and not (takes_text and x.dtype.kind not in "biuf")) or x.dtype.kind == "M":
            return False
        is_plain = all(map(pd.api.types.is_scalar, x.iloc[:100]))
        return takes_text or not is_plain or categories.is_nearly_unique(pd.factorize(x)[0].astype(float))
    if hasattr(x, "ndim"):
        return bool(
            x.ndim > 2
            or (x.ndim == 1 and np.asarray(x).dtype.kind in "OUST" and (takes_text or not is_numbers(x)))
        )
    if not isinstance(x, list | tuple) or not x:
        return False
    if is_numbers(x) and not (takes_text and isinstance(x[0], str)):
        return np.ndim(x[0]) > 1
    # Rows of one length, with text or dates among their numbers, were meant for a table.
    is_rows = all(isinstance(row, list | tuple) and len(row) == len(x[0]) for row in x)
    return takes_text or not is_rows


def _check_rows(shape: tuple[int, ...], values: Any, name: str, x: str, rows: int) -> None:
    if shape != (rows, 1):
        raise InputError(
            f"{name} has shape {np.shape(values)}, but {x} has {rows} rows. Give one value for each row."
        )


def check_pairing(given: dict[str, Any]) -> None:
    """Warn where pairing by position and pairing by index would differ."""
    indexes = {name: v.index for name, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    names = list(indexes)
    for position, name in enumerate(names):
        for first in names[:position]:
            if _is_reordered(indexes[first], indexes[name]):
                warn(
                    f"The indexes of {first} and {name} hold the same labels in another order, and rows are "
                    f"paired by position. To pair them by label, pass {name.replace(' ', '_')}.loc["
                    f"{first.replace(' ', '_')}.index]; to confirm the positions, pass "
                    f"{name.replace(' ', '_')}.to_numpy()."
                )
                break


def _is_reordered(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    return bool(one.isin(other).all() and other.isin(one).all())
