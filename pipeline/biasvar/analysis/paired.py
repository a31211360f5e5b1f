"""Differences between cells. They see the same data, so much of each one's uncertainty cancels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    choice_dims,
    grid_dims,
    independent,
    loss_name,
    prepared,
    rounding,
    sampling_of,
    select,
)
from biasvar.errors import InputError

TIE = 2.0
"""Two cells are tied if their difference is within this many of its standard errors."""


def difference(
    ds: xr.Dataset, a: Mapping[str, Any], b: Mapping[str, Any], *, variable: str | None = None
) -> xr.Dataset:
    """Subtract the error in one cell from that in another, over the kept replicates.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    a, b : dict
        Each cell, as values by dimension. Dimensions that neither names stay in the result.
    variable : "risk", "test_error" or "train_error", optional
        By default the risk, or for a table the test error.

    Returns
    -------
    xarray.Dataset
        `difference` is a minus b. For the default variable, `difference_se` is its standard error for the
        population. `difference_sem` covers the replicates alone, and `unpaired_sem` is what that would be if
        the cells did not see the same data.

    Examples
    --------
    >>> gap = biasvar.analysis.difference(ds.sel(lam=0, sample_size=30), {"degree": 1}, {"degree": 3})
    >>> bool(gap["difference"] > 2 * gap["difference_se"])
    True
    """
    ds = prepared(ds)
    first, second = (
        select(ds, {dim: [value] for dim, value in cell.items()}).squeeze(list(cell)) for cell in (a, b)
    )
    sizes = [
        side["sample_size"].reset_coords(drop=True)
        for side in (first, second)
        if "sample_size" in side.coords
    ]
    first, second = (side.drop_vars(_of_one_cell(ds, side)) for side in (first, second))
    ours, theirs = independent(first, variable), independent(second, variable)
    gaps, count = ours - theirs, ours.sizes["replicate"]
    sem = _sem(gaps)
    variances = sum(side.var("replicate", ddof=1, skipna=False) for side in (ours, theirs))
    found = xr.Dataset(
        {
            "difference": gaps.mean("replicate", skipna=False),
            "difference_sem": sem,
            "unpaired_sem": (variances / count) ** 0.5,
            "heavy_tail": first["heavy_tail"] | second["heavy_tail"],
            "n_replicates": count * (2 if sampling_of(ds).paired else 1),
        }
    )
    if "block_error" in ds and variable in (None, loss_name(ds)):
        blocks = first["block_error"] - second["block_error"]
        found["difference_se"] = _for_population(
            ds, sem, blocks, count, sizes[0].clip(sizes[1]) if sizes else None
        )
    return found


def _of_one_cell(ds: xr.Dataset, side: xr.Dataset) -> list[Any]:
    """The coordinates that name the chosen cell, and so differ between the two sides."""
    return [name for name, values in side.coords.items() if values.dims != ds[name].dims]


def rank(ds: xr.Dataset) -> xr.Dataset:
    """Compare every cell with the best of its sample size and its setting of the data.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.

    Returns
    -------
    xarray.Dataset
        Each cell's `difference` from the best, the paired `difference_se`, and `tied`, which is true where
        the difference is within two of those. Stores of formats 1 and 2 give only the paired SEM there.

    Examples
    --------
    >>> biasvar.analysis.rank(ds)["tied"].sel(degree=1, lam=0, sample_size=30).item()
    False
    """
    ds = prepared(ds)
    dims, error = choice_dims(ds), ds["expected_error"]
    winner = error.fillna(np.inf).argmin(dims) if dims else {}
    assert isinstance(winner, dict)

    def beyond_best(values: xr.DataArray) -> xr.DataArray:
        return values - values.variable.isel({dim: index.variable for dim, index in winner.items()})

    gaps = beyond_best(independent(ds))
    # The kept replicates give the scatter, and all replicates give the mean.
    units = ds["n_replicates"] / (2 if sampling_of(ds).paired else 1)
    se = _sem(gaps) * (gaps.sizes["replicate"] / units) ** 0.5
    if "block_error" in ds:
        se = _for_population(ds, se, beyond_best(ds["block_error"]), units, ds.coords.get("sample_size"))
    gap = beyond_best(error)
    slack = 1e-9 * abs(error) + rounding(ds)
    found = {"difference": gap, "difference_se": se, "tied": (gap <= TIE * se + slack) | (gap == 0)}
    return xr.Dataset(
        {name: own.transpose(*grid_dims(ds)).drop_attrs(deep=False) for name, own in found.items()}
    )


def _sem(gaps: xr.DataArray) -> xr.DataArray:
    if gaps.sizes["replicate"] < 2:
        raise InputError("A standard error needs 2 or more kept replicates, or pairs. Raise keep.replicates.")
    sem: xr.DataArray = gaps.std("replicate", ddof=1, skipna=False) / gaps.sizes["replicate"] ** 0.5
    return sem


def _for_population(
    ds: xr.Dataset, sem: xr.DataArray, blocks: xr.DataArray, units: Any, size: Any
) -> xr.DataArray:
    if size is None:
        raise InputError("This needs the sample size. Select it without drop=True.")
    sampling, sizes = sampling_of(ds), ds["block_size"].values

    def standard_error(sem: Any, blocks: Any, units: Any, size: Any) -> Any:
        with np.errstate(all="ignore"):
            return sampling.standard_error(sem, blocks, sizes, units=units, sample_size=size)

    found: xr.DataArray = xr.apply_ufunc(
        standard_error, sem, blocks, units, size, input_core_dims=[[], ["block"], [], []]
    )
    return found
