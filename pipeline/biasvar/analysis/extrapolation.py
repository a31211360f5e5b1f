"""The expected error at more rows than a study has, with a range.

A learning curve is taken to be a floor and a part that falls as a power of the sample size. A few noisy
sizes cannot pin down both, so every such curve on a grid is weighted by how well it fits, and the range
spans what they predict. All of it is on a log scale, where the luck of one table is much the same shift at
every size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import grid_dims, independent, loss_name, prepared, require_dim, rounding
from biasvar.arrays import Array, Index, Mask
from biasvar.errors import InputError
from biasvar.settings.axes import is_number
from biasvar.study.stored import settings_of

FEWEST_SIZES = 3
"""A curve has a height, a floor and an exponent."""
MOST_SIZES = 7
"""More sizes than these add work, and say little that their neighbours do not."""
SPAN = 8.5
"""Sizes within this factor of the largest are fitted: three halvings, each rounded down."""
REACH = 10.0
"""No size beyond this multiple of the largest is trusted."""
WIDEST = 3.0
"""A range whose ends differ by more than this factor says too little to be trusted."""
RISE = 2.5
"""The curve rises if it goes up by this many paired standard errors."""
SPEEDING = 0.1
"""The fall speeds up if its slope, on log scales, grows by this much and by a paired standard error."""
MISFIT = 3.0
"""The fit is poor if the best curve misses by this many standard errors, as a root mean square."""
ROUGHNESS = 0.1
"""By this share of its fall, the last measured step may stray from the form. Earlier ones may stray more."""
DRIFT = 0.15
"""By this share of its fall over two doublings, the curve ahead may stray from the form."""
WANDER = 0.01
"""By this share of the error for each doubling, even a flat curve may move."""

_Z = 1.96  # Standard deviations to each side of a 95% range.
_CHUNK = 512

# Each curve is 1 − share + share · (m / largest)^−exponent. The shares crowd towards both 0 and 1, since a
# simulation can measure a small falling part, or a small floor, precisely.
_SHARES = np.append(1 / (1 + np.exp(-np.linspace(-8, 5, 66))), 1)
_EXPONENT, _SHARE = (own.ravel() for own in np.meshgrid(np.linspace(0.1, 1.6, 16), _SHARES))
# Before the fit, a fifth of the weight is on curves with no floor, as of a model that can match the target.
_SHARE_PRIOR = np.where(_SHARE == 1, 3.8, np.sqrt(_SHARE * (1 - _SHARE)))
# Variance falls as 1/m in a model of fixed size, and the errors of local methods fall more slowly.
_LOG_PRIOR = np.log(_SHARE_PRIOR) - 0.5 * ((_EXPONENT - 0.8) / 0.4) ** 2


@dataclass(frozen=True)
class Curves:
    """Measured learning curves, as the logarithm of the error that more rows could remove."""

    sizes: Index  # (size,)
    values: Array  # (cell, size)
    covariance: Array  # (cell, size, size)
    usable: Mask  # (cell, size)

    def __getitem__(self, cells: slice) -> "Curves":
        return Curves(self.sizes, self.values[cells], self.covariance[cells], self.usable[cells])

    def contrast(self, weights: Array) -> tuple[Array, Array]:
        """Weighted sums of the values and their standard errors, NaN where they need an unusable size.

        (sum, size) -> (cell, sum), (cell, sum)
        """
        variances = np.einsum("ki,cij,kj->ck", weights, self.covariance, weights)
        sums = np.where(~self.usable @ (weights != 0).T, np.nan, self.values @ weights.T)
        return sums, np.sqrt(np.maximum(variances, 0))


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
    with np.errstate(all="ignore"):
        found = _extrapolate(ds.isel(sample_size=_fitted_sizes(ds["sample_size"].values)), targets)
    cells = ds["expected_error"].isel(sample_size=-1)
    coords = {name: own for name, own in cells.coords.items() if "sample_size" not in ds[name].dims}
    dims, shape = (*cells.dims, "sample_size"), (*cells.shape, len(targets))
    variables = {name: (dims, own.reshape(shape)) for name, own in found.items()}
    return xr.Dataset(variables, coords | {"sample_size": targets}).transpose(*grid_dims(ds))


def _targets(wanted: Any, sizes: Index) -> Index:
    if len(sizes) < FEWEST_SIZES:
        raise InputError(
            f"Extrapolating needs {FEWEST_SIZES} or more sample sizes, but the result has only "
            f"{' and '.join(map(str, sizes))}. Run the study at more sizes, such as halvings of the largest."
        )
    values = np.ravel(np.asarray(wanted, dtype=object)).tolist()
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
    value = value.item() if isinstance(value, np.generic) else value
    return is_number(value) and abs(value) < 2**63 and float(value).is_integer()


def _extrapolate(ds: xr.Dataset, targets: Index) -> dict[str, Any]:
    """Every variable of the result, as (cell, target)."""
    # No number of rows removes the noise, so the curve is fitted to the rest.
    noise, noise_error = _noise(ds)
    curves = _curves(ds, noise)
    # A chunk of cells at a time, since each has an array over all candidate curves.
    chunks = [_forecast(curves[i : i + _CHUNK], targets) for i in range(0, len(noise), _CHUNK)]
    centre, spread, misfit = (np.concatenate(own) for own in zip(*chunks, strict=True))
    excess = np.where(np.isfinite(_by_cell(ds, ds["expected_error"])[:, -1:]), np.exp(centre), np.nan)
    below, above = (np.hypot(excess * np.expm1(side * _Z * spread), _Z * noise_error) for side in (-1, 1))
    low, high = noise + np.maximum(excess - below, -noise), noise + (excess + above)
    doubts = _doubts(ds, curves, targets) | {
        "the curve does not follow a power law": misfit > MISFIT,
        "the range is too wide to say anything": ~(high <= WIDEST * low) | ~np.isfinite(high),
    }
    reason = np.full(excess.shape, "", dtype=object)
    for text, holds in reversed(doubts.items()):
        reason[np.broadcast_to(holds, reason.shape)] = text
    found = {"expected_error": noise + excess, "low": low, "high": high}
    return found | {"trusted": reason == "", "reason": reason}


def _doubts(ds: xr.Dataset, curves: Curves, targets: Index) -> dict[str, Mask]:
    """What speaks against any forecast from these curves, the most basic first.

    Each mask broadcasts to (cell, target).
    """
    error, largest = _by_cell(ds, ds["expected_error"]), curves.sizes[-1]
    smallest = np.where(curves.usable, curves.sizes, largest).min(axis=1, keepdims=True)

    def at_largest(mask: Mask) -> Mask:
        return np.asarray(mask[:, -FEWEST_SIZES:].any(axis=1, keepdims=True))

    return {
        "fits failed at one of the largest sizes": at_largest(_failed(ds)),
        "a double-descent peak may lie among these sizes or ahead": _near_peak(ds, targets),
        "the error has a heavy tail at one of the largest sizes": at_largest(_by_cell(ds, ds["heavy_tail"])),
        "the error is too uncertain at one of the largest sizes": at_largest(~curves.usable),
        "the usable sizes span less than a factor of 3": 3 * smallest > largest,
        f"the size is more than {REACH:g} times the largest that was studied": targets > REACH * largest,
        # Its standard error is then zero too, though the next row might well show one.
        "no row of the table shows any error": (error[:, -1:] == 0) & ("noise" not in ds),
        "the error does not fall steadily with the sample size": _rises(curves),
        "the error is still falling faster and faster": _speeds_up(curves),
    }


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
    full = values.expand_dims({dim: ds.sizes[dim] for dim in dims if dim not in values.dims}).transpose(*dims)
    return full.values.reshape(-1, *full.shape[-1 - len(inner) :])


def _failed(ds: xr.Dataset) -> Mask:
    return np.asarray(_by_cell(ds, (ds["n_failed"] > 0) | ~np.isfinite(ds["expected_error"])))


def _noise(ds: xr.Dataset) -> tuple[Array, Array]:
    """A simulation's noise, and its standard error: uneven noise is itself a mean over test points.

    -> (cell, 1), (cell, 1)
    """
    noise = _by_cell(ds, ds.get("noise", xr.DataArray(0.0)))[:, -1:]
    if not {"noise", "risk_se", "expected_error_se"} <= ds.keys():
        return noise, np.zeros_like(noise)
    variance = _by_cell(ds, ds["expected_error_se"] ** 2 - ds["risk_se"] ** 2)[:, -1:]
    return noise, np.sqrt(np.fmax(variance, 0))


def _curves(ds: xr.Dataset, noise: Array) -> Curves:
    excess = np.maximum(_by_cell(ds, ds["expected_error"]) - noise, rounding(ds))
    covariance = _covariance(ds, excess)
    # A standard error of ten times the value says nothing, and could make the covariance singular.
    known = np.isfinite(excess) & (covariance.diagonal(axis1=1, axis2=2) < 10**2)
    return Curves(
        sizes=ds["sample_size"].values,
        values=np.log(np.where(np.isfinite(excess), excess, 1)),
        covariance=np.where(known[:, :, None] & known[:, None, :], covariance, 0),
        usable=known & ~_failed(ds) & ~_by_cell(ds, ds["heavy_tail"]),
    )


def _covariance(ds: xr.Dataset, excess: Array) -> Array:
    """Of the logarithms at different sizes: one part from the replicates, and one from the table or test set.

    (cell, size) -> (cell, size, size)
    """
    sem = _by_cell(ds, ds["expected_error_sem"]) / excess
    total = ds.get("risk_se" if "risk" in ds else "expected_error_se", ds.get("expected_error_se"))
    if total is None:
        shared = np.full_like(sem, _assumed_test_error(ds))
    else:
        shared = np.sqrt(np.maximum((_by_cell(ds, total) / excess) ** 2 - sem**2, 0))
    count = sem.shape[1]
    of_replicates, of_table = np.eye(count), np.ones((count, count))
    if f"replicate_{loss_name(ds)}" in ds and ds.sizes.get("replicate", 0) >= 4:
        values = _by_cell(ds, independent(ds), "replicate")
        # A handful of replicates shows correlations by chance, so they are shrunk towards none.
        weight = values.shape[-1] / (values.shape[-1] + 2 * count)
        of_replicates = weight * _correlation(values) + (1 - weight) * of_replicates
    if "block_error" in ds and ds.sizes.get("block", 0) >= 2:
        of_table = _correlation(_by_cell(ds, ds["block_error"], "block"))
    return np.asarray(
        sem[:, :, None] * sem[:, None, :] * of_replicates + shared[:, :, None] * shared[:, None, :] * of_table
    )


def _assumed_test_error(ds: xr.Dataset) -> float:
    """Older stores did not measure it. A mean of n squared Gaussian errors is off by √(2/n) of itself."""
    if "study" not in ds.attrs:
        return 0
    test = settings_of(ds).test.model_dump()
    if "size" in test:
        points = np.inf if test.get("inputs", {}).get("kind") == "grid" else test["size"]
    else:
        points = ds.sizes.get("row", np.inf) * (test.get("fraction") or 1)
    return float(np.sqrt(2 / points))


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
    unit = np.eye(len(curves.sizes))
    smaller, larger = np.triu_indices(len(unit), 1)
    rise, error = curves.contrast(unit[larger] - unit[smaller])
    # A rise too small to matter can be significant, where a model hardly depends on its data.
    return np.asarray((rise > RISE * error + WANDER).any(axis=1, keepdims=True))


def _speeds_up(curves: Curves) -> Mask:
    """Whether the curve is steeper over its later half than over its earlier one. -> (cell, 1)

    Every candidate curve flattens, so none can say where such a fall ends.
    """
    unit, logs = np.eye(len(curves.sizes)), np.log(curves.sizes)
    middle = len(unit) // 2
    early, late = ((unit[a] - unit[b]) / (logs[b] - logs[a]) for a, b in ((0, middle), (middle, -1)))
    gain, error = curves.contrast((late - early)[None])
    return np.asarray(gain > SPEEDING + error)


def _near_peak(ds: xr.Dataset, targets: Index) -> Mask:
    """Whether the error may peak, at as many rows as parameters, among the sizes or near enough to a target.

    -> (cell, target)
    """
    count = _by_cell(ds, ds.coords.get("n_params", xr.DataArray(np.nan)))[:, -1:]
    sizes = ds["sample_size"].values
    if "train_error" in ds and (inputs := _count_inputs(ds)) >= sizes[-1]:
        # An estimator does not count its parameters, but one that fits every row may have one for each input.
        interpolates = _by_cell(ds, ds["train_error"] < 0.01 * ds["expected_error"])[:, -1:]
        count = np.where(np.isnan(count) & interpolates, inputs, count)
    # The climb to the peak starts well before it.
    return np.asarray((count >= sizes[0]) & (count <= 4 * targets))


def peak_size(cell: xr.Dataset) -> float:
    """The sample size up to which one cell's model would fit its rows exactly, or 0 if it does not now."""
    if "table_groups" in cell or not cell.get("train_error", np.inf) < 0.1 * cell["expected_error"]:
        return 0
    count = cell["n_params"].item() if "n_params" in cell.coords else np.nan
    return float(_count_inputs(cell) if np.isnan(count) else count)


def _count_inputs(ds: xr.Dataset) -> int:
    if "input" in ds.dims or "study" not in ds.attrs:
        return ds.sizes.get("input", 0)
    return int(settings_of(ds).data.model_dump().get("inputs", {}).get("dimension", 1))
