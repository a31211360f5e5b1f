"""Cells whose numbers need a caveat wherever they are shown."""

import numpy as np
import xarray as xr

from biasvar.analysis.cells import rounding, sampling_of
from biasvar.stats.uncertainty import dominates

MANY_UNDECIDED = 0.25


def flags(ds: xr.Dataset) -> dict[str, xr.DataArray]:
    """The cells that have each flag, of those that some cell has."""
    known = {
        "heavy_tail": ds["heavy_tail"],
        "inaccurate": ds["n_inaccurate"] > 0,
        "test_outlier": dominated_by_test_points(ds),
        "floored": floored(ds),
        "undecided": undecided(ds),
    }
    return {name: cells for name, cells in known.items() if cells.any()}


def _no_cell(ds: xr.Dataset) -> xr.DataArray:
    return xr.zeros_like(ds["heavy_tail"])


def floored(ds: xr.Dataset) -> xr.DataArray:
    return ds["floored"] > 0 if "floored" in ds else _no_cell(ds)


def undecided(ds: xr.Dataset) -> xr.DataArray:
    if "undecided" not in ds:
        return _no_cell(ds)
    return (ds["undecided"] > MANY_UNDECIDED) & ds["variance"].notnull()


def dominated_by_test_points(ds: xr.Dataset) -> xr.DataArray:
    if not sampling_of(ds).test_points or "block_error" not in ds:
        return _no_cell(ds)
    deviations = ds["block_error"] - ds["expected_error"]
    with np.errstate(all="ignore"):
        excess, scatter = deviations.max("block", skipna=False), (deviations**2).sum("block")
        mask = excess.copy(data=dominates(excess.values, scatter.values, ds.sizes["block"]))
    beyond_the_mean = excess > ds["expected_error"] + rounding(ds)
    dominated: xr.DataArray = mask & beyond_the_mean & ~ds["heavy_tail"]
    return dominated


def persists(ds: xr.Dataset) -> bool:
    """Whether the lowest error's blocks, in order of time, are correlated with the next beyond chance."""
    if "table_order" not in ds or "block_error" not in ds or ds.sizes["block"] < 10:
        return False
    last = ds.isel(sample_size=-1, missing_dims="ignore")
    errors = last["block_error"].transpose(..., "block").values.reshape(-1, ds.sizes["block"])
    ranks = errors[np.nan_to_num(errors.mean(axis=1), nan=np.inf).argmin()].argsort(kind="stable").argsort()
    ranks = ranks - ranks.mean()
    return bool(
        np.nanmax(errors, initial=0) > rounding(ds)
        and ranks[1:] @ ranks[:-1] / (ranks @ ranks) > 1.7 / len(ranks) ** 0.5
    )
