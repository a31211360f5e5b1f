"""Which degree and λ to use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import grid_dims, prepared, require_dim


def choose(
    error: np.ndarray[Any, Any], sem: np.ndarray[Any, Any], complexity: np.ndarray[Any, Any]
) -> tuple[Any, Any]:
    """Along the last axis: the lowest error, and the least complex within one standard error of it."""
    error = np.where(np.isnan(error), np.inf, error)
    lowest = error.argmin(axis=-1, keepdims=True)
    limit = np.take_along_axis(error + np.nan_to_num(sem, posinf=0), lowest, axis=-1)
    return lowest[..., 0], np.where(error <= limit, complexity, np.inf).argmin(axis=-1)


def best(ds: xr.Dataset, *, over: str | Sequence[str] | None = None) -> xr.Dataset:
    """The cell of lowest expected error over degree and λ, or over one of them.

    Gives that cell's `degree`, `lam` and variables. `degree_1se` and `lam_1se` are the simplest
    cell (lowest degree, then largest λ) within one standard error of it. Cells with failures never win,
    unless all have failed.
    """
    ds = prepared(ds)
    asked = [over] if isinstance(over, str) else over or [dim for dim in ("degree", "lam") if dim in ds.dims]
    for dim in asked:
        require_dim(ds, dim)
    dims = [dim for dim in grid_dims(ds) if dim in asked]
    per_cell = ds[
        [
            name
            for name, values in ds.items()
            if set(values.dims) >= set(grid_dims(ds)) or name == "curve_truth"
        ]
    ]
    if not dims:
        return per_cell
    error, sem = (ds[name].transpose(..., *dims) for name in ("expected_error", "expected_error_sem"))
    others, shape = error.dims[: -len(dims)], error.shape[-len(dims) :]
    complexity = np.flip(
        np.arange(np.prod(shape)).reshape(shape), tuple(i for i, dim in enumerate(dims) if dim == "lam")
    )
    flat = (*error.shape[: -len(dims)], -1)
    lowest, simplest = (
        {
            dim: xr.DataArray(index, dims=others)
            for dim, index in zip(dims, np.unravel_index(chosen, shape), strict=True)
        }
        for chosen in choose(error.values.reshape(flat), sem.values.reshape(flat), complexity.ravel())
    )
    within = {f"{dim}_1se": ds[dim].variable.isel({dim: simplest[dim].variable}) for dim in dims}
    within["expected_error_1se"] = error.isel(simplest).variable
    return per_cell.isel(lowest).reset_coords(dims).assign(within)


def at_optimal_lam(ds: xr.Dataset) -> xr.Dataset:
    """Every variable at the λ that is best for its degree and sample size, and that `lam`."""
    return best(ds, over="lam")
