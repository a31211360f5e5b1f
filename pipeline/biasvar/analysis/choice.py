"""Which of a model's settings to use, or which model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from biasvar.analysis.cells import axes_of, grid_dims, model_dims, prepared, require_dim
from biasvar.analysis.metrics import as_error

_WITHOUT_A_STUDY = {"degree": 1, "lam": -1}
"""Which way is more flexible, for a Dataset that has lost its attributes."""


def choose(error: NDArray[Any], sem: NDArray[Any], complexity: NDArray[Any] | None) -> tuple[Any, Any]:
    """Along the last axis: the lowest error, and the least complex within one standard error of it.

    Where it is not known which is simpler, the second is the first.
    """
    error = np.where(np.isnan(error), np.inf, error)
    lowest = error.argmin(axis=-1, keepdims=True)
    if complexity is None:
        return lowest[..., 0], lowest[..., 0]
    limit = np.take_along_axis(error + np.nan_to_num(sem, posinf=0), lowest, axis=-1)
    return lowest[..., 0], np.where(error <= limit, complexity, np.inf).argmin(axis=-1)


def complexity(ds: xr.Dataset, dims: Sequence[str]) -> NDArray[Any] | None:
    """Each cell's place from simple to flexible, flat over these dimensions. The first counts most."""
    keys = []
    for dim in dims:
        axis, values = axes_of(ds).get(dim), ds[dim].values.tolist()
        if len(values) == 1:
            keys.append([0.0])
        elif axis and axis.complexity:
            by_value = dict(zip(axis.coordinate.tolist(), axis.complexity, strict=True))
            keys.append([by_value.get(value, np.inf) for value in values])
        elif "study" not in ds.attrs and dim in _WITHOUT_A_STUDY:
            keys.append([_WITHOUT_A_STUDY[dim] * value for value in values])
        else:
            return None
    return np.lexsort([grid.ravel() for grid in np.meshgrid(*keys, indexing="ij")][::-1]).argsort()


def best(ds: xr.Dataset, *, over: str | Sequence[str] | None = None, metric: str | None = None) -> xr.Dataset:
    """Find the cell of lowest error, or of best score. One with failed fits never wins, unless all have.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    over : str or list of str, optional
        The dimensions to choose along. By default these are the model's own, or `candidate`.
    metric : str, optional
        The score to go by, or "expected_error" for the loss. By default it is the first score, if any.

    Returns
    -------
    xarray.Dataset
        That cell's place and variables. `NAME_1se` is the simplest cell within one SEM of it, or the same
        cell where it is not known which way is simpler.

    Examples
    --------
    >>> biasvar.analysis.best(ds)["degree"].sel(sample_size=30).item()
    3
    """
    ds = prepared(ds)
    asked = [over] if isinstance(over, str) else over or model_dims(ds)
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
    judged = as_error(ds, metric)
    error, sem = (judged[name].transpose(..., *dims) for name in ("expected_error", "expected_error_sem"))
    others, shape = error.dims[: -len(dims)], error.shape[-len(dims) :]
    flat = (*error.shape[: -len(dims)], -1)
    lowest, simplest = (
        {
            dim: xr.DataArray(index, dims=others)
            for dim, index in zip(dims, np.unravel_index(chosen, shape), strict=True)
        }
        for chosen in choose(error.values.reshape(flat), sem.values.reshape(flat), complexity(ds, dims))
    )
    within = {f"{dim}_1se": ds[dim].variable.isel({dim: simplest[dim].variable}) for dim in dims}
    within["expected_error_1se"] = ds["expected_error"].isel(simplest).variable
    return per_cell.isel(lowest).reset_coords(dims).assign(within)


def at_optimal_lam(ds: xr.Dataset) -> xr.Dataset:
    """Take every variable at the best λ.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.

    Returns
    -------
    xarray.Dataset
        The variables, and `lam` itself, along the other dimensions.

    Examples
    --------
    >>> biasvar.analysis.at_optimal_lam(ds)["lam"].dims
    ('degree', 'sample_size')
    """
    return best(ds, over="lam")
