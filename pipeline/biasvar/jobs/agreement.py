"""Whether two Datasets hold the same numbers, to rounding."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import grid_dims
from biasvar.report.names import describe, name_cells
from biasvar.store.digest import LABELS

TOLERANCE = 1e-8
"""Of the cell's expected error, or of the quantity's own scale."""

FLOOR = 1e-12
"""A perfect fit has an expected error of rounding alone, so no scale is below this share of the labels'."""


class Agreement(NamedTuple):
    differences: list[str]
    largest_relative_gap: float
    not_compared: list[str]


def relative_gaps(a: Any, b: Any, scale: Any) -> Any:
    """Zero where both are the same infinity or both NaN, and infinite where only one is."""
    with np.errstate(all="ignore"):
        gaps = np.abs(a - b) / scale
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(gaps), np.inf, gaps))


def compare(
    a: xr.Dataset, b: xr.Dataset, *, skip_inaccurate: bool = True, skip: xr.DataArray | None = None
) -> Agreement:
    """Of the variables that both hold, since a later release may give more.

    `skip` marks cells to leave out.
    """
    differences = [
        f"The {name} axis differs."
        for name in a.coords
        if name in b.coords and not _same_axis(a[name], b[name])
    ]
    common = _common(
        a,
        b.assign_coords(
            {dim: a[dim] for dim in a.indexes if dim in b.indexes and _same_axis(a[dim], b[dim])}
        ),
    )
    if common is None:
        return Agreement(differences or ["They share no cell."], np.inf, [])
    a, b = common
    skipped, largest = ((a["n_inaccurate"] > 0) | (b["n_inaccurate"] > 0)) & skip_inaccurate, 0.0
    skipped = skipped if skip is None else skipped | skip
    for name in (str(name) for name in a if name in b and name not in LABELS):
        if a[name].data is b[name].data:
            continue
        if a[name].shape != b[name].shape:
            differences.append(f"{name} has another shape.")
            continue
        gaps = _gaps(a, b, name)
        gaps = gaps.where(~skipped, 0) if set(skipped.dims) <= set(gaps.dims) else gaps
        largest = max(largest, float(gaps.max()))
        if gaps.max() > TOLERANCE:
            where, ours, theirs = _position(gaps), a[name].astype(float), b[name].astype(float)
            values = f"{ours.isel(where).item():.10g} against {theirs.isel(where).item():.10g}"
            differences.append(f"{name} is {values} at {_named(a, where)}.")
    return Agreement(differences, largest, name_cells(a, skipped))


def largest_gaps(a: xr.Dataset, b: xr.Dataset) -> xr.DataArray:
    """For each cell of two results on one grid, over all its variables."""
    dims = grid_dims(a)
    gaps = [_gaps(a, b, str(name)) for name, values in a.items() if set(dims) <= set(values.dims)]
    return xr.concat([own.max([dim for dim in own.dims if dim not in dims]) for own in gaps], "variable").max(
        "variable"
    )


def _gaps(a: xr.Dataset, b: xr.Dataset, name: str) -> xr.DataArray:
    ours, theirs = a[name].astype(float), b[name].astype(float)
    scale = _scale(a, name).broadcast_like(ours).transpose(*ours.dims)
    return ours.copy(data=relative_gaps(ours.values, theirs.values, scale.values))


def largest_gap_in_sems(a: xr.Dataset, b: xr.Dataset) -> tuple[float | None, str | None]:
    """Over the cells that both have, in units of the standard error of a difference of independent runs."""
    largest: tuple[float | None, str | None] = (None, None)
    if (common := _common(a, b)) is None:
        return largest
    a, b = common
    sound = (a["n_inaccurate"] == 0) & (b["n_inaccurate"] == 0)
    for name in (str(name) for name in a if f"{name}_sem" in a and name in b):
        sem = np.hypot(a[f"{name}_sem"], b[f"{name}_sem"]) + TOLERANCE * _scale(a, name)
        gaps = (abs(a[name] - b[name]) / sem).where(sound).fillna(0)
        if gaps.max() > (largest[0] or 0):
            largest = float(gaps.max()), f"{name} at {_named(a, _position(gaps))}"
    return largest


def _same_axis(a: xr.DataArray, b: xr.DataArray) -> bool:
    if a.shape != b.shape or not {"f"} <= {a.dtype.kind, b.dtype.kind} <= {"f", "i"}:
        return bool(a.values.tolist() == b.values.tolist())
    return bool(np.allclose(a.values, b.values, rtol=1e-13, atol=0, equal_nan=True))


def _common(a: xr.Dataset, b: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset] | None:
    if grid_dims(a) != grid_dims(b):
        return None
    a, b = xr.align(a, b, join="inner", exclude=["row"])
    empty = [dim for dim, size in a.sizes.items() if size == 0]
    return None if a["expected_error"].size == 0 else (a.drop_dims(empty), b.drop_dims(empty))


def _scale(ds: xr.Dataset, name: str) -> xr.DataArray:
    values: xr.DataArray = abs(ds[name].astype(float))
    values = values.where(np.isfinite(values), 0)
    if not set(grid_dims(ds)) <= set(values.dims):
        return xr.DataArray(values.max())
    error: xr.DataArray = ds["expected_error"].fillna(0) + FLOOR * ds.attrs.get("label_mean_square", 0)
    if name.startswith("n_") or name == "heavy_tail":
        return xr.DataArray(1.0)
    if "term" in values.dims or name == "weight_norm":
        error = ds["weight_norm"].fillna(0)
    elif name.startswith(("degrees_of_freedom", "error_rate", "instability", "disagreement")):
        error = xr.ones_like(error)
    elif "metric" in values.dims:
        error = abs(ds["score"]).fillna(0) + abs(ds["constant_score"]).fillna(0) + FLOOR
    elif "statistic_name" in values.dims:
        error = abs(ds["statistic"]).fillna(0) + ds["statistic_sd"].fillna(0) + FLOOR
    elif name == "curve_mean":
        error = error**0.5
    elif name == "integration_error":
        error = error ** (ds["order"] / 2)
    own = values.max([dim for dim in ("x", "term") if dim in values.dims])
    return own.where(own > error, error)


def _position(gaps: xr.DataArray) -> dict[str, int]:
    return dict(
        zip(map(str, gaps.dims), map(int, np.unravel_index(gaps.values.argmax(), gaps.shape)), strict=True)
    )


def _named(ds: xr.Dataset, position: dict[str, int]) -> str:
    return describe(ds, {dim: ds[dim].values[i] for dim, i in position.items() if dim != "input"})
