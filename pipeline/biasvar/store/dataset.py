"""From the summaries of a plan's units to the labelled Dataset."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from biasvar.data.laws import SimulatedData
from biasvar.data.observations import input_names
from biasvar.models.model import Model
from biasvar.recorders import estimates
from biasvar.recorders.moments import Summary
from biasvar.runtime import provenance
from biasvar.store.manifest import FORMAT_VERSION
from biasvar.store.variables import COORDINATES, FOR_TABLES, NOT_FOR_TABLES, VARIABLES
from biasvar.study.closed_forms import ClosedForm, closed_form
from biasvar.study.experiment import Experiment
from biasvar.study.plan import Plan, Unit
from biasvar.study.vary import dimension_name


def assemble(
    plan: Plan, summary_of: Callable[[Unit], Summary], environments: list[dict[str, str]]
) -> xr.Dataset:
    forms: set[tuple[str, bool]] = set()
    label_power = []

    def results() -> Iterator[estimates.Estimates]:
        for experiment, unit in plan.walk():
            label_power.append(float(np.mean(experiment.source.holdout.labels**2)))
            found = _estimate(experiment, unit, summary_of(unit)) | _theory(
                closed_form(experiment, unit.sample_size), forms
            )
            found["heavy_tail"] |= np.isinf(found.get("theory_variance", 0))
            yield (
                found
                if plan.table is None
                else {FOR_TABLES.get(k, k): v for k, v in found.items() if k not in NOT_FOR_TABLES}
            )

    with np.errstate(all="ignore"):
        ds = _labelled(plan, results(), forms).assign(_sources(plan))
    ds.attrs = {
        "format_version": FORMAT_VERSION,
        "study": plan.json,
        "digest": digest(ds),
        "provenance": provenance.record(environments),
        "label_mean_square": max(label_power),
    }
    return ds


def closed_forms(plan: Plan) -> xr.Dataset:
    """The `theory_` variables alone, where there are any."""
    forms: set[tuple[str, bool]] = set()
    results = (
        _theory(closed_form(experiment, unit.sample_size), forms)
        | {
            "noise": np.full(
                (len(unit.shape.sizes), len(plan.settings.grid.lam)), experiment.source.holdout.noise
            )
        }
        for experiment, unit in plan.walk()
    )
    return _labelled(plan, results, forms).assign_attrs(study=plan.json)


def digest(ds: xr.Dataset) -> str:
    """SHA-256 of the names, dimensions and values of all coordinates and variables."""
    checksum = hashlib.sha256()
    for name in sorted(map(str, ds.variables)):
        values = ds.variables[name].values
        checksum.update(json.dumps([name, ds.variables[name].dims, values.shape]).encode())
        if values.dtype.kind == "f":
            # NaN has many bit patterns, and which one appears depends on the processor.
            checksum.update(np.ascontiguousarray(np.where(np.isnan(values), np.nan, values), "<f8").data)
        elif values.dtype.kind in "iub":
            checksum.update(np.ascontiguousarray(values, "<i8").data)
        else:
            checksum.update(json.dumps(values.tolist()).encode())
    return checksum.hexdigest()


def _estimate(experiment: Experiment, unit: Unit, summary: Summary) -> estimates.Estimates:
    found = estimates.estimate(summary, experiment.source.holdout, experiment.settings.keep.replicates)
    if experiment.curve is not None and "curve_mean" not in found:
        readouts = experiment.scoring.readouts(experiment.families(unit.sample_size), experiment.curve)
        found |= estimates.curves_from_clouds(summary, experiment.scoring.frames, readouts)
    return found


def _theory(form: ClosedForm | None, seen: set[tuple[str, bool]]) -> estimates.Estimates:
    if form is None:
        return {}
    seen |= {(form.name, bool(exact)) for exact in np.unique(form.exact)}
    return {"theory_bias2": form.bias2, "theory_variance": form.variance}


def _labelled(plan: Plan, results: Iterable[estimates.Estimates], forms: set[tuple[str, bool]]) -> xr.Dataset:
    """Lay the units' arrays out along the grid. A unit with fewer terms, or no closed form, leaves NaN."""
    grid, varied = (
        plan.settings.grid,
        {dimension_name(key): values for key, values in plan.settings.vary.items()},
    )
    outer = {"sample_size": grid.sample_size} | varied
    terms = max(max(unit.shape.sizes) + (not unit.shape.domain.constant) for unit in plan.units)
    arrays: dict[str, Any] = {}
    places = np.ndindex(*map(len, varied.values()), len(grid.sample_size))
    for (*point, size), found in zip(places, results, strict=True):
        for name, values in found.items():
            if name not in arrays:
                extra = [
                    terms if dim == "term" else n
                    for dim, n in zip(VARIABLES[name][1], values.shape[2:], strict=True)
                ]
                shape = (*values.shape[:2], *map(len, outer.values()), *extra)
                arrays[name] = np.full(shape, np.nan if values.dtype.kind == "f" else 0, values.dtype)
            arrays[name][:, :, size, *point, *map(slice, values.shape[2:])] = values
    dims = ("degree", "lam", *outer)
    ds = xr.Dataset(
        {
            name: ((*dims, *extra), arrays[name], {"long_name": text})
            for name, (text, extra) in VARIABLES.items()
            if name in arrays
        }
    )
    for name in arrays.keys() & {"theory_bias2", "theory_variance"}:
        ds[name].attrs |= {
            "closed_form": " or ".join(sorted({name for name, _ in forms})),
            "accuracy": _accuracy(forms),
        }
    ds = ds.assign_coords({"degree": grid.degree, "lam": grid.lam} | outer | _coordinates(plan, ds))
    for name in map(str, ds.coords):
        ds[name].attrs["long_name"] = (
            COORDINATES | {dimension_name(key): key for key in plan.settings.vary}
        )[name]
    return ds


