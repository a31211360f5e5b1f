"""Whether an error curve falls, peaks and falls again."""

from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import is_numeric, kept, loss_name, prepared, require_dim, rounding
from biasvar.errors import InputError

SIGNIFICANCE = 3.0
"""The peak must stand this many standard errors above both minima."""

POINTS = ("first_minimum", "peak", "second_minimum")


def double_descent(ds: xr.Dataset, *, along: str = "degree") -> xr.Dataset:
    """Find the most prominent peak of the error along a dimension, and the minimum on each side.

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
        kwargs={"axis": ds[along].values, "floor": rounding(ds)},
        input_core_dims=[[along], [along]],
        output_core_dims=[[]] * 6,
        vectorize=True,
        keep_attrs=False,
    )
    summary = xr.Dataset(dict(zip([*POINTS, *(f"{point}_error" for point in POINTS)], columns, strict=True)))
    return summary.assign(found=summary["peak"].notnull(), used_median=used_median)


def _summarise(error: Any, sem: Any, axis: Any, floor: float) -> tuple[float, ...]:
    known = np.isfinite(error)
    error, sem, axis = np.maximum(error[known], floor), sem[known], axis[known]
    chosen, prominence = None, 1.0
    for peak in range(1, len(error) - 1):
        sides = [int(error[:peak].argmin()), peak + 1 + int(error[peak + 1 :].argmin())]
        # On a log scale, where the errors of a heavy-tailed peak are symmetric.
        rise = np.log(error[peak] / error[sides])
        noise = np.hypot(sem[peak] / error[peak], sem[sides] / error[sides])
        if (rise > SIGNIFICANCE * noise + 1e-6).all() and np.exp(rise.min()) > prominence:
            chosen, prominence = [sides[0], peak, sides[1]], np.exp(rise.min())
    return (np.nan,) * 6 if chosen is None else (*axis[chosen].astype(float), *error[chosen])
