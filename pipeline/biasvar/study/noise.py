"""How much of "bias plus noise" is bias: from a floor under the error, paired with each cell by blocks."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Holdout
from biasvar.data.table import Table
from biasvar.recorders import kinds
from biasvar.recorders.noise import REPEATS, column_of, is_bound
from biasvar.settings.section import SettingError
from biasvar.stats.uncertainty import ErrorBars, Sampling

if TYPE_CHECKING:  # Workers import this module, and would wait for xarray.
    import xarray as xr

FEWEST_REPEATS = 10
"""Degrees of freedom."""


def by_row(setting: Any, table: Table) -> tuple[Array, dict[str, Any]]:
    """The known noise of each row, and what a reader should know of it."""
    if setting == REPEATS:
        return _of_repeats(table)
    if column_of(setting):
        assert table.noise is not None
        return table.noise, {"from": "given"}
    return np.full(len(table.y), setting), {"from": "given"}


def _of_repeats(table: Table) -> tuple[Array, dict[str, Any]]:
    """A row's value is its influence on the mean, so that rows without a repeat add no certainty."""
    y = table.y.reshape(len(table.y), -1)
    sets = np.unique(np.nan_to_num(table.x, nan=np.inf), axis=0, return_inverse=True)[1].ravel()
    firsts = np.unique(np.column_stack([sets, y]), axis=0, return_index=True)[1]
    # Amounts that agree in every digit were copied. Counts and grades agree by chance.
    are_amounts = len(np.unique(y[firsts], axis=0)) > 0.8 * len(firsts)
    used = np.isin(np.arange(len(y)), firsts) if are_amounts else np.ones(len(y), bool)
    counts = np.bincount(sets, used)
    repeated = used & (counts[sets] > 1)
    if (freedom := int((counts - 1).sum())) < FEWEST_REPEATS:
        reason = f"only {freedom} rows repeat the inputs of another with a label of their own"
        raise SettingError(
            "keep.noise", f'is "repeats", but {reason}. It needs {FEWEST_REPEATS}. Use "bound".'
        )
    means = np.column_stack([np.bincount(sets, own * used) for own in y.T]) / counts[:, None]
    squares = ((y - means[sets]) ** 2).mean(axis=1) * counts[sets] / np.maximum(counts[sets] - 1, 1)
    weights = np.ones(len(y)) if table.weights is None else table.weights
    mean, share = np.average(squares, weights=weights * repeated), np.average(repeated, weights=weights)
    facts = {"from": "repeats", "rows": int(repeated.sum()), "copies": int((~used).sum())}
    return np.asarray(mean + repeated * (squares - mean) / share), facts


def with_noise(
    ds: xr.Dataset, setting: Any, table: Table, holdout: Holdout, starts: Index, losses: Array | None
) -> xr.Dataset:
    """`losses` are the reference's, by test point. The result's blocks join the test set's from `starts`."""
    weights = ds.get("block_weight", ds["block_size"]).values
    if not is_bound(setting):
        losses, facts = by_row(setting, table)
        losses = losses[holdout.rows]
    else:
        losses = losses if losses is not None and np.isfinite(losses).all() else None
        facts = {"from": "own models" if losses is None else "reference"}
    if losses is None:
        floor = _of_own_models(ds, weights)
    else:
        floor = np.add.reduceat(holdout.blocks.means(losses) * holdout.blocks.weights, starts)
        floor = floor / np.where(weights > 0, weights, 1)
    with np.errstate(all="ignore"):
        found = _split(ds, floor, weights, bound=is_bound(setting))
    if setting != REPEATS and not column_of(setting):
        found = {
            name: own for name, own in found.items() if is_bound(setting) or not name.startswith("noise_")
        }
    variables, dims = (
        kinds.variables(json.loads(ds.attrs["study"]).get("loss", {}).get("kind", "squared")),
        ds["variance"].dims,
    )
    arrays = {
        name: ((*dims, *variables[name].dims), values, {"long_name": variables[name].meaning})
        for name, values in found.items()
        if name in variables
    }
    return ds.assign(arrays).assign_attrs(noise=json.dumps(facts))


def _of_own_models(ds: xr.Dataset, weights: Array) -> Array:
    """The best of many looks better than it is. So each half of the blocks chooses the cell for the other."""
    errors = ds["block_error"].isel(sample_size=-1).values.reshape(-1, len(weights))
    odd = np.arange(len(weights)) % 2 == 1
    for_even, for_odd = (
        np.nan_to_num(errors @ (weights * half), nan=np.inf).argmin() for half in (odd, ~odd)
    )
    return np.asarray(np.where(odd, errors[for_odd], errors[for_even]))


def _split(ds: xr.Dataset, floor: Array, weights: Array, *, bound: bool) -> dict[str, Array]:
    sampling, shape = Sampling(**json.loads(ds.attrs["sampling"])), ds["variance"].shape
    units = ds["n_replicates"].values / (2 if sampling.paired else 1)
    sizes = ds["sample_size"].broadcast_like(ds["variance"]).transpose(*ds["variance"].dims).values
    bars, level = ErrorBars(sampling, weights, units, sizes), np.full(shape, floor @ weights / weights.sum())
    floors = np.broadcast_to(floor, (*shape, len(floor)))
    gaps = ds["block_error"].values - ds["block_variance"].values - floor
    bias = ds["bias2_plus_noise"].values - level, ds["bias2_plus_noise_sem"].values, gaps
    if bound:
        found = bars.around("noise_at_most", level, np.zeros(shape), floors) | {"block_noise_at_most": floors}
        found |= bars.around("bias2_at_least", *bias, even=True)
    else:
        found = bars.around("noise", level, np.zeros(shape), floors)
        found |= bars.around("bias2", *bias, scale=ds["expected_error"].values)
    unsplit = np.isnan(bias[0])
    return {
        name: np.where(unsplit, np.nan, own) if name.startswith("bias2") else own
        for name, own in found.items()
    }