def _accuracy(forms: set[tuple[str, bool]]) -> str:
    kinds = {exact for _, exact in forms}
    if len(kinds) == 2:
        return "exact at lam = 0 for isotropic inputs or p <= m; asymptotic elsewhere"
    return "exact" if True in kinds else "asymptotic"


def _coordinates(plan: Plan, ds: xr.Dataset) -> dict[str, Any]:
    model, units = plan.settings.model, plan.units[: len(plan.settings.grid.sample_size)]
    coordinates: dict[str, Any] = {
        dim: np.arange(ds.sizes[dim]) for dim in ("replicate", "term") if dim in ds.dims
    }
    if isinstance(model, Model):
        by_degree = ("degree", units[0].shape.sizes)
        coordinates["n_params"] = (
            by_degree if model.basis.has_degree else ("sample_size", [u.shape.sizes[0] for u in units])
        )
        if "term" in ds.dims:
            domain = units[-1].shape.domain
            names = list(plan.table.names) if plan.table else input_names(domain.dimension)
            coordinates["term_name"] = (
                "term",
                np.array(["constant", *model.basis.term_names(domain, names)], object),
            )
    if "x" in ds.dims and (curve := units[0].experiment.curve) is not None:
        coordinates["x"] = curve[:, 0]
    if "order" in ds.dims:
        coordinates["order"] = plan.settings.keep.integration_orders
    return coordinates


def _sources(plan: Plan) -> dict[str, xr.DataArray]:
    """What the data came from: the table's numbers, or the truth along the curve."""
    if plan.table is not None:
        names = {"input": ("input", np.array(plan.table.names, object), {"long_name": COORDINATES["input"]})}
        return {
            "table_x": xr.DataArray(
                plan.table.x, names, ("row", "input"), attrs={"long_name": "inputs of the table"}
            ),
            "table_y": xr.DataArray(plan.table.y, dims="row", attrs={"long_name": "labels of the table"}),
        }
    curve = plan.experiments[0].curve
    if curve is None:
        return {}
    truths = [
        e.settings.data.truth(1)(curve)
        for e in plan.experiments
        if isinstance(e.settings.data, SimulatedData)
    ]
    varied = plan.settings.vary
    values = np.reshape(truths, (*map(len, varied.values()), len(curve)))
    truth = xr.DataArray(
        values, dims=(*map(dimension_name, varied), "x"), attrs={"long_name": "noiseless truth"}
    )
    unaffected = {dimension_name(key): 0 for key in varied if not key.startswith("data.target")}
    return {"curve_truth": truth.isel(unaffected).where(np.isfinite)}
