"""Differences between cells. They see the same data, so much of each one's uncertainty cancels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    Estimate,
    block_weights,
    can_be_paired,
    choice_dims,
    error_of,
    grid_dims,
    has_one_pair,
    independent,
    loss_name,
    prepared,
    rounding,
    sampling_of,
    select,
)
from biasvar.analysis.metrics import LOSS, as_error, chosen
from biasvar.errors import InputError

TIE = 2.0
"""Two cells are tied if their difference is within this many of its standard errors."""
MOST_BLOCKS_LOST = 0.75


def difference(
    ds: xr.Dataset,
    a: Mapping[str, Any],
    b: Mapping[str, Any],
    *,
    variable: str | None = None,
    metric: str | None = None,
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
    metric : str, optional
        The score to go by, or "expected_error" for the loss. By default it is the first score, if any.

    Returns
    -------
    xarray.Dataset
        `difference` is a minus b. For the default variable, `difference_se` is its standard error for the
        population, and `difference_low` and `difference_high` end its 95% interval. `difference_sem` covers
        the replicates alone, and `unpaired_sem` is what that would be if the cells did not see the same data.

    Examples
    --------
    >>> gap = biasvar.analysis.difference(ds.sel(lam=0, sample_size=30), {"degree": 1}, {"degree": 3})
    >>> bool(gap["difference"] > 2 * gap["difference_se"])
    True
    """
    ds = prepared(ds)
    if variable is not None and metric not in (None, LOSS):
        raise InputError("variable and metric both say what to subtract. Pass one of them.")
    if variable is None and chosen(ds, metric):
        # A higher score is a lower error.
        return difference(as_error(ds, metric), b, a)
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
    if has_one_pair(ds):
        unpaired = sem = _unpaired_sem(
            gaps, *(side[f"{variable or loss_name(ds)}_sem"] for side in (first, second))
        )
    else:
        sem, unpaired = _sem(gaps), (_sem(ours) ** 2 + _sem(theirs) ** 2) ** 0.5
    found = xr.Dataset(
        {
            "difference": gaps.mean("replicate", skipna=False),
            "difference_sem": sem,
            "unpaired_sem": unpaired,
            "heavy_tail": first["heavy_tail"] | second["heavy_tail"],
            "n_replicates": count * (2 if sampling_of(ds).paired else 1),
        }
    )
    if "block_error" in ds and variable in (None, loss_name(ds)):
        blocks = first["block_error"] - second["block_error"]
        se = _for_population(ds, sem, blocks, count, sizes[0].clip(sizes[1]) if sizes else None)
        found = found.assign(difference_se=se, **_interval(ds, found["difference"], sem, se, blocks, count))
    return found


def _of_one_cell(ds: xr.Dataset, side: xr.Dataset) -> list[Any]:
    """The coordinates that name the chosen cell, and so differ between the two sides."""
    return [name for name, values in side.coords.items() if values.dims != ds[name].dims]


def rank(ds: xr.Dataset, *, metric: str | None = None) -> xr.Dataset:
    """Compare every cell with the best of its sample size and its setting of the data.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    metric : str, optional
        The score to go by, or "expected_error" for the loss. By default it is the first score, if any.

    Returns
    -------
    xarray.Dataset
        A cell's `difference` behind the best, the paired `difference_se`, the ends of its 95% interval, and
        `tied`. That is true where the difference is within two standard errors, unless only the cell's own
        wild fits make it so. Stores of formats 1 and 2 give only the paired SEM there.

    Examples
    --------
    >>> biasvar.analysis.rank(ds)["tied"].sel(degree=1, lam=0, sample_size=30).item()
    False
    """
    ds = as_error(prepared(ds), metric)
    error = ds["expected_error"]
    best = at_lowest(ds)
    gaps, gap = independent(ds) - independent(best).variable, error - best["expected_error"].variable
    units = _units(ds)
    se = sem = _sem_of_all(gaps, ds, best)
    blocks, found = None, {}
    if "block_error" in ds:
        blocks = ds["block_error"] - best["block_error"].variable
        se = _for_population(ds, sem, blocks, units, ds.coords.get("sample_size"))
        found = _interval(ds, gap, sem, se, blocks, units)
    close = gap <= TIE * se + 1e-9 * abs(error) + rounding(ds)
    tied = (close & ~(_wild_and_worse(ds, best, gaps, blocks) & (gap > rounding(ds)))) | (gap == 0)
    found = {"difference": gap, "difference_se": se, "tied": tied} | found
    return xr.Dataset(
        {name: own.transpose(*grid_dims(ds)).drop_attrs(deep=False) for name, own in found.items()}
    )


