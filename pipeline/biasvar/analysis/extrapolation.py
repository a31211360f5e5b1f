"""The expected error at more rows than a study has, with a range.

A learning curve is taken to be a floor and a part that falls as a power of the sample size. A few noisy
sizes cannot pin down both, so every such curve on a grid is weighted by how well it fits, and the range
spans what they foretell. All of it is on a log scale, where the luck of one table is much the same shift at
every size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.agreement import FLOOR
from biasvar.analysis.cells import error_of, grid_dims, independent, loss_name, prepared, require_dim
from biasvar.arrays import Array, Index, Mask
from biasvar.errors import InputError

FEWEST_SIZES, MOST_SIZES = 3, 7
SPAN = 8.5
"""Sizes within this factor of the largest are fitted: three halvings, each rounded down."""
REACH = 10.0
"""No size beyond this multiple of the largest is trusted."""
WIDEST = 3.0
"""A range whose ends differ by more than this factor says too little to be trusted."""
RISE = 2.5
"""The curve rises if it goes up by this many paired standard errors."""
MISFIT = 3.0
"""The fit is poor if the best curve misses by this many standard errors, as a root mean square."""
ROUGHNESS = 0.1
"""By this share of its fall, the last measured step may stray from the form. Earlier ones may stray more."""
DRIFT = 0.15
"""By this share of its fall over two doublings, the curve ahead may stray from the form."""
WANDER = 0.01
"""By this share of the error for each doubling, even a flat curve may move."""

_Z = 1.96
_CHUNK = 512

# Each curve is 1 − share + share · (m / largest)^−exponent. The shares crowd towards both 0 and 1, since a
# simulation can measure a small falling part, or a small floor, precisely.
_EXPONENT, _ODDS = (own.ravel() for own in np.meshgrid(np.arange(0.1, 1.65, 0.1), np.linspace(-8, 5, 66)))
_SHARE = 1 / (1 + np.exp(-_ODDS))
# Variance falls as 1/m in a model of fixed size, and the errors of local methods fall more slowly.
_LOG_PRIOR = 0.5 * np.log(_SHARE * (1 - _SHARE)) - 0.5 * ((_EXPONENT - 0.8) / 0.4) ** 2


@dataclass(frozen=True)
class Curves:
    """Measured learning curves, as the logarithm of the error that more rows could remove."""

    sizes: Index  # (size,)
    values: Array  # (cell, size)
    covariance: Array  # (cell, size, size)
    usable: Mask  # (cell, size)

    def __getitem__(self, cells: slice) -> "Curves":
        return Curves(self.sizes, self.values[cells], self.covariance[cells], self.usable[cells])


def extrapolate(ds: xr.Dataset, *, sample_size: int | Sequence[int]) -> xr.Dataset:
    """The expected error at larger sample sizes than were studied, with a 95% range.

    The range is for the population's expected error. It covers the sampling of the table or test set, the
    uncertainty of the curve, and doubt about the curve's form. docs/extrapolation.md has the method.

    Parameters
    ----------
    ds : xarray.Dataset
        A result with three or more sample sizes. They serve best as halvings of the largest.
    sample_size : int or sequence of int
        One or more training sizes, each above the largest of `ds`. They count groups if `ds` does.

    Returns
    -------
    xarray.Dataset
        On the grid of `ds`, with the new sizes in ascending order along `sample_size`: `expected_error`,
        the range from `low` to `high`, and `trusted`. Where that is false, the curve does not support the
        numbers, which may be NaN, and `reason` says why. Elsewhere `reason` is empty.

    Examples
    --------
    A line fitted to 640 points has an expected error of about 1 + 2/640 = 1.003.

    >>> inputs = {"kind": "uniform", "low": -1, "high": 1}
    >>> data = {"target": "2*x", "inputs": inputs, "noise": {"kind": "gaussian", "sd": 1}}
    >>> grid = {"degree": 1, "sample_size": [20, 40, 80, 160], "replicates": 400}
    >>> ds = biasvar.run({"data": data, "grid": grid})
    >>> ahead = biasvar.analysis.extrapolate(ds, sample_size=[640, 100_000]).squeeze()
    >>> ahead["expected_error"].values.round(2)
    array([1., 1.])
    >>> ahead["trusted"].values
    array([ True, False])
    >>> ahead["reason"].values[1]
    'the size is more than 10 times the largest that was studied'
    """
    ds = prepared(ds)
    require_dim(ds, "sample_size")
    targets = _targets(sample_size, ds["sample_size"].values)
    grid = ds["expected_error"].isel(sample_size=np.zeros(len(targets), int)).drop_attrs(deep=False)
    grid = grid.drop_vars([name for name, own in grid.coords.items() if "sample_size" in own.dims])
    cells = grid.assign_coords(sample_size=targets).transpose(..., "sample_size")
    with np.errstate(all="ignore"):
        found = _extrapolate(ds, targets)
    return xr.Dataset(
        {name: cells.copy(data=own.reshape(cells.shape)).transpose(*grid.dims) for name, own in found.items()}
    )


def _targets(wanted: Any, sizes: Index) -> Index:
    if len(sizes) < FEWEST_SIZES:
        raise InputError(
            f"Extrapolating needs {FEWEST_SIZES} or more sample sizes, but the result has only "
            f"{' and '.join(map(str, sizes))}. Run the study at more sizes, such as halvings of the largest."
        )
    values = np.ravel(np.asarray(list(wanted) if isinstance(wanted, set) else wanted, dtype=object)).tolist()
    if not values or not all(map(_is_count, values)):
        raise InputError(
            f"sample_size must be a whole number or a list of them, such as {4 * sizes[-1]}, not {wanted!r}."
        )
    if min(values) <= sizes[-1]:
        raise InputError(
            f"sample_size = {int(min(values))} is not above {sizes[-1]}, the largest size in this result. "
            "Ask for a larger one, or run the study at that size."
        )
    return np.unique(np.array(values, dtype=np.int64))


def _is_count(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(value) < 2**63 and value % 1 == 0


def _extrapolate(ds: xr.Dataset, targets: Index) -> dict[str, Any]:
    """Every variable of the result, as (cell, target)."""
    ds = ds.isel(sample_size=_fitted_sizes(ds["sample_size"].values))
    # No number of rows removes the noise, so the curve is fitted to the rest.
    noise = _by_cell(ds, ds.get("noise", xr.DataArray(0.0)))[:, -1:]
    curves = _curves(ds, noise)
    # A chunk of cells at a time, since each has an array over all candidate curves.
    chunks = [_forecast(curves[i : i + _CHUNK], targets) for i in range(0, len(noise), _CHUNK)]
    centre, spread, misfit = (np.concatenate(own) for own in zip(*chunks, strict=True))
    centre[np.isnan(_by_cell(ds, ds["expected_error"])[:, -1])] = np.nan
    error, low, high = (noise + np.exp(centre + side * _Z * spread) for side in (0, -1, 1))
    failed = (_by_cell(ds, ds["n_failed"]) > 0) | ~np.isfinite(_by_cell(ds, ds["expected_error"]))
    largest = curves.sizes[-1]
    smallest_usable = np.where(curves.usable, curves.sizes, largest).min(axis=1, keepdims=True)
    doubts = {
        "fits failed at one of the largest sizes": failed[:, -FEWEST_SIZES:].any(axis=1, keepdims=True),
        "a double-descent peak may lie among these sizes or ahead": _near_peak(ds, targets),
        "the error has a heavy tail at one of the largest sizes": ~curves.usable[:, -FEWEST_SIZES:].all(
            axis=1, keepdims=True
        ),
        "the sizes that were studied span less than a factor of 3": 3 * smallest_usable > largest,
        f"the size is more than {REACH:g} times the largest that was studied": targets > REACH * largest,
        "the error does not fall steadily with the sample size": _rises(curves),
        "the curve does not follow a power law": misfit > MISFIT,
        "the range is too wide to say anything": ~(high <= WIDEST * low) | ~np.isfinite(high),
    }
    reason = np.full(error.shape, "", dtype=object)
    for text, holds in reversed(doubts.items()):
        reason[np.broadcast_to(holds, error.shape)] = text
    return {"expected_error": error, "low": low, "high": high, "trusted": reason == "", "reason": reason}


def _fitted_sizes(sizes: Index) -> Index:
    """The positions of the largest sizes, thinned to even steps on a log scale if there are many."""
    first = min(int(np.searchsorted(sizes, sizes[-1] / SPAN)), len(sizes) - FEWEST_SIZES)
    if len(sizes) - first <= MOST_SIZES:
        return np.arange(first, len(sizes))
    even = np.geomspace(sizes[first], sizes[-1], MOST_SIZES)
    chosen = np.unique(abs(np.log(sizes / even[:, None])).argmin(axis=1))
    return chosen if len(chosen) >= FEWEST_SIZES else np.union1d(chosen, [len(sizes) - 2])


def _by_cell(ds: xr.Dataset, values: xr.DataArray, *inner: str) -> Any:
    """(cell, size, *inner), where one axis runs over all the other dimensions of the grid."""
    dims = [*(dim for dim in grid_dims(ds) if dim != "sample_size"), "sample_size", *inner]
    full = values.variable.set_dims(
        {dim: ds.sizes[dim] if dim not in inner else values.sizes[dim] for dim in dims}
    )
    return full.values.reshape(-1, *full.shape[-1 - len(inner) :])


def _curves(ds: xr.Dataset, noise: Array) -> Curves:
    rounding = FLOOR * ds.attrs.get("label_mean_square", 0) or 1e-300
    excess = np.maximum(_by_cell(ds, ds["expected_error"]) - noise, 0) + rounding
    covariance = _covariance(ds) / excess[:, :, None] / excess[:, None, :]
    sound = np.isfinite(excess) & ~_by_cell(ds, ds["heavy_tail"]) & (_by_cell(ds, ds["n_failed"]) == 0)
    # The largest sizes are fitted whatever they hold, so that an untrusted cell still gets a rough answer.
    known = np.isfinite(excess) & np.isfinite(covariance.diagonal(axis1=1, axis2=2))
    return Curves(
        sizes=ds["sample_size"].values,
        values=np.log(np.where(np.isfinite(excess), excess, 1)),
        covariance=np.where(known[:, :, None] & known[:, None, :], covariance, 0),
        usable=sound & known,
    )


def _covariance(ds: xr.Dataset) -> Array:
    """Of the expected errors at different sizes, with the squares of their standard errors on the diagonal.

    (cell, size, size)
    """
    total = error_of(ds, "expected_error")
    assert total is not None
    sem = _by_cell(ds, ds["expected_error_sem"])
    shared = np.sqrt(np.maximum(_by_cell(ds, total) ** 2 - sem**2, 0))
    count = sem.shape[1]
    of_replicates, of_table = np.eye(count), np.ones((count, count))
    if "replicate" in ds.dims and f"replicate_{loss_name(ds)}" in ds and ds.sizes["replicate"] >= 4:
        values = _by_cell(ds, independent(ds), "replicate")
        # A handful of replicates shows correlations by chance, so they are shrunk towards none.
        weight = values.shape[-1] / (values.shape[-1] + 2 * count)
        of_replicates = weight * _correlation(values) + (1 - weight) * of_replicates
    if "block_error" in ds and "block" in ds.dims:
        of_table = _correlation(_by_cell(ds, ds["block_error"], "block"))
    return np.asarray(
        sem[:, :, None] * sem[:, None, :] * of_replicates + shared[:, :, None] * shared[:, None, :] * of_table
    )


def _correlation(values: Array) -> Array:
    """(cell, size, draw) -> (cell, size, size). A size that is constant or failed goes with no other."""
    deviations = values - values.mean(axis=-1, keepdims=True)
    scaled = np.nan_to_num(
        deviations / np.linalg.norm(deviations, axis=-1, keepdims=True), posinf=0, neginf=0
    )
    return np.where(np.eye(values.shape[1], dtype=bool), 1, scaled @ scaled.mT)


def _shapes(ratios: Array) -> Array:
    """The logarithm of every candidate curve, at multiples of the largest size. (size,) -> (size, curve)"""
    return np.asarray(np.log1p(_SHARE * (ratios[:, None] ** -_EXPONENT - 1)))


def _allowance(curves: Curves) -> Array:
    """The covariance of what the form may miss: a random walk back from the largest size.

    (cell, size, size)
    """
    count = len(curves.sizes)
    doublings = np.log2(curves.sizes[-1] / curves.sizes)
    steps = np.diff(curves.values) ** 2 / -np.diff(doublings)
    variances = (ROUGHNESS * 2 ** doublings[1:]) ** 2 * steps
    behind = np.triu(np.ones((count, count - 1)))
    # An unusable size gets so large a variance that the fit ignores it.
    apart = np.where(curves.usable, 1e-6, 1e4)
    return np.asarray((behind * variances[:, None, :]) @ behind.T + apart[:, :, None] * np.eye(count))


def _forecast(curves: Curves, targets: Index) -> tuple[Array, Array, Array]:
    """The mean and standard deviation of the logarithm at each target, and the misfit of the best curve.

    -> (cell, target), (cell, target), (cell, 1)
    """
    precision = np.linalg.inv(curves.covariance + _allowance(curves))
    residuals = curves.values[:, :, None] - _shapes(curves.sizes / curves.sizes[-1])
    # Each curve's height is fitted by generalised least squares.
    pull = precision.sum(axis=1, keepdims=True)
    height_variance = 1 / pull.sum(axis=2)
    height = (pull @ residuals)[:, 0] * height_variance
    residuals -= height[:, None]
    chi2 = (residuals * (precision @ residuals)).sum(axis=1)
    score = _LOG_PRIOR - chi2 / 2
    weights = np.exp(score - score.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)

    ratios = targets / curves.sizes[-1]
    falls, doublings = _shapes(ratios).T, np.log2(ratios)
    mean_height = np.vecdot(weights, height)[:, None]
    height -= mean_height
    fall, fall_square = weights @ falls, weights @ falls**2
    among_curves = (
        np.vecdot(weights, height**2)[:, None] + 2 * (weights * height) @ falls + fall_square - fall**2
    )
    of_form = DRIFT**2 * fall_square * doublings / 2 + (WANDER * doublings) ** 2
    freedom = np.maximum(curves.usable.sum(axis=1, keepdims=True) - 2, 1)
    misfit = np.sqrt(chi2.min(axis=1, keepdims=True) / freedom)
    return mean_height + fall, np.sqrt(height_variance + among_curves + of_form), misfit


def _rises(curves: Curves) -> Mask:
    """Whether the error is clearly higher at some size than at a smaller one. -> (cell, 1)"""
    variances = curves.covariance.diagonal(axis1=1, axis2=2)
    paired = np.sqrt(np.maximum(variances[:, :, None] + variances[:, None, :] - 2 * curves.covariance, 0))
    rise = curves.values[:, None, :] - curves.values[:, :, None]
    # A rise too small to matter can be significant, where a model hardly depends on its data.
    clear = (rise > RISE * paired + WANDER) & curves.usable[:, :, None] & curves.usable[:, None, :]
    return np.asarray(np.triu(clear).any(axis=(1, 2))[:, None])


def _near_peak(ds: xr.Dataset, targets: Index) -> Mask:
    """Whether the number of parameters, where the error peaks, is near the fitted sizes or a target.

    -> (cell, target)
    """
    count = _by_cell(ds, ds.coords.get("n_params", xr.DataArray(np.nan)))[:, -1:].astype(float)
    return np.asarray((count >= ds["sample_size"].values[0]) & (count <= 2 * targets))
