"""Data frames of pandas and polars."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from biasvar.data.table import Column, Level
from biasvar.data.tables import dates
from biasvar.data.tables.cells import LARGEST_EXACT_INTEGER, Cells, Sheet, of_objects, of_text

_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
_NO_SINGLE_VALUE = (list, dict, set, np.ndarray, complex)


def is_frame(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) or _is_polars(value, "DataFrame", "LazyFrame")


def to_pandas(value: Any) -> Any:
    """Anything that is not of polars or pandas comes back as it is."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return _without_views(value)
    if _is_polars(value, "LazyFrame"):
        value = value.collect()
    if _is_polars(value, "Series"):
        return to_pandas(value.to_frame()).iloc[:, 0]
    if not _is_polars(value, "DataFrame"):
        return value
    # Arrow has no integers of 128 bits.
    wide = [value[name] for name, kind in value.schema.items() if str(kind).endswith("Int128")]
    narrowed = [column.cast(int, strict=False) for column in wide]
    value = value.with_columns(
        narrow if narrow.null_count() == column.null_count() else column.cast(str)
        for column, narrow in zip(wide, narrowed, strict=True)
    )
    return with_exact_integers(value.to_pandas(), lambda name: value[name].to_arrow(), value.columns)


def with_exact_integers(frame: Any, column_of: Callable[[str], Any], names: Iterable[str]) -> Any:
    """Beside a missing value, Arrow gives pandas integers as floats, which merges long ones."""
    for name in set(names) & set(frame.select_dtypes(float).columns):
        if (frame[name].abs() >= LARGEST_EXACT_INTEGER).to_numpy().any():
            exact = column_of(name).to_pandas(types_mapper=_NULLABLE.get)
            frame[name] = exact.array
    return frame


def _is_polars(value: Any, *names: str) -> bool:
    return type(value).__module__.partition(".")[0] == "polars" and type(value).__name__ in names


def _without_views(frame: Any) -> Any:
    """pandas can hold Arrow's views of text, but do nothing with them."""
    if isinstance(frame, pd.Series):
        return (
            _without_views(frame.to_frame()).iloc[:, 0].rename(frame.name) if _is_view(frame.dtype) else frame
        )
    frame = frame.copy(deep=False)
    for i in (i for i, dtype in enumerate(frame.dtypes) if _is_view(dtype)):
        frame.isetitem(i, pa.array(frame.iloc[:, i]).cast(pa.large_string()).to_pandas().array)
    return frame


def _is_view(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_string_view(dtype.pyarrow_dtype)


def open_frame(frame: Any, first_row: int = 0) -> Sheet:
    frame = to_pandas(frame)
    header = [str(name) for name in frame.columns]
    cells = cache(lambda i: of_series(header[i], frame.iloc[:, i]))
    return Sheet(header, cells, np.arange(len(frame)) + first_row)


def of_series(name: str, series: Any) -> Cells:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = _without_arrow(series)
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = tuple(map(_level, dtype.categories.tolist()))
        column = Column(name, "category", levels, "category", categories=levels, ordered=bool(dtype.ordered))
        return Cells(column, np.where(series.isna(), np.nan, series.cat.codes), verbatim=True)
    if types.is_bool_dtype(dtype) or (
        types.is_object_dtype(dtype) and types.infer_dtype(series) == "boolean"
    ):
        column = Column(name, "category", (False, True), "bool" if str(dtype) == "bool" else "boolean")
        return Cells(column, series.astype("boolean").to_numpy(float, na_value=np.nan), verbatim=True)
    if isinstance(dtype, pd.PeriodDtype):
        return Cells(Column(name, "date"), dates.days(series.dt.to_timestamp()))
    if types.is_datetime64_any_dtype(dtype):
        return Cells(Column(name, "date", dtype=str(dtype)), dates.days(series))
    if dtype.kind in "iuf":
        return _of_numbers(name, series)
    if dtype.kind in "cm" or isinstance(dtype, pd.IntervalDtype):
        return Cells(Column(name), np.full(len(series), np.nan), unusable=str(dtype))
    if types.infer_dtype(series) == "string":
        cells = of_text(name, pa.array(series, pa.large_string(), from_pandas=True))
    else:
        objects = series.astype(object).where(series.notna(), None).tolist()
        for kind in (kind for kind in set(map(type, objects)) if issubclass(kind, _NO_SINGLE_VALUE)):
            return Cells(Column(name), np.full(len(series), np.nan), unusable=kind.__name__)
        cells = of_objects(name, objects)
    # Every version of pandas has its own usual type for text, which needs no record.
    usual = cells.text is None or str(dtype) == str(pd.Series(["text"]).dtype)
    return replace(cells, column=Column(name, dtype=None if usual else str(dtype)), verbatim=True)


def _of_numbers(name: str, series: Any) -> Cells:
    values = series.to_numpy(float, na_value=np.nan)
    if series.dtype.kind != "f" and (np.abs(values) >= LARGEST_EXACT_INTEGER).any():
        # As floats, long identifiers that differ would become one group or category.
        return replace(of_text(name, pa.array(series).cast(pa.string())), verbatim=True)
    usual = str(series.dtype) == "float64" or isinstance(series.dtype, pd.SparseDtype)
    return Cells(Column(name, dtype=None if usual else str(series.dtype)), values)


def _without_arrow(series: Any) -> Any:
    return pa.array(series).to_pandas(types_mapper=_NULLABLE.get)


def _level(value: Any) -> Level:
    return value if isinstance(value, str | bool | int | float) else str(value)
