"""The cells of lowest error, among what a user can choose. The data are never a choice."""

from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis import rank
from biasvar.analysis.cells import choice_dims, error_of, grid_dims, independent, loss_name
from biasvar.analysis.paired import TIE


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
    """True at the lowest cell for each setting of the data, and at the cells that cannot be told from it.

    This is the rule of `findings.standing`, for all settings of the data at once.
    """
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


def contending_along(ds: xr.Dataset, dim: str) -> xr.DataArray:
    """The same along one of the model's dimensions, for each value of the others."""
    others = [own for own in choice_dims(ds) if own != dim]
    if not others:
        return contending(ds)
    needed = ["expected_error", "expected_error_sem", "variance", "heavy_tail", "n_failed", "n_replicates"]
    needed += ["expected_error_se", loss_name(ds), f"replicate_{loss_name(ds)}", "block_error"]
    # `rank` compares within each sample size, so the other choices are laid out along that dimension.
    cases = ds[[name for name in needed if name in ds]].stack(case=["sample_size", *others])
    sizes = cases["sample_size"].values
    flat = cases.drop_vars(["case", "sample_size", *others]).rename(case="sample_size")
    found = contending(flat.assign_coords(sample_size=sizes))
    stacked = cases["expected_error"].copy(data=found.transpose(*flat["expected_error"].dims).values)
    return stacked.unstack("case").reindex_like(ds["expected_error"]).transpose(*grid_dims(ds))