def at_lowest(ds: xr.Dataset) -> xr.Dataset:
    """The cell of lowest error for each sample size and setting of the data. Failed cells come last."""
    dims = choice_dims(ds)
    places = ds["expected_error"].fillna(np.inf).argmin(dims) if dims else {}
    assert isinstance(places, dict)
    return ds.isel({dim: place.variable for dim, place in places.items()})


def _wild_and_worse(
    ds: xr.Dataset, best: xr.Dataset, gaps: xr.DataArray, blocks: xr.DataArray | None
) -> xr.DataArray:
    """Wild fits inflate a standard error along with the mean, which would tie their cell with every other.

    It is worse all the same if it loses nearly everywhere, or if its error is larger by a clear factor.
    """
    error, (se, se_of_best) = ds["expected_error"], (error_of(side, "expected_error") for side in (ds, best))
    assert se is not None
    assert se_of_best is not None
    count = gaps.sizes["replicate"]
    loses = (gaps > 0).mean("replicate") >= min(1, 0.5 + count**-0.5)
    on_blocks = blocks is not None and (blocks > 0).mean("block") >= MOST_BLOCKS_LOST
    with np.errstate(all="ignore"):
        # One value that holds all of a mean leaves it a relative error of about 1, however large it is.
        least = error * np.exp(-TIE * (se / error).clip(max=2))
    by_a_factor = least > (best["expected_error"] + TIE * se_of_best).variable
    is_wild = ds["heavy_tail"] | (se > 2 * se_of_best.variable)
    worse: xr.DataArray = is_wild & ((loses & (ds["heavy_tail"] | on_blocks)) | by_a_factor)
    return worse


def error_of_gap(first: xr.Dataset, second: xr.Dataset) -> xr.DataArray:
    """The standard error of the difference in expected error between two selections from one result."""
    if not can_be_paired(first):
        # Unpaired errors are wider, so they claim less.
        ours, theirs = (error_of(side, "expected_error") for side in (first, second))
        assert ours is not None
        assert theirs is not None
        return (ours**2 + theirs.variable**2) ** 0.5
    gaps = independent(first) - independent(second).variable
    sem = _sem_of_all(gaps, first, second)
    if "block_error" not in first:
        return sem
    size = first["sample_size"].clip(min=second["sample_size"].variable)
    return _for_population(
        first, sem, first["block_error"] - second["block_error"].variable, _units(first), size
    )


def gain_over(cell: xr.Dataset, rival: str) -> Estimate:
    """By how much one cell's error is below a variable by block, such as the error of a constant."""
    blocks = cell[rival] - cell["block_error"]
    se = _for_population(cell, cell["expected_error_sem"], blocks, _units(cell), cell["sample_size"])
    return Estimate.even(float(np.average(blocks, weights=block_weights(cell))), se.item())


def _units(ds: xr.Dataset) -> xr.DataArray:
    return ds["n_replicates"] / (2 if sampling_of(ds).paired else 1)


def _interval(
    ds: xr.Dataset, gap: xr.DataArray, sem: xr.DataArray, se: xr.DataArray, blocks: xr.DataArray, units: Any
) -> dict[str, Any]:
    sampling, sizes = sampling_of(ds), block_weights(ds)

    def ends(gap: Any, sem: Any, se: Any, blocks: Any, units: Any) -> Any:
        with np.errstate(all="ignore"):
            return sampling.interval(gap, sem, se, blocks, sizes, units=units)

    low, high = xr.apply_ufunc(
        ends,
        gap,
        sem,
        se,
        blocks,
        units,
        input_core_dims=[[], [], [], ["block"], []],
        output_core_dims=[[], []],
    )
    return {"difference_low": low, "difference_high": high}


def _sem_of_all(gaps: xr.DataArray, first: xr.Dataset, second: xr.Dataset) -> xr.DataArray:
    """The kept replicates give the scatter, and all replicates give the mean."""
    if has_one_pair(first):
        return _unpaired_sem(gaps, first["expected_error_sem"], second["expected_error_sem"].variable)
    sem: xr.DataArray = _sem(gaps) * (gaps.sizes["replicate"] / _units(first)) ** 0.5
    return sem


def _unpaired_sem(gaps: xr.DataArray, first: xr.DataArray, second: Any) -> xr.DataArray:
    """A result lacks the folds' own gaps. This is wider than their SEM, but for a cell against itself."""
    sem: xr.DataArray = ((first**2 + second**2) ** 0.5).where((gaps != 0).any("replicate"), 0)
    return sem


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
    sampling, sizes = sampling_of(ds), block_weights(ds)

    def standard_error(sem: Any, blocks: Any, units: Any, size: Any) -> Any:
        with np.errstate(all="ignore"):
            return sampling.standard_error(sem, blocks, sizes, units=units, sample_size=size)

    found: xr.DataArray = xr.apply_ufunc(
        standard_error, sem, blocks, units, size, input_core_dims=[[], ["block"], [], []]
    )
    return found
