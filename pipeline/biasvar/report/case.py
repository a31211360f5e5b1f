"""A result at one setting of the data, with the cells that its summary speaks of."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis import findings
from biasvar.analysis.cells import choice_dims, describe, grid_dims, loss_of, slices
from biasvar.analysis.flags import flags
from biasvar.analysis.standing import Standing, standing
from biasvar.recorders.loss import Loss

Cell = dict[str, Any]


@dataclass(frozen=True)
class Case:
    ds: xr.Dataset
    """Every dimension of its grid is a choice, or the sample size."""
    title: str = ""

    @cached_property
    def loss(self) -> type[Loss]:
        return loss_of(self.ds)

    @cached_property
    def sizes(self) -> list[int]:
        return list(self.ds["sample_size"].values.tolist())

    @cached_property
    def split_size(self) -> int | None:
        """The largest at which the error is split."""
        if "overlap" not in self.ds:
            return self.sizes[-1]
        return max((m for m in self.sizes if not self.ds["overlap"].sel(sample_size=m).any()), default=None)

    @cached_property
    def standing(self) -> Standing:
        return standing(self.ds.sel(sample_size=self.sizes[-1]))

    def at(self, cell: Cell, size: int | None = None) -> xr.Dataset:
        own = self.ds.sel(cell | {"sample_size": size or self.sizes[-1]})
        return own.squeeze(grid_dims(own))

    @property
    def caveat(self) -> str:
        """Of the cell of lowest error."""
        return " ".join(flag.caveat for flag in flags(self.at(self.standing.lowest)))

    def amount(self, size: int) -> str:
        return findings.training_size(self.ds, size)

    @cached_property
    def variance_share(self) -> float:
        if self.split_size is None:
            return np.nan
        cell = self.at(self.standing.lowest, self.split_size)
        return float(np.clip(cell["variance"] / cell["expected_error"].where(lambda error: error > 0), 0, 1))


def cases(ds: xr.Dataset) -> Iterator[Case]:
    """The first and the last setting of the data."""
    dims = [dim for dim in grid_dims(ds) if dim not in (*choice_dims(ds), "sample_size")]
    settings = list(slices(ds, dims))
    if len(settings) == 1:
        yield Case(ds.sel(settings[0]))
        return
    for own in (settings[0], settings[-1]):
        yield Case(ds.sel(own), f"With {describe(ds, own)} (one of {len(settings)} settings of the data)")
