"""The cells of lowest error, among what a user can choose. The data are never a choice."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    Cell,
    Estimate,
    can_be_paired,
    choice_dims,
    error_of,
    grid_dims,
    interval_of,
    loss_of,
    parts_of,
    rounding,
    spaced,
)
from biasvar.analysis.flags import flags
from biasvar.analysis.metrics import LOSS, as_error, for_people, metrics_of
from biasvar.analysis.paired import TIE, at_lowest, error_of_gap, rank
from biasvar.arrays import Array, Index, Mask

MOST_RIVALS = 20


def lowest_cell(ds: xr.Dataset) -> dict[str, Any]:
    """The first value of each of the data's dimensions, and the settings of lowest error there.

    The first sample size is the smallest, which is where the trade-off shows.
    """
    data = {dim: 0 for dim in grid_dims(ds) if dim not in choice_dims(ds)}
    errors = ds["expected_error"].isel(data).fillna(np.inf)
    chosen = np.unravel_index(errors.values.argmin(), errors.shape)
    positions = dict(zip(errors.dims, chosen, strict=True)) | data
    return {dim: ds[dim].values.tolist()[positions[dim]] for dim in grid_dims(ds)}


def by_model(ds: xr.Dataset) -> dict[str, xr.Dataset]:
    """Each model's candidates, in the study's order. A lone model has the empty name."""
    if "candidate" not in ds.dims:
        return {str(ds["model"].item()) if "model" in ds.coords else "": ds}
    names = ds["model"].values
    return {name: ds.isel(candidate=names == name) for name in dict.fromkeys(names.tolist())}


def contending(ds: xr.Dataset) -> xr.DataArray:
    """True at the lowest cell for each setting of the data, and at the cells that cannot be told from it."""
    error = ds["expected_error"]
    if not choice_dims(ds):
        return error.notnull()
    if can_be_paired(ds):
        return rank(ds, metric=LOSS)["tied"]
    best = at_lowest(ds)
    close: xr.DataArray = error - best["expected_error"].variable <= TIE * error_of_gap(ds, best)
    return close


@dataclass(frozen=True)
class Standing:
    """Among all that can be chosen, for one sample size and one setting of the data."""

    case: Cell
    """The sample size, and the data's settings that have several values."""
    lowest: Cell
    """Of the choices that have several values."""
    rivals: list[Cell]
    """The nearest of the cells that cannot be told from the lowest."""
    tied: int
    """How many such cells there are."""
    estimates: dict[str, Estimate]
    shares: dict[str, float]
    """Of each part in the error, if that is split."""
    flags: list[str]
    scores: dict[str, Estimate]
    """As people see them. If there are any, the first decides which cell is the lowest."""

    @property
    def error(self) -> Estimate:
        return self.estimates["expected_error"]

    @property
    def failed(self) -> bool:
        return math.isnan(self.error.value)

    @property
    def size(self) -> int:
        return int(self.case["sample_size"])


def case_dims(ds: xr.Dataset) -> list[str]:
    """The data's dimensions that have several values, and then the sample size."""
    data = [dim for dim in grid_dims(ds) if dim not in (*choice_dims(ds), "sample_size")]
    return [*(dim for dim in data if ds.sizes[dim] > 1), "sample_size"]


def count_cases(ds: xr.Dataset) -> int:
    return math.prod(ds.sizes[dim] for dim in case_dims(ds))


def standings(ds: xr.Dataset, most: int) -> list[Standing]:
    """For every sample size and setting of the data, or for `most` of them from the first to the last."""
    data, count = case_dims(ds), count_cases(ds)
    choices = [dim for dim in choice_dims(ds) if ds.sizes[dim] > 1]

    def by_case(values: xr.DataArray) -> Any:
        return values.transpose(*data, *choices, ...).values.reshape(count, -1)

    columns = {}
    for name in (name for name in ("expected_error", *parts_of(ds), "error_rate") if name in ds):
        error, ends = error_of(ds, name), interval_of(ds, name) or (ds[name], ds[name])
        columns[name] = [None if own is None else by_case(own) for own in (ds[name], error, *ends)]
    judged = as_error(ds)
    errors, tied = by_case(judged["expected_error"]), by_case(contending(judged))
    marked, rows, found = {name: by_case(cells) for name, cells in flags(ds).items()}, spaced(count, most), []
    for row, case in zip(rows, cells_at(ds, data, rows), strict=True):
        places = leaders(errors[row], tied[row])
        at, (lowest, *rivals) = (row, places[0]), cells_at(ds, choices, places[: MOST_RIVALS + 1])
        estimates = {
            name: Estimate._make(None if own is None else float(own[at]) for own in fields)
            for name, fields in columns.items()
        }
        doubts = [name for name, cells in marked.items() if cells[at]]
        scores = {metric: for_people(ds.sel(case | lowest), metric) for metric in metrics_of(ds)}
        found.append(
            Standing(case, lowest, rivals, len(places) - 1, estimates, _shares(ds, estimates), doubts, scores)
        )
    return found


def _shares(ds: xr.Dataset, estimates: dict[str, Estimate]) -> dict[str, float]:
    """An unbiased estimate of a part that cannot be negative may still be, and then counts as 0."""
    error = estimates["expected_error"].value
    if not error > rounding(ds) or math.isnan(estimates["variance"].value):
        return {}
    limits = (-np.inf, np.inf) if loss_of(ds).answer == "class" else (0, 1)
    return {name: float(np.clip(estimates[name].value / error, *limits)) for name in parts_of(ds)}


def leaders(errors: Array, tied: Mask) -> Index:
    """The position of the lowest error, and then those that are tied with it, nearest first."""
    order = np.argsort(errors, kind="stable")
    return np.concatenate([order[:1], order[1:][tied[order[1:]]]])


def cells_at(ds: xr.Dataset, dims: list[str], places: Index) -> list[dict[str, Any]]:
    """From flat positions along these dimensions."""
    values = [ds[dim].values.tolist() for dim in dims]
    shape = [len(own) for own in values]
    return [
        {dim: own[i] for dim, own, i in zip(dims, values, np.unravel_index(place, shape), strict=True)}
        for place in places
    ]
