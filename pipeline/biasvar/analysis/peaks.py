"""Curves of the error that pass through as many parameters as training points, and their peaks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import excess_parameters, grid_dims, is_numeric, model_dims, spaced
from biasvar.analysis.descent import double_descent
from biasvar.analysis.flags import flags
from biasvar.analysis.models import each_model
from biasvar.analysis.standing import cells_at

MOST_CURVES = 12
"""Of each model."""


def crossing(ds: xr.Dataset) -> str | None:
    """The dimension along which the grid passes through p = m, if it does."""
    if excess_parameters(ds) is None:
        return None
    dims = (ds["n_params"] - ds["sample_size"]).dims
    candidates = [
        dim
        for dim in dict.fromkeys([*model_dims(ds), "sample_size", *grid_dims(ds)])
        if dim in dims and is_numeric(ds, dim) and ds.sizes[dim] > 2 and _crosses(ds, dim).any()
    ]
    return max(candidates, key=lambda dim: ds.sizes[dim], default=None)


def _crosses(ds: xr.Dataset, along: str) -> xr.DataArray:
    excess = ds["n_params"] - ds["sample_size"]
    return (excess < 0).any(along) & (excess > 0).any(along)


@dataclass(frozen=True)
class Curve:
    model: str | None
    held: dict[str, Any]
    """The values of the other dimensions."""
    along: str
    ds: xr.Dataset

    @cached_property
    def descent(self) -> xr.Dataset:
        return double_descent(self.ds, along=self.along)

    @property
    def has_peak(self) -> bool:
        return bool(self.descent["found"])

    @property
    def doubtful(self) -> bool:
        return bool(self.descent["used_median"] or flags(self.ds.sel(self.at("peak"))))

    def at(self, point: str) -> dict[str, Any]:
        return {self.along: self.ds[self.along].sel({self.along: float(self.descent[point])}).item()}

    def error(self, point: str) -> float:
        """With the noise, as the expected error has it."""
        return float(self.descent[f"{point}_error"] + self.ds.sel(self.at(point)).get("noise", 0))


def curves(ds: xr.Dataset) -> tuple[list[Curve], int]:
    """Some from end to end, and how many there are."""
    found, total = [], 0
    for name, own in each_model(ds).items():
        if along := crossing(own):
            others = [dim for dim in grid_dims(own) if dim != along]
            crosses = _crosses(own, along).broadcast_like(own["n_failed"].isel({along: 0}, drop=True))
            places = np.flatnonzero(crosses.transpose(*others).values)
            for held in cells_at(own, others, places[spaced(len(places), MOST_CURVES)]):
                found.append(Curve(name, held, along, own.sel(held)))
            total += len(places)
    return found, total
