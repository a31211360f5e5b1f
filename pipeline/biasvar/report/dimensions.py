"""Which dimension of the grid plays which part in a chart, and what it is called there."""

from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import axes_of, excess_parameters, grid_dims, is_numeric, model_dims
from biasvar.arrays import Array
from biasvar.report.names import coordinate, label, plain_key

RATIO = "p/m"
"""What a chart can run along in place of the dimension on which the parameters or the sample size grow."""


def ratio_dim(ds: xr.Dataset) -> str:
    """That dimension, if there is one."""
    if excess_parameters(ds) is None:
        return ""
    dims = [dim for dim in swept(ds) if dim in (*ds["n_params"].dims, "sample_size") and is_numeric(ds, dim)]
    return max(dims, key=lambda dim: ds.sizes[dim], default="")


def along_ratio(ds: xr.Dataset, dim: str) -> xr.Dataset:
    """One curve, with p/m in place of its dimension."""
    ratio = (ds["n_params"] / ds["sample_size"]).broadcast_like(ds[dim])
    return ds.assign_coords({RATIO: (dim, ratio.values)}).swap_dims({dim: RATIO}).sortby(RATIO)


def swept(ds: xr.Dataset) -> list[str]:
    return [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1]


def counts_parameters(ds: xr.Dataset, dim: str) -> bool:
    return "n_params" in ds.coords and dim in ds["n_params"].dims


def leading_dim(ds: xr.Dataset) -> str:
    """The model's axis along which it gains parameters, or else the first that the study names."""
    own = model_dims(ds)
    growing = [dim for dim in own if counts_parameters(ds, dim)]
    named = ["candidate"] if "candidate" in own else list(axes_of(ds)) or own
    first = next(iter(growing or named), "")
    return first if first in own else ""


def main_dim(ds: xr.Dataset) -> str:
    """The model's leading axis if it has a curve's worth of values, else the longest dimension."""
    leading = leading_dim(ds)
    if leading and ds.sizes[leading] > 3:
        return leading
    return max(swept(ds), key=lambda dim: ds.sizes[dim], default="")


def path_dim(ds: xr.Dataset) -> str:
    """An axis along which the model keeps its terms, such as a penalty's strength, or else the main one."""
    own = [dim for dim in swept(ds) if dim in model_dims(ds) and is_numeric(ds, dim)]
    return next((dim for dim in own if not counts_parameters(ds, dim)), main_dim(ds))


def across_dim(ds: xr.Dataset, along: str) -> str:
    """A heat map's horizontal dimension: one with several values, and the leading one if possible."""
    others = [dim for dim in grid_dims(ds) if dim != along]
    return max(others, key=lambda dim: (ds.sizes[dim] > 1, dim == leading_dim(ds)), default="")


def fixed(ds: xr.Dataset) -> dict[str, Any]:
    """The dimensions that have one value, but for placeholders, which mean nothing."""
    real = [dim for dim, axis in axes_of(ds).items() if not axis.idle]
    dims = [dim for dim in ("candidate", *real, "sample_size") if dim in ds.variables]
    return {dim: ds[dim].item() for dim in dims if ds[dim].size == 1}


def axis_label(ds: xr.Dataset, dim: str) -> str:
    if dim == RATIO:
        return "parameters for each training point, p/m"
    if dim == "sample_size":
        return "sample size m" + (", in groups" if "table_groups" in ds else ", in rows" * ("table_y" in ds))
    axis = axes_of(ds).get(dim)
    if axis and dim == "degree" and not axis.mapped and dim not in axis.label:
        return f"degree ({axis.label})"  # Sentences call it the degree.
    return plain_key(axis.label) if axis else label(ds, dim)


def short_label(ds: xr.Dataset, dim: str) -> str:
    """For a title, where room is short."""
    if dim == "sample_size":
        return "m"
    axis = axes_of(ds).get(dim)
    if not axis or label(ds, dim) != axis.key:
        return label(ds, dim)
    return axis.label.split(".")[-1]


def texts(ds: xr.Dataset, dim: str) -> list[str]:
    """Each value of a dimension, with enough digits to tell it from the others."""
    values = ds[dim].values.ravel().tolist()
    short = [coordinate(dim, value) for value in values]
    return short if len(set(short)) == len(short) else [f"{value:.12g}" for value in values]


def cell_name(ds: xr.Dataset, cell: dict[str, Any]) -> str:
    """The spaces around each = do not break."""
    parts = []
    for dim, value in cell.items():
        text = texts(ds, dim)[ds[dim].values.ravel().tolist().index(value)]
        parts.append(text if dim == "candidate" else f"{short_label(ds, dim)}\u00a0=\u00a0{text}")
    return ", ".join(parts)


def positions(ds: xr.Dataset, dim: str) -> Array:
    """Text has no place of its own, so its values are evenly spaced."""
    return ds[dim].values if is_numeric(ds, dim) else np.arange(ds.sizes[dim], dtype=float)


def is_logarithmic(values: Array) -> bool:
    positive, steps = values[values > 0], np.diff(values)
    even = len(steps) > 1 and np.ptp(steps) < 1e-6 * steps[0]
    return bool(values[0] >= 0 and len(positive) >= 2 and positive[-1] >= 20 * positive[0] and not even)


def log_ticks(positive: Array) -> list[float]:
    """A few round numbers across ascending values."""
    low, high = np.log10(positive[[0, -1]])
    if high - low < 2.6:
        nearby = [k * 10.0**power for power in range(int(low) - 1, int(high) + 1) for k in (1, 3)]
        return [tick for tick in nearby if positive[0] <= tick * 1.001 <= positive[-1] * 1.002]
    powers = np.arange(np.ceil(low - 1e-9), np.floor(high + 1e-9) + 1)
    stride = ceil(len(powers) / 5)
    return [float(10**power) for power in powers if power % stride == 0]


def terms_by_name(ds: xr.Dataset, variable: str, most: int) -> dict[str, xr.DataArray]:
    """The first terms by their names. One place along `term` may hold another term in another model."""
    found: dict[str, xr.DataArray] = {}
    for term in ds["coef_mean"].dropna("term", how="all")["term"].values[:most]:
        own = ds[variable].sel(term=term)
        for name in filter(None, dict.fromkeys(own["term_name"].values.ravel().tolist())):
            values = own.where(own["term_name"] == name).reset_coords(drop=True)
            found[name] = found[name].fillna(values) if name in found else values
    return found
