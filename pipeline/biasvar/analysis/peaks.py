"""Curves of the error that pass through as many parameters as training points, and their peaks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import (
    describe,
    grid_dims,
    is_numeric,
    label,
    loss_name,
    median_label,
    model_dims,
    number,
    spaced,
)
from biasvar.analysis.descent import POINTS, double_descent
from biasvar.analysis.findings import shown, training_size
from biasvar.analysis.flags import flags
from biasvar.analysis.models import each_model
from biasvar.analysis.standing import cells_at

MOST_CURVES = 12
"""Of each model."""


def crossing(ds: xr.Dataset) -> str | None:
    """The dimension along which the grid passes through p = m, if it does."""
    if not {"n_params", "sample_size"} <= set(ds.coords) or "table_groups" in ds:
        return None
    dims = (ds["n_params"] - ds["sample_size"]).dims
    candidates = [
        dim
        for dim in (*model_dims(ds), "sample_size")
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
    def name(self) -> str:
        return ", ".join(filter(None, [self.model, describe(self.ds, self.held)]))

    @property
    def doubtful(self) -> bool:
        return bool(self.descent["used_median"] or flags(self.ds.sel(self.at("peak"))))

    def at(self, point: str) -> dict[str, Any]:
        return {self.along: self.ds[self.along].sel({self.along: float(self.descent[point])}).item()}

    def figures(self) -> str:
        """In one line, for a reader who knows the terms."""
        mean = f"mean {loss_name(self.ds).replace('_', ' ')}"
        opening = f"{self.name} ({median_label(self.ds) if self.descent['used_median'] else mean})"
        if not self.has_peak:
            return f"{opening}: none"
        points = [
            f"{point.replace('_', ' ')} {float(self.descent[f'{point}_error']):.3g} at {self._place(point)}"
            for point in POINTS
        ]
        return f"{opening}: {', '.join(points)}"

    def where(self) -> str:
        first, peak, second = (f"{self._error(point):.3g} at {self._place(point)}" for point in POINTS)
        error = "typical error" if self.descent["used_median"] else "expected error"
        return f"The {error} is {first}, rises to a peak of {peak}, and falls again to {second}."

    def why(self) -> str:
        peak = self.ds.sel(self.at("peak"))
        parameters, size = int(peak["n_params"]), int(peak["sample_size"])
        text = f"At the peak the model has {parameters:,} parameters for {training_size(self.ds, size)}"
        nearest = float(abs(self.ds["n_params"] - self.ds["sample_size"]).min())
        if abs(parameters - size) <= max(nearest, 0.25 * size):
            return f"{text}, which is about one for each."
        if "bootstrap" in self.ds.attrs.get("sampling", ""):
            return f"{text}. A bootstrap sample repeats rows, and it is the distinct ones that count."
        return (
            f"{text}, so the two are not equal there. A penalty, or features that nearly repeat each other, "
            "can move a peak, and so can a curve that is too coarse to show it."
        )

    def trust(self) -> str:
        peak = self.ds.sel(self.at("peak"))
        doubts = [flag.caveat for flag in flags(peak) if flag.word != "heavy tail"]
        if not self.descent["used_median"]:
            return " ".join(doubts) or f"Its height can be trusted: it is {shown(peak, 'expected_error')}."
        text = (
            "Do not trust its height. On this curve a few training sets give wild fits (a heavy tail), so "
            f"these figures are medians of {self.ds.sizes['replicate']:,} training sets. "
            "The mean can be far higher, or infinite."
        )
        return " ".join([text, *doubts])

    def _place(self, point: str) -> str:
        return f"{label(self.ds, self.along)} {number(self.at(point)[self.along])}"

    def _error(self, point: str) -> float:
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
