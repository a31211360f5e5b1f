"""Single fits for the page: curves along one input, or a classifier's regions over two."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from biasvar.analysis.cells import choice_dims, grid_dims
from biasvar.arrays import Array, Index
from biasvar.recorders.curves import CURVE_POINTS
from biasvar.report.page.packing import Packed, packed, packed_curves
from biasvar.report.page.thinning import thinned
from biasvar.report.refit import Refits, numeric_inputs, refit, span, without_objects
from biasvar.study import stored
from biasvar.study.experiment import Experiment
from biasvar.study.plan import experiments_of

SAMPLES, FEWEST_SAMPLES = 10, 4
MAP_STEPS = 64
MOST_CLASSES = 12
MOST_POINTS = 300
"""Of a training set, which are drawn."""
MOST_CELLS = 1500
SECONDS = 2.0
"""For all the fits, by the models' own estimates of their cost."""
ROOM = 1_500_000
"""Characters for all the fits."""


def data(ds: xr.Dataset, wanted: list[dict[str, Any]], share: float) -> dict[str, Any] | None:
    """For a model that may take this share of the page's time and room."""
    inputs, classes = numeric_inputs(ds), json.loads(ds.attrs.get("classes", "[]"))
    is_map = inputs == 2 and 0 < len(classes) <= MOST_CLASSES
    if not is_map and not (inputs == 1 and len(classes) <= 2):
        return None
    if without_objects(ds) is None:
        # Only the stored mean and spread can be drawn.
        if "x" not in ds.dims:
            return None
        positions = thinned(ds, int(share * ROOM / (11 * CURVE_POINTS)), wanted)
        return _frame(ds, positions, ds["x"].values[None]) | _stored_curves(ds.isel(positions))
    _, experiments = experiments_of(stored.study_of(ds), stored.table_of(ds))
    axes = (
        ds["x"].values[None]
        if "x" in ds.dims
        else span(experiments[0], MAP_STEPS if is_map else CURVE_POINTS)
    )
    affordable = share * SECONDS / _seconds_per_fit(experiments[0], int(ds["sample_size"].max()))
    if is_map:
        affordable = min(affordable, share * ROOM / (1.4 * MAP_STEPS**2))
    samples = int(np.clip(affordable / ds["n_failed"].size, FEWEST_SAMPLES, SAMPLES))
    positions = thinned(ds, int(min(MOST_CELLS, affordable / samples)), wanted)
    fitted = _Fitted(ds, positions, axes, experiments, min(samples, int(ds["n_replicates"].min())))
    found = fitted.data(positions, fitted.samples)
    while (excess := len(json.dumps(found)) / (share * ROOM)) > 1 and found["cells"] > 1:
        samples = min(found["samples"], max(FEWEST_SAMPLES, int(found["samples"] / excess)))
        most = int(0.95 * found["cells"] * found["samples"] / samples / excess)
        fewer = thinned(ds.isel(positions), most, wanted)
        if math.prod(map(len, fewer.values())) * samples >= found["cells"] * found["samples"]:
            if len(wanted) == 1:
                break
            wanted = wanted[: len(wanted) // 2]  # The page then has no links to the others.
        found = fitted.data({dim: positions[dim][own] for dim, own in fewer.items()}, samples)
    return found


def _seconds_per_fit(experiment: Experiment, size: int) -> float:
    workload = experiment.workload(size)
    return max(workload.seconds / workload.fits, 1e-6)


def _frame(ds: xr.Dataset, positions: dict[str, Index], axes: Array) -> dict[str, Any]:
    table = stored.table_of(ds)
    names = [own.name for own in table.columns] if table else ["x"] if len(axes) == 1 else ["x1", "x2"]
    return {
        "positions": [positions[dim].tolist() for dim in grid_dims(ds)],
        "cells": math.prod(map(len, positions.values())),
        "axes": axes.tolist(),
        "inputs": names,
        "dates": [own.kind == "date" for own in table.columns] if table else [False] * len(axes),
        "response": table.response.name if table else "y",
        "classes": [str(label) for label in json.loads(ds.attrs.get("classes", "[]"))],
        "samples": 0,
    }


def _stored_curves(ds: xr.Dataset) -> dict[str, Any]:
    def of(name: str) -> Packed:
        return packed_curves(ds[name].broadcast_like(ds["curve_mean"]).transpose(*grid_dims(ds), "x").values)

    found = {name: of(f"curve_{name}") for name in ("mean", "variance", "truth") if f"curve_{name}" in ds}
    return found | {"replicates": int(ds["n_replicates"].min())}


class _Fitted:
    """The first training sets at some positions of the grid, and their fits."""

    def __init__(
        self,
        ds: xr.Dataset,
        positions: dict[str, Index],
        axes: Array,
        experiments: list[Experiment],
        samples: int,
    ) -> None:
        self.ds, self.positions, self.axes, self.samples = ds, positions, axes, samples
        self.points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
        self.data_dims = [dim for dim in grid_dims(ds) if dim not in choice_dims(ds)]
        self.values = np.full((*map(len, positions.values()), samples, len(self.points)), np.nan)
        self.cases: dict[tuple[int, ...], dict[str, Any]] = {}
        some, settings = ds.isel(positions), stored.settings_of(ds)
        self._whole = {
            axis.dim: axis.coordinate.tolist() for axis in (*settings.contenders[0].axes, *settings.vary_axes)
        }
        self._chosen = {dim: some[dim].values.tolist() for dim in grid_dims(ds)}
        for experiment in experiments:
            place = {dim: self._whole[dim][i] for dim, i in experiment.place.items()}
            if all(value in self._chosen[dim] for dim, value in place.items()):
                at = {dim: self._chosen[dim].index(value) for dim, value in place.items()}
                self._fit(self._narrowed(experiment), some, at)

    def _narrowed(self, experiment: Experiment) -> Experiment:
        axes = [
            replace(
                axis,
                values=tuple(axis.values[self._whole[axis.dim].index(v)] for v in self._chosen[axis.dim]),
            )
            for axis in experiment.axes
        ]
        return replace(experiment, axes=tuple(axes))

    def _fit(self, experiment: Experiment, some: xr.Dataset, at: dict[str, int]) -> None:
        joint = [axis for axis in experiment.folds[0].setup.axes if axis.dim]
        order = [
            [axis.dim for axis in joint].index(dim)
            for dim in grid_dims(some)
            if dim not in (*at, "sample_size")
        ]
        for size in range(some.sizes["sample_size"]):
            place = at | {"sample_size": size}
            found = refit(some.isel(sample_size=size), experiment, self.points, self.samples)
            shape = (*(len(axis.values) for axis in joint), self.samples, len(self.points), -1)
            drawn = self._drawn(found.predictions.mT.reshape(shape)).transpose(*order, -2, -1)
            self.values[tuple(place.get(dim, slice(None)) for dim in grid_dims(some))] = drawn
            case = tuple(int(self.positions[dim][place[dim]]) for dim in self.data_dims)
            self.cases[case] = self._case(experiment, found)

    def _drawn(self, outputs: Array) -> Array:
        """The number itself, the probability of the second class, or on a map the likeliest class."""
        if len(self.axes) == 1:
            return outputs[..., -1]
        return np.where(np.isnan(outputs).any(axis=-1), 255, outputs.argmax(axis=-1))

    def _case(self, experiment: Experiment, found: Refits) -> dict[str, Any]:
        sets = [
            {"x": packed(x[:MOST_POINTS].T), "y": packed(y[:MOST_POINTS]), "size": len(y)}
            for x, y in zip(found.x, found.y, strict=True)
        ]
        law = experiment.source.law
        if law and law.probabilities:
            truth = self._drawn(law.probabilities(self.points))
            return {"sets": sets, "truth": packed(truth, "f8" if len(self.axes) == 1 else "u1")}
        return {"sets": sets}

    def data(self, positions: dict[str, Index], samples: int) -> dict[str, Any]:
        """At some of its positions."""
        within = [np.searchsorted(self.positions[dim], own) for dim, own in positions.items()]
        values = self.values[np.ix_(*within)][..., :samples, :]
        cases = {
            ",".join(map(str, case)): own | {"sets": own["sets"][:samples]}
            for case, own in self.cases.items()
            if all(place in positions[dim] for dim, place in zip(self.data_dims, case, strict=True))
        }
        drawn = packed_curves(values) if len(self.axes) == 1 else {"values": packed(values, "u1")}
        found = _frame(self.ds, positions, self.axes) | {"samples": samples, "fits": drawn, "cases": cases}
        return found | (_stored_curves(self.ds.isel(positions)) if "x" in self.ds.dims else {})
