"""A user's own measurements, from whatever arrays, lists or data frames they come in."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.errors import InputError
from biasvar.settings.section import suggest


def input_names(dimension: int) -> list[str]:
    return ["x"] if dimension == 1 else [f"x{i + 1}" for i in range(dimension)]


@dataclass(frozen=True)
class Observations:
    names: list[str]
    x: Array  # (row, input)
    y: Array
    weights: Array | None

    @classmethod
    def of(cls, x: Any, y: Any, weights: Any = None) -> "Observations":
        inputs = as_matrix(x, "x")
        if not inputs.size:
            raise InputError("x is empty. Give at least one row and one column.")
        given = getattr(x, "columns", None)
        if given is None and inputs.shape[1] == 1 and isinstance(getattr(x, "name", None), str):
            given = [x.name]
        names = input_names(inputs.shape[1]) if given is None else [str(name) for name in given]
        labels = _as_column(y, "y", len(inputs))
        if weights is None:
            return cls(names, inputs, labels, None)
        given_rows = cls(names, inputs, labels, theta := _as_column(weights, "weights", len(inputs)))
        # A row of weight zero is no observation: it must neither be scored nor count as a degree of freedom.
        return given_rows.rows(np.flatnonzero(theta))

    def __post_init__(self) -> None:
        if self.weights is not None and (self.weights.min() < 0 or not self.weights.any()):
            raise InputError(
                f"The weights go down to {self.weights.min():g}. They must not be negative, nor all zero."
            )
        if max(np.abs(self.x).max(), np.abs(self.y).max()) > 1e70:
            raise InputError("The data hold values above 1e70, whose products overflow. Rescale them.")

    def rows(self, which: Index) -> "Observations":
        return Observations(
            self.names, self.x[which], self.y[which], None if self.weights is None else self.weights[which]
        )

    def inputs(self, wanted: list[str | int]) -> "Observations":
        """Some of the inputs, by name or position."""
        for column in wanted:
            if column not in self.names and column not in range(len(self.names)):
                raise InputError(f"There is no input {column!r}. {suggest(column, self.names)}")
        positions = [
            self.names.index(column) if isinstance(column, str) else int(column) for column in wanted
        ]
        return replace(self, names=[self.names[i] for i in positions], x=self.x[:, positions])


def as_matrix(values: Any, name: str) -> Array:
    """(row, column), where a flat sequence is one column."""
    try:
        given = (
            np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
        )
        if given.dtype.kind in "cmM":
            raise TypeError(f"it has the type {given.dtype}")
        matrix = given.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers only ({error}). Leave out text and dates.") from None
    if matrix.ndim > 2:
        raise InputError(
            f"{name} has shape {matrix.shape}. Give one row per observation, and a column per input."
        )
    matrix = matrix.reshape(-1, 1) if matrix.ndim < 2 else matrix
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"{name} is {matrix[row, column]} in row {row}, column {column}. Drop or fill such rows."
        )
    return matrix


def _as_column(values: Any, name: str, rows: int) -> Array:
    matrix = as_matrix(values, name)
    if matrix.shape != (rows, 1):
        raise InputError(
            f"{name} has shape {np.shape(values)}, but x has {rows} rows. Give one number for each row."
        )
    return matrix[:, 0]
