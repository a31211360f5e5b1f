"""The error of single rows, and the few that hold much of it."""

import json
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import loss_of, prepared, rounding
from biasvar.arrays import Array, Index
from biasvar.errors import InputError
from biasvar.study.stored import settings_of, table_of

FAR = 30
"""A row stands out if its value is this many times the mean of the others."""
STEADY = 0.1
"""The fits agree on a row if its variance is below this share of its error."""
MOST_NAMED = 5
UNLIKELY = 0.1
"""The fits reject a label that gets this multiple of its class's share, while another gets all but this."""


def rows(ds: xr.Dataset) -> xr.Dataset:
    """Give the error of each tested row, at the largest sample size that has a split.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with `keep.rows`, as `decompose` and `from_predictions` give.

    Returns
    -------
    xarray.Dataset
        Along `row`, the position in your data, and the models' dimensions: `label`, the typical `prediction`,
        `expected_error` and `variance`. `name` is the row's index label, or its number in the file. Under a
        loss of probabilities the prediction lies along `class`.

    Examples
    --------
    >>> result = biasvar.from_predictions([[1, 2, 3], [3, 2, 3]], [2, 2, 5])
    >>> biasvar.analysis.rows(result)["expected_error"].round(9).values.tolist()
    [1.0, 0.0, 4.0]
    """
    ds = require_rows(ds)
    table, classes = table_of(ds), np.array(json.loads(ds.attrs.get("classes", "[]")), object)
    assert table is not None
    typical, labels = (
        ds["row_prediction"].reset_coords(drop=True),
        xr.DataArray(table.y, dims=("row", "output")[: table.y.ndim]),
    )
    if len(classes):
        labels = labels.copy(data=classes[class_numbers(ds)])
        winners = typical.fillna(0).argmax("row_output")
        assert isinstance(winners, xr.DataArray)
        typical = typical.rename(row_output="class").assign_coords({"class": classes})
        typical = winners.copy(data=classes[winners]) if loss_of(ds).answer == "class" else typical
    elif table.outputs:
        typical = typical.rename(row_output="output").assign_coords(output=list(table.outputs))
    else:
        typical = typical.isel(row_output=0)
    places = np.arange(len(table.y)) if table.places is None else table.places
    found = xr.Dataset(
        {
            "label": labels,
            "prediction": typical,
            "expected_error": ds["row_error"],
            "variance": ds["row_variance"],
        },
        {"row": places, "name": ("row", places if table.row_names is None else table.row_names)},
    )
    return found.isel(row=tested(ds)).assign_coords(sample_size=rows_size(ds))


def require_rows(ds: xr.Dataset) -> xr.Dataset:
    ds = prepared(ds)
    if "row_error" not in ds or "row" not in ds.dims:
        raise InputError('This result keeps no rows. Run it with keep.rows = true, or keep={"rows": True}.')
    # `squeeze` takes the dimension from a single output.
    typical = ds["row_prediction"]
    return (
        ds
        if "row_output" in typical.dims
        else ds.assign(row_prediction=typical.expand_dims("row_output", -1))
    )


def rows_size(ds: xr.Dataset) -> int:
    return settings_of(ds).grid.rows_at or 0


def tested(ds: xr.Dataset) -> Index:
    return np.flatnonzero(
        ds["row_error"].notnull().any([dim for dim in ds["row_error"].dims if dim != "row"])
    )


def class_numbers(ds: xr.Dataset) -> Index:
    y, count = ds["table_y"].values, len(json.loads(ds.attrs["classes"]))
    present, numbers = np.unique(y, return_inverse=True)
    return numbers if len(present) == count else y.astype(np.intp)


class Outliers(NamedTuple):
    rows: list[int]
    """The worst of them, as rows of the table."""
    total: int
    share: float
    """That all of them hold."""


def _weighted(cell: xr.Dataset, values: Array) -> Array:
    return np.nan_to_num(values) * (cell["table_weights"].values if "table_weights" in cell else 1)


def _far_out(values: Array, count: int, least_share: float) -> Any:
    """The largest values, down to the last that stands out from all below it. At most 1 in 50 may."""
    order = np.argsort(-values, kind="stable")[: max(3, count // 50)]
    below = values.sum() - np.cumsum(values[order])
    stands_out = values[order] > np.maximum(FAR / max(count - len(order), 1), least_share) * below
    return order[: np.flatnonzero(stands_out & (values[order] > 0)).max(initial=-1) + 1]


def unstable(cell: xr.Dataset) -> Outliers | None:
    """The few rows that hold much of one model's variance."""
    values, errors = (_weighted(cell, cell[name].values) for name in ("row_variance", "row_error"))
    count = int(cell["row_error"].count())
    if (
        count < 2 * FAR
        or loss_of(cell).answer == "class"
        or values.sum() <= 0.01 * errors.sum() + count * rounding(cell)
    ):
        return None
    wild = _far_out(errors, count, 0)
    wild = wild[values[wild] >= STEADY * errors[wild]]
    far = np.union1d(_far_out(values, count, 0.03), wild)
    far = far[np.argsort(-values[far], kind="stable")]
    share = values[far].sum() / values.sum()
    return Outliers(far[:MOST_NAMED].tolist(), len(far), float(share)) if share >= 0.1 or len(wild) else None


def always_wrong(cell: xr.Dataset) -> Outliers | None:
    """The rows that one model's fits all get wrong in the same way. The share is of its error."""
    errors, variance = np.nan_to_num(cell["row_error"].values), np.nan_to_num(cell["row_variance"].values)
    count = int(cell["row_error"].count())
    if count < 2 * FAR or errors.sum() <= count * rounding(cell):
        return None
    if loss_of(cell).of_classes:
        typical = cell["row_prediction"].values
        classes = class_numbers(cell)
        own = typical[np.arange(len(typical)), classes] / (np.bincount(classes) / len(classes))[classes]
        # Among many rows, some get an unlikely label by chance. All are named, but only if they are few.
        far = np.flatnonzero((own < UNLIKELY) & (typical.max(axis=1) > 1 - UNLIKELY))
        far = far[np.argsort(own[far], kind="stable")] if len(far) <= count / 10 else far[:0]
    else:
        far = _far_out(errors, count, 0)
        far = far[variance[far] < STEADY * errors[far]]
    weighted = _weighted(cell, errors)
    share = float(weighted[far].sum() / weighted.sum())
    return Outliers(far[:MOST_NAMED].tolist(), len(far), share) if share > 0.005 else None
