"""A user's table, held as numbers beside what those numbers stand for."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array, Index, Mask
from biasvar.data.raw import Raw

Level = str | float | bool
T = TypeVar("T")

_REMEMBERED: WeakKeyDictionary[Table, dict[Hashable, Any]] = WeakKeyDictionary()
"""Apart from the tables, so that it is not sent to workers."""

PER_ROW = {
    "weights": "weight of each row of the table",
    "groups": "group of each row of the table",
    "order": "place in time of each row of the table",
    "is_test": "whether the row is one of the user's test rows",
    "truth": "noiseless label of each row of the table",
    "splits": "for each fold, the row's place among the training rows from 1, or -1 if it is tested",
    "noise": "noise variance of each row of the table",
}
"""The optional arrays that can change a result. Their order belongs to the store format."""


def label(level: Level) -> str:
    """A category as people write it: 7, not 7.0."""
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def input_names(dimension: int) -> list[str]:
    return ["x"] if dimension == 1 else [f"x{i + 1}" for i in range(dimension)]


@dataclass(frozen=True)
class Column:
    """A number is held as itself, a category as its position in `levels`, and a date as days since 1970.

    A missing value is NaN. Every field is plain JSON, so that a store can hold it.
    """

    name: str
    kind: Literal["number", "category", "date"] = "number"
    levels: tuple[Level, ...] = ()
    """A category's values, sorted."""
    dtype: str | None = None
    """The pandas type in which an estimator gets the column back, where that is not the kind's usual one."""
    categories: tuple[Level, ...] = ()
    """All categories of a pandas Categorical, in their own order."""
    ordered: bool = False

    def __post_init__(self) -> None:
        # JSON gives lists back, and a column must stay hashable.
        object.__setattr__(self, "levels", tuple(self.levels))
        object.__setattr__(self, "categories", tuple(self.categories))


POSITION = Column("position", dtype="position")
"""The one column of a table whose inputs are kept apart, or are unknown."""


def positions(x: Array) -> Index:
    """From the column `POSITION`, which a check of rounding may have moved. (point, 1) -> (point,)"""
    return np.rint(x[:, 0]).astype(np.intp)


class Predictions(NamedTuple):
    """Those that a model made elsewhere, for every row of a table."""

    values: NDArray[Any]
    """(cell, run, row, output). Classes have a probability each, or one number: that of the class if it is
    an integer, and else the probability of the second class."""
    cells: list[str]
    """As `key` names them."""

    @staticmethod
    def key(sample_size: int, settings: dict[str, Any]) -> str:
        own = {name: value if isinstance(value, str) else float(value) for name, value in settings.items()}
        return json.dumps([sample_size, own], sort_keys=True)


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    x: Array  # (row, column)
    response: Column
    y: Array  # (row,), or (row, output) if there are several
    weights: Array | None = None
    groups: Index | None = None
    """Each row's group, numbered from 0 in order of first appearance."""
    order: Array | None = None
    """Each row's place in time. Rows may share one."""
    is_test: Mask | None = None
    """The user's own test rows."""
    named: bool = True
    """Whether the columns' names are the user's own, and not x1, x2 and so on."""
    from_frame: bool = False
    dropped: int = 0
    """How many rows were left out for their missing values, or as comments or titles that look like data."""
    notices: tuple[str, ...] = ()
    """The warnings that reading it gave."""
    outputs: tuple[str, ...] = ()
    """The names of y's columns, if it has several."""
    truth: Array | None = None
    """The noiseless labels, or the true probabilities, if the user knows them. (row, output)"""
    splits: Index | None = None
    """The user's own folds, as `PER_ROW` describes them. (row, fold)"""
    noise: Array | None = None
    """Its variance, if the user knows it."""
    raw: Raw | None = None
    predictions: dict[str, Predictions] = field(default_factory=dict)
    """By model."""
    places: Index | None = None
    """Each row's position in the user's data, where rows were dropped."""
    given: int = 0
    """How many rows the user gave beside test rows of their own, where that is not the table's length."""
    sorted_groups: Array | None = None
    """Each row's group, numbered in the order of the groups' names."""
    row_names: NDArray[Any] | None = None
    """What the user calls each row, where that is not its position: a file's row number, or an index."""

    def remembered(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What every model and stage of a run would otherwise work out again from all rows."""
        known = _REMEMBERED.setdefault(self, {})
        if key not in known:
            known[key] = compute()
        return cast(T, known[key])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def per_row(self) -> dict[str, Any]:
        """The optional arrays that this table has."""
        given = {name: getattr(self, name) for name in PER_ROW}
        return {name: values for name, values in given.items() if values is not None}

    def rows(self, which: Index) -> Table:
        given = self.per_row | {
            name: getattr(self, name) for name in ("places", "row_names", "sorted_groups")
        }
        optional: dict[str, Any] = {
            name: values[which] for name, values in given.items() if values is not None
        }
        optional |= {"places": optional.get("places", which), "given": self.given or len(self.y)}
        return replace(self, x=self.x[which], y=self.y[which], **optional)

    @property
    def group_ranks(self) -> Any:
        """scikit-learn's splitters go by the order of the groups' names."""
        return self.groups if self.sorted_groups is None else self.sorted_groups

    def row_name(self, row: int) -> str:
        known = self.places if self.row_names is None else self.row_names
        return str(row if known is None else known[row])

    def in_order(self, rows: Index) -> Index:
        """Training rows as a model gets them, along the last axis: by time, or with groups as in the table.

        Rows that came sorted by group would let a search's own folds respect the groups by accident.
        """
        if self.order is None:
            return rows if self.groups is None else np.sort(rows)
        return np.take_along_axis(rows, np.lexsort((rows, self.order[rows])), axis=-1)

    def inputs(self, positions: list[int]) -> Table:
        return replace(self, columns=tuple(self.columns[i] for i in positions), x=self.x[:, positions])

    @cached_property
    def digest(self) -> str:
        """Of all that can change a result. A file of plain numbers counts by its numbers alone."""
        numbers = np.ascontiguousarray(np.column_stack([self.x, self.y, *self.per_row.values()]), "<f8")
        numbers[np.isnan(numbers)] = np.nan
        checksum = hashlib.sha256(repr(numbers.shape).encode())
        checksum.update(numbers.reshape(-1).data)
        columns = (*self.columns, self.response)
        if self.from_frame or self.per_row or any(column.kind != "number" for column in columns):
            checksum.update(json.dumps([*map(asdict, columns), *self.per_row, self.from_frame]).encode())
        if self.outputs or self.raw:
            checksum.update(json.dumps([self.outputs, self.raw and self.raw.digest]).encode())
        for name, (values, cells) in self.predictions.items():
            checksum.update(json.dumps([name, cells, values.shape, values.dtype.kind]).encode())
            for run in (run for cell in values for run in cell):
                checksum.update(np.ascontiguousarray(run, "<f8").data)
        return checksum.hexdigest()
