"""Statistics of the kept replicates, and other conventions for the errors."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from biasvar.analysis.cells import independent, kept, loss_of, prepared, sampling_of
from biasvar.errors import InputError


def _require_share(name: str, values: float | Sequence[float]) -> None:
    if not np.all((np.asarray(values) >= 0) & (np.asarray(values) <= 1)):
        raise InputError(f"{name} must lie between 0 and 1, not at {values}.")


def quantiles(ds: xr.Dataset, *, q: float | Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95)) -> xr.Dataset:
    """Give quantiles of each error over the kept replicates.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    q : float or list of float
        Shares from 0 to 1.

    Returns
    -------
    xarray.Dataset
        The risk and the training and test errors, along `quantile`.

    Examples
    --------
    >>> biasvar.analysis.quantiles(ds, q=[0.1, 0.9])["risk"].sizes["quantile"]
    2
    """
    ds = prepared(ds)
    _require_share("q", q)
    names = [name for name in ("risk", "train_error", "test_error") if f"replicate_{name}" in ds]
    return xr.Dataset(
        {name: kept(ds, name).quantile(np.asarray(q), "replicate", skipna=False) for name in names}
    )


def half_mse(ds: xr.Dataset, *, h: float | Sequence[float] = 0.5) -> xr.Dataset:
    """Give the errors in the convention with a factor of ½.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    h : float or list of float
        The weight of the training error in the total.

    Returns
    -------
    xarray.Dataset
        `e_train` and `e_test`, which are half the mean squared errors, and `e_total` = h·e_train +
        (1 − h)·e_test. Each has a `_sem`.

    Examples
    --------
    >>> bool((biasvar.analysis.half_mse(ds)["e_test"] == ds["test_error"] / 2).all())
    True
    """
    ds = prepared(ds)
    _require_share("h", h)
    if not loss_of(ds).quadratic:
        raise InputError("half_mse is for squared errors. Use train_error and test_error as they are.")
    if "train_error" not in ds:
        raise InputError(
            "half_mse needs a training error, which predictions alone do not give. Use test_error."
        )
    weight = xr.DataArray(h, {"h": h}, ("h",) if np.ndim(h) else ())
    train, test = ds["train_error"] / 2, ds["test_error"] / 2
    train_sem, test_sem = ds["train_error_sem"] / 2, ds["test_error_sem"] / 2
    with np.errstate(all="ignore"):
        correlation = xr.corr(
            independent(ds, "train_error"), independent(ds, "test_error"), "replicate"
        ).fillna(0)
    a, b = weight * train_sem, (1 - weight) * test_sem
    total = {
        "e_total": weight * train + (1 - weight) * test,
        "e_total_sem": (a * a + b * b + 2 * correlation * a * b).clip(0) ** 0.5,
    }
    halves = {"e_train": train, "e_train_sem": train_sem, "e_test": test, "e_test_sem": test_sem}
    return xr.Dataset({name: values.drop_attrs(deep=False) for name, values in (halves | total).items()})


def running(ds: xr.Dataset, *, variable: str | None = None) -> xr.Dataset:
    """Show how a mean settles as replicates are added.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.
    variable : "risk", "test_error", "train_error" or "coef", optional
        By default the risk, or for a table the test error.

    Returns
    -------
    xarray.Dataset
        `mean` and `sem` of the first `count` kept replicates, and the `exponent` in sem ∝ count^exponent.
        That is −½ unless tails are heavy.

    Examples
    --------
    >>> biasvar.analysis.running(ds)["count"].values[[0, -1]].tolist()
    [2, 40]
    """
    values = independent(prepared(ds), variable)
    total, per_unit = values.sizes["replicate"], 2 if sampling_of(ds).paired else 1
    if total < 8:
        raise InputError(
            f"An exponent needs {8 * per_unit} or more kept replicates, not {total * per_unit}. "
            "Run and keep more."
        )
    counts = np.unique(np.geomspace(2, total, 60).round().astype(int))
    first = values.isel(replicate=0, drop=True)
    # Centred on one replicate, so that the squares do not cancel.
    sums, squares = (
        ((values - first) ** power)
        .cumsum("replicate", skipna=False)
        .isel(replicate=counts - 1)
        .assign_coords(replicate=counts)
        .rename(replicate="count")
        for power in (1, 2)
    )
    count = sums["count"].assign_attrs(long_name="number of replicates")
    sem = ((squares - sums**2 / count).clip(0) / (count * (count - 1))) ** 0.5
    # The first few variance estimates are too wild, and too often low, to fit a slope through.
    settled = sem.sel(count=slice(min(30, total // 4), None))
    t = np.log(settled["count"]) - np.log(settled["count"]).mean()
    exponent = (np.log(settled.where(settled > 0)) * t).sum("count", skipna=False) / (t * t).sum()
    found = {"mean": first + sums / count, "sem": sem, "exponent": exponent}
    return xr.Dataset({name: v.drop_attrs(deep=False) for name, v in found.items()}).assign_coords(
        count=count.copy(data=count.values * per_unit).variable
    )
