"""Whether two Datasets hold the same numbers, to rounding."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import grid_dims
from biasvar.arrays import Array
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
        if a.variables[name].data is b.variables[name].data:
            continue
        if a.variables[name].shape != b.variables[name].shape:
            differences.append(f"{name} has another shape.")
            continue
        gaps = _gaps(a, b, name)
        if set(skipped.dims) <= set(gaps.dims):
            gaps = gaps.copy(data=np.where(_spread(skipped.variable, gaps), 0, gaps.values))
        largest = max(largest, float(gaps.values.max()))
        if gaps.values.max() > TOLERANCE:
            where, ours, theirs = _position(gaps), a[name].astype(float), b[name].astype(float)
            values = f"{ours.isel(where).item():.10g} against {theirs.isel(where).item():.10g}"
            differences.append(f"{name} is {values} at {_named(a, where)}.")
    return Agreement(differences, largest, name_cells(a, skipped))


def largest_gaps(a: xr.Dataset, b: xr.Dataset) -> xr.DataArray:
    """For each cell of two results on one grid, over all its variables."""
    dims = grid_dims(a)
    gaps = [_gaps(a, b, str(name)) for name in a if set(dims) <= set(a.variables[name].dims)]
    by_cell = [own.max([dim for dim in own.dims if dim not in dims]).transpose(*dims) for own in gaps]
    return a["n_failed"].transpose(*dims).copy(data=np.max([own.values for own in by_cell], axis=0))


def _gaps(a: xr.Dataset, b: xr.Dataset, name: str) -> xr.Variable:
    """Without coordinates, whose alignment would take most of the time."""
    ours, theirs = a.variables[name], b.variables[name]
    scale = _spread(_scale(a, name), ours)
    return xr.Variable(
        ours.dims, relative_gaps(ours.values.astype(float), theirs.values.astype(float), scale)
    )


def _spread(values: xr.Variable, like: xr.Variable) -> Array:
    return np.asarray(values.set_dims(like.sizes).values)  # type: ignore[no-untyped-call]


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


def _scale(ds: xr.Dataset, name: str) -> xr.Variable:
    def size(of: str) -> xr.Variable:
        return xr.Variable(ds.variables[of].dims, np.nan_to_num(abs(ds.variables[of].values), posinf=np.inf))

    dims, found = ds.variables[name].dims, abs(ds.variables[name].values.astype(float))
    values = xr.Variable(dims, np.where(np.isfinite(found), found, 0))
    if not set(grid_dims(ds)) <= set(dims):
        return values.max()
    error = size("expected_error") + FLOOR * ds.attrs.get("label_mean_square", 0)
    if name.startswith("n_") or name == "heavy_tail":
        return xr.Variable((), 1.0)
    if "term" in dims or name == "weight_norm":
        error = size("weight_norm")
    elif name.startswith(("degrees_of_freedom", "error_rate", "instability", "disagreement")):
        error = xr.ones_like(error)
    elif "metric" in dims:
        error = size("score") + size("constant_score") + FLOOR
    elif "statistic_name" in dims:
        error = size("statistic") + size("statistic_sd") + FLOOR
    elif name == "curve_mean":
        error = error**0.5
    elif name == "integration_error":
        error = error ** (ds.variables["order"].to_base_variable() / 2)
    own = values.max(along) if (along := [dim for dim in ("x", "term") if dim in dims]) else values
    return own.copy(data=np.fmax(own.values, _spread(error, own)))


def _position(gaps: xr.DataArray | xr.Variable) -> dict[str, int]:
    return dict(
        zip(map(str, gaps.dims), map(int, np.unravel_index(gaps.values.argmax(), gaps.shape)), strict=True)
    )


def _named(ds: xr.Dataset, position: dict[str, int]) -> str:
    return describe(ds, {dim: ds[dim].values[i] for dim, i in position.items() if dim != "input"})
