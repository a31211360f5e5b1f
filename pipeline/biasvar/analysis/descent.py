"""Whether an error curve falls, peaks and falls again."""

from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    excess_parameters,
    is_numeric,
    kept,
    loss_name,
    prepared,
    require_dim,
    rounding,
)
from biasvar.errors import InputError

SIGNIFICANCE = 3.0
"""The peak must stand this many standard errors above both minima."""

POINTS = ("first_minimum", "peak", "second_minimum")
PROMINENCE = 1.1
"""And it must be this many times as high."""
EXACT = 0.05
"""A fit is exact where its training error is below this share of the curve's lowest error."""
NEAR = 2.0
"""A peak lies within this factor of where that begins, or at a neighbouring value."""


def double_descent(ds: xr.Dataset, *, along: str = "degree") -> xr.Dataset:
    """Find the peak of the error where the model begins to fit its training data exactly.

    That is near as many parameters as training points, or for an estimator near where its training error
    vanishes. The error must fall again beyond that place. Other bumps are no double descent.

    A curve with a heavy-tailed cell is taken by its medians throughout, since a mix of means and medians has
    steps of its own.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    along : str
        A dimension with numeric values.

    Returns
    -------
    xarray.Dataset
        The positions `first_minimum`, `peak` and `second_minimum`, and as `NAME_error` the risk there, or
        for a table the test error. All are NaN where `found` is false.
        `used_median` says how a curve was taken.

    Examples
    --------
    >>> biasvar.analysis.double_descent(ds)["found"].sel(lam=0, sample_size=30).item()
    False
    """
    ds = prepared(ds)
    require_dim(ds, along)
    if not is_numeric(ds, along):
        raise InputError(f"A curve needs numbers along it, and {along} holds text. Choose another dimension.")
    name, used_median = loss_name(ds), ds["heavy_tail"].any(along)
    # The median's standard error, from the order statistics one binomial sd to each side.
    half = 0.5 / kept(ds).sizes["replicate"] ** 0.5
    low, median, high = (
        kept(ds).quantile([0.5 - half, 0.5, 0.5 + half], "replicate", skipna=False).drop_vars("quantile")
    )
    error = ds[name].where(~used_median, median)
    sem = ds[f"{name}_sem"].where(~used_median, (high - low) / 2)
    columns = xr.apply_ufunc(
        _summarise,
        error,
        sem,
        _fits_exactly(ds, along),
        _size(ds, along),
        kwargs={"axis": ds[along].values, "floor": rounding(ds)},
        input_core_dims=[[along]] * 4,
        output_core_dims=[[]] * 6,
        vectorize=True,
        keep_attrs=False,
    )
    summary = xr.Dataset(dict(zip([*POINTS, *(f"{point}_error" for point in POINTS)], columns, strict=True)))
    return summary.assign(found=summary["peak"].notnull(), used_median=used_median)


def _crosses(ds: xr.Dataset, along: str) -> bool:
    """Whether parameters can be set against points along this dimension."""
    counted = excess_parameters(ds) is not None
    return counted and along in (ds["n_params"] - ds["sample_size"]).dims


def _fits_exactly(ds: xr.Dataset, along: str) -> xr.DataArray:
    exact: xr.DataArray = ds.get("train_error", ds["expected_error"] + np.inf) <= EXACT * ds[
        "expected_error"
    ].min(along)
    if not _crosses(ds, along):
        return exact
    # A small penalty keeps the training error above zero, and a bootstrap sample has fewer distinct rows.
    enough = ds["n_params"] >= ds["sample_size"]
    by_count = enough.any(along) & ~enough.all(along)
    return exact.where(~by_count, enough)


def _size(ds: xr.Dataset, along: str) -> xr.DataArray:
    """The scale on which nearness is judged."""
    size = (ds["n_params"] / ds["sample_size"]).fillna(ds[along]) if _crosses(ds, along) else ds[along]
    return size.broadcast_like(ds[along])


def _summarise(error: Any, sem: Any, exact: Any, size: Any, axis: Any, floor: float) -> tuple[float, ...]:
    known = np.isfinite(error)
    error, sem, exact, size, axis = (
        np.maximum(error[known], floor),
        sem[known],
        exact[known],
        size[known],
        axis[known],
    )
    chosen, prominence = None, PROMINENCE
    if exact.all() or not exact.any():
        return (np.nan,) * 6
    # The model grows more flexible to the right, or as with the sample size to the left.
    rightwards = not exact[0] or exact[-1]
    threshold = int(exact.argmax()) if rightwards else int(np.flatnonzero(exact)[-1])
    for peak in range(1, len(error) - 1):
        near = abs(peak - threshold) <= 1 or size[threshold] / NEAR <= size[peak] <= NEAR * size[threshold]
        sides = [int(error[:peak].argmin()), peak + 1 + int(error[peak + 1 :].argmin())]
        falls_beyond = sides[1] > threshold if rightwards else sides[0] < threshold
        if not (near and falls_beyond and error[peak] == error[sides[0] : sides[1]].max()):
            continue
        # On a log scale, where the errors of a heavy-tailed peak are symmetric.
        rise = np.log(error[peak] / error[sides])
        noise = np.hypot(sem[peak] / error[peak], sem[sides] / error[sides])
        if (rise > SIGNIFICANCE * noise).all() and np.exp(rise.min()) > prominence:
            chosen, prominence = [sides[0], peak, sides[1]], np.exp(rise.min())
    return (np.nan,) * 6 if chosen is None else (*axis[chosen].astype(float), *error[chosen])
