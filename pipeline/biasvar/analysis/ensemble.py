"""The error of an average of fits that differ only in their seed."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import loss_of, prepared
from biasvar.errors import InputError

_NEEDED = ("variance_seed", "variance_seed_sem", "ensemble_limit_sem")


def ensemble(ds: xr.Dataset, *, members: float | Iterable[float] = (1, 10)) -> xr.Dataset:
    """The expected error of averaging several fits to one training set, each with a seed of its own.

    An average of M fits keeps 1/M of `variance_seed`, and all the rest of the error. This is exact for
    squared error, so nothing is fitted again.

    Parameters
    ----------
    ds : xarray.Dataset
        The result of a study with ``keep.variance_sources`` set to ``"nested"`` or ``"anova"``.
    members : number or sequence of numbers
        How many fits are averaged: whole numbers of at least 1, or ``math.inf`` for the limit.

    Returns
    -------
    xarray.Dataset
        `expected_error` over the grid and `members`, which is sorted. `expected_error_sem` covers the
        replicates. `expected_error_se` also covers the test set, and a table's own sampling; between one
        member and infinitely many, that further part is an upper bound, and so is the width of the
        95% interval from `expected_error_low` to `expected_error_high`. None holds where the result has
        `heavy_tail`.

    Examples
    --------
    Averaging helps a model on random features, which are drawn anew for each seed.

    >>> ds = biasvar.run({
    ...     "data": {
    ...         "target": "sin(3*x)",
    ...         "inputs": {"kind": "uniform", "low": -1, "high": 1},
    ...         "noise": {"kind": "gaussian", "sd": 0.1},
    ...     },
    ...     "test": {"size": 200},
    ...     "model": {"basis": {"kind": "cosine", "scale": 4}},
    ...     "grid": {"degree": 2, "lam": 0.01, "sample_size": 30, "replicates": 200},
    ...     "keep": {"variance_sources": "nested"},
    ... })
    >>> averaged = biasvar.analysis.ensemble(ds, members=[1, 10, float("inf")])
    >>> averaged["expected_error"].squeeze().round(2).values.tolist()
    [0.23, 0.11, 0.09]
    """
    ds = prepared(ds)
    if not loss_of(ds).quadratic:
        raise InputError(
            "An ensemble's error is exact only for squared error and the Brier score. "
            f'Run the study with loss = "{"brier" if loss_of(ds).of_classes else "squared"}".'
        )
    if lacking := [name for name in _NEEDED if name not in ds]:
        raise InputError(
            f'This result lacks {lacking[0]}. Run the study with keep.variance_sources = "nested".'
        )
    counts = _members(members)
    along = {"members": ("members", counts, {"long_name": "fits that are averaged"})}
    left = xr.DataArray(1 / counts, along, "members")
    removed = 1 - left
    with np.errstate(all="ignore"):
        # The error is a weighted mean of one fit's and the limit's, whose difference is variance_seed.
        # The variances of those three therefore give its own.
        single, limit, seed = (
            ds[f"{name}_sem"] ** 2 for name in ("expected_error", "ensemble_limit", "variance_seed")
        )
        of_replicates = (left * single + removed * limit - left * removed * seed).clip(min=0)
        errors = {"expected_error_sem": of_replicates**0.5}
        if "expected_error_se" in ds and "ensemble_limit_se" in ds:
            # A weighted mean scatters no more than that mean of the two standard deviations.
            further = left * _beyond_sem(ds, "expected_error") + removed * _beyond_sem(ds, "ensemble_limit")
            errors["expected_error_se"] = (of_replicates + further**2) ** 0.5
        value = ds["expected_error"] - removed * ds["variance_seed"]
    found = {"expected_error": value}
    found |= {name: error.fillna(np.inf).where(value.notnull()) for name, error in errors.items()}
    for end in ("low", "high") if "ensemble_limit_low" in ds else ():
        found[f"expected_error_{end}"] = (
            left * ds[f"expected_error_{end}"] + removed * ds[f"ensemble_limit_{end}"]
        )
    # One member is the fit itself, which stands even where a further fit failed.
    return xr.Dataset(
        {
            name: own.where(removed > 0, ds[name]).transpose(..., "members").assign_attrs(ds[name].attrs)
            for name, own in found.items()
        }
    )


def _beyond_sem(ds: xr.Dataset, name: str) -> xr.DataArray:
    return (ds[f"{name}_se"] ** 2 - ds[f"{name}_sem"] ** 2).clip(min=0) ** 0.5


def _members(given: Any) -> np.ndarray[Any, Any]:
    """Sorted and distinct. They are integers unless one is too large for that."""
    given = given.values.tolist() if isinstance(given, xr.DataArray) else given
    given = given.tolist() if isinstance(given, np.ndarray | np.generic) else given
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError("members is empty. Give the numbers of fits to average, such as [1, 10].")
    for value in values:
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
        if not (number >= 1 and (number.is_integer() or number == np.inf)):
            raise InputError(f"members must be whole numbers of at least 1, or infinity, not {value!r}.")
    counts = np.unique(np.array(values, float))
    return counts.astype(int) if counts[-1] <= 2**53 else counts
