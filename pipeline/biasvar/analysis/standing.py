"""The cells of lowest error, among what a user can choose. The data are never a choice."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import choice_dims, error_of, grid_dims, independent
from biasvar.analysis.paired import TIE, rank
from biasvar.arrays import Array, Index, Mask


def lowest_cell(ds: xr.Dataset) -> dict[str, Any]:
    """The first value of each of the data's dimensions, and the settings of lowest error there.

    The first sample size is the smallest, which is where the trade-off shows.
    """
    data = {dim: 0 for dim in grid_dims(ds) if dim not in choice_dims(ds)}
    errors = ds["expected_error"].isel(data).fillna(np.inf)
    chosen = np.unravel_index(errors.values.argmin(), errors.shape)
    positions = dict(zip(errors.dims, chosen, strict=True)) | data
    return {dim: ds[dim].values.tolist()[positions[dim]] for dim in grid_dims(ds)}


def by_model(ds: xr.Dataset) -> dict[str, xr.Dataset]:
    """Each model's candidates, in the study's order. A lone model has the empty name."""
    if "candidate" not in ds.dims:
        return {str(ds["model"].item()) if "model" in ds.coords else "": ds}
    names = ds["model"].values
    return {name: ds.isel(candidate=names == name) for name in dict.fromkeys(names.tolist())}


def contending(ds: xr.Dataset) -> xr.DataArray:
    """True at the lowest cell for each setting of the data, and at the cells that cannot be told from it."""
    error, dims, kept = ds["expected_error"], choice_dims(ds), independent(ds)
    if not dims:
        return error.notnull()
    winner = error.fillna(np.inf).argmin(dims)
    assert isinstance(winner, dict)

    def at_lowest(values: xr.DataArray) -> xr.Variable:
        return values.variable.isel({dim: index.variable for dim, index in winner.items()})

    if kept.sizes["replicate"] < 2:
        # Too few replicates are kept to pair them. Unpaired errors are wider, so they name fewer winners.
        se = error_of(ds, "expected_error")
        assert se is not None
        close: xr.DataArray = error - at_lowest(error) <= TIE * (se**2 + at_lowest(se) ** 2) ** 0.5
        return close
    # A heavy tail inflates a standard error along with its mean, so such a cell is judged by its replicates.
    losses = (kept > at_lowest(kept)).mean("replicate")
    beaten = ds["heavy_tail"] & (losses > 0.5 + kept.sizes["replicate"] ** -0.5)
    tied: xr.DataArray = rank(ds)["tied"] & ~beaten
    return tied.transpose(*error.dims)


class Standing(NamedTuple):
    """Among all that can be chosen, for one sample size and one setting of the data."""

    lowest: dict[str, Any]
    rivals: list[dict[str, Any]]
    """The cells that cannot be told from the lowest, nearest first."""


def standing(ds: xr.Dataset) -> Standing:
    """Every dimension of the grid that has several values must be a choice."""
    free = [dim for dim in grid_dims(ds) if ds.sizes[dim] > 1]
    errors, tied = (own.values.ravel() for own in (ds["expected_error"], contending(ds)))
    lowest, *rivals = cells_at(ds, free, leaders(errors, tied))
    return Standing(lowest, rivals)


def leaders(errors: Array, tied: Mask) -> Index:
    """The position of the lowest error, and then those that are tied with it, nearest first."""
    order = np.argsort(errors, kind="stable")
    return np.concatenate([order[:1], order[1:][tied[order[1:]]]])


def cells_at(ds: xr.Dataset, dims: list[str], places: Index) -> list[dict[str, Any]]:
    """From flat positions along these dimensions."""
    values = [ds[dim].values.tolist() for dim in dims]
    shape = [len(own) for own in values]
    return [
        {dim: own[i] for dim, own, i in zip(dims, values, np.unravel_index(place, shape), strict=True)}
        for place in places
    ]
