"""Cells whose numbers need a caveat wherever they are shown."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from biasvar.analysis.cells import rounding, sampling_of
from biasvar.recorders.uncertainty import dominates

MANY_UNDECIDED = 0.25


class Flag(NamedTuple):
    word: str
    caveat: str
    cells: xr.DataArray


def flags(ds: xr.Dataset) -> list[Flag]:
    """Those that some cell has."""
    known = [
        Flag(
            "heavy tail",
            "A few training sets give wild fits that dominate the mean, so do not trust these figures.",
            ds["heavy_tail"],
        ),
        Flag(
            "inaccurate",
            "Rounding has spoilt some of the fits, so these figures may be wrong.",
            ds["n_inaccurate"] > 0,
        ),
        Flag(
            "test outlier",
            "One or a few test points dominate the error, so do not trust its ±.",
            dominated_by_test_points(ds),
        ),
        Flag(
            "floor",
            "The true class sometimes gets no probability, so the floor decides part of these figures.",
            floored(ds),
        ),
        Flag("undecided", "Many votes are close, so the split is rough.", undecided(ds)),
    ]
    return [flag for flag in known if flag.cells.any()]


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
