"""A table's columns as a model takes them: as 0/1 indicators, or as the data frame that they came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.table import Column, Level, label

if TYPE_CHECKING:
    import pandas as pd

_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Encoding:
    names: tuple[str, ...]
    category_of: tuple[int | None, ...]
    """For each encoded column, the position of the category column that it indicates."""
    sources: tuple[int, ...]
    """For each encoded column, the position of the column that it comes from."""
    codes: tuple[int, ...]
    """For each indicator, the code of its category."""
    has_categories: bool

    def apply(self, x: Array) -> Array:
        """(..., column) -> (..., encoded column)"""
        if not self.has_categories:
            return x
        encoded = np.take(x, np.array(self.sources, int), axis=-1).astype(float, copy=False)
        flags = [i for i, category in enumerate(self.category_of) if category is not None]
        given = encoded[..., flags]
        encoded[..., flags] = np.where(np.isnan(given), np.nan, given == np.array(self.codes))
        return encoded


def indicators(columns: Sequence[Column]) -> Encoding:
    """One 0/1 column for each category but the first, in place of its column."""
    names: list[str] = []
    sources: list[int] = []
    codes: list[int] = []
    for position, column in enumerate(columns):
        own = [column.name]
        if column.kind == "category":
            own = [f"{column.name}={label(level)}" for level in column.levels[1:]]
            codes += range(1, len(column.levels))
        names += own
        sources += [position] * len(own)
    return Encoding(
        names=tuple(names),
        category_of=tuple(i if columns[i].kind == "category" else None for i in sources),
        sources=tuple(sources),
        codes=tuple(codes),
        has_categories=any(column.kind == "category" for column in columns),
    )


def as_frame(columns: Sequence[Column], x: Array) -> "pd.DataFrame":
    """(row, column), with the user's names and types. An unknown category comes back as missing."""
    import pandas as pd

    names = [column.name for column in columns]
    if all(column.kind == "number" and column.dtype is None for column in columns):
        return pd.DataFrame(x, columns=names, copy=True)
    frame = pd.DataFrame({i: _restore(column, x[:, i]) for i, column in enumerate(columns)}, copy=False)
    frame.columns = names
    return frame


def _restore(column: Column, values: Array) -> Any:
    import pandas as pd

    if column.kind == "date":
        return _moments(values, column.dtype)
    if column.kind == "number":
        return _numbers(column, values)
    codes = np.where(np.isnan(values), -1, values).astype(np.intp)
    levels = _levels(column, tuple(map(type, column.levels[:1])))
    if isinstance(levels, np.ndarray) and levels.dtype.kind == "b" and (codes < 0).any():
        levels = pd.array(levels)
    restored = pd.api.extensions.take(levels, codes, allow_fill=True)
    # pandas would otherwise choose its own type for an array of objects.
    return pd.Series(restored, dtype=object) if column.dtype == "object" else restored


@lru_cache(maxsize=1024)
def _levels(column: Column, level_types: tuple[type, ...]) -> Any:
    """The levels in the user's type. Their types are part of the cache's key, since True equals 1."""
    import pandas as pd

    levels: list[Level] = list(column.levels)
    if column.dtype == "category":
        known = set(column.categories)
        every = [*column.categories, *(level for level in levels if level not in known)]
        return pd.Categorical(levels, every, ordered=column.ordered)
    if (column.dtype or "").startswith("datetime64"):
        moments = np.array(levels, "datetime64[us]")
        return _moments((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"), column.dtype)
    series = pd.Series(levels)
    # Test rows may have added a level that the type of the training rows cannot hold.
    if column.dtype is not None and len({isinstance(level, str) for level in levels}) == 1:
        typed = series.astype(column.dtype)
        series = typed if typed.dtype.kind == "f" or typed.tolist() == levels else series
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _numbers(column: Column, values: Array) -> Any:
    import pandas as pd

    if column.dtype is None:
        return values.copy()
    if column.dtype == "category":
        codes = pd.Index(column.categories).astype(float).get_indexer(values)
        return pd.Categorical.from_codes(codes, list(column.categories), ordered=column.ordered)
    dtype = pd.api.types.pandas_dtype(column.dtype)
    gaps = np.isnan(values)
    with np.errstate(invalid="ignore", over="ignore"):
        typed = values.astype(getattr(dtype, "numpy_dtype", dtype))
    is_nullable = not isinstance(dtype, np.dtype)
    # New rows may hold 2.5, or a gap, where the first ones were integers. Those must not be cut.
    if dtype.kind != "f" and not ((typed == values) | (gaps & is_nullable)).all():
        return values.copy()
    return dtype.construct_array_type()(typed, gaps) if is_nullable else typed


def _moments(days: Array, dtype: str | None) -> Any:
    import pandas as pd

    # Days near 20,000 resolve a third of a microsecond, and later ones less, so the fraction goes alone.
    whole = np.floor(days)
    fraction = np.round((days - whole) * _MICROSECONDS_A_DAY).astype("timedelta64[us]")
    moments = whole.astype("datetime64[D]") + fraction
    if dtype is None:
        return moments
    unit, _, zone = dtype.removeprefix("datetime64[").removesuffix("]").partition(", ")
    index = pd.DatetimeIndex(moments).as_unit(unit)
    return (index.tz_localize("UTC").tz_convert(_zone(zone)) if zone else index).array


def _zone(text: str) -> Any:
    """From its name in a pandas type. pandas cannot read back those that it writes for dateutil and pytz."""
    from dateutil import tz

    kind, _, argument = text.removesuffix(")").partition("(")
    if kind == "tzfile":
        path = argument.strip("'\"")
        # Another machine may keep its zones in another folder.
        return tz.gettz(path.rpartition("zoneinfo/")[2]) or tz.gettz(path)
    if kind == "tzoffset":
        return tz.tzoffset(None, int(argument.rpartition(",")[2]))
    if kind == "pytz.FixedOffset":
        return tz.tzoffset(None, 60 * int(argument))
    return {"tzutc": tz.UTC, "tzlocal": tz.tzlocal()}.get(kind, text)
