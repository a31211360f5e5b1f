"""From the summaries of a plan's units to the labelled Dataset."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from biasvar.arrays import Array, Index
from biasvar.engine.sweep import Recorders
from biasvar.recorders import kinds
from biasvar.recorders.recorder import Estimates, Recorder
from biasvar.recorders.theory import Theory
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.moments import Summary
from biasvar.study.experiment import Copies
from biasvar.study.layout import Layout, with_model_labels
from biasvar.study.noise import with_noise
from biasvar.study.plan import Plan, Unit
from biasvar.study.stored import with_table

MOST_BLOCK_ERRORS = 2**22
"""A grid so large that `block_error` would pass this many numbers gets fewer blocks."""


def assemble(plan: Plan, summary_of: Callable[[Unit], Summary], copies: Copies | None = None) -> xr.Dataset:
    facts: dict[str, Any] = {"label_mean_square": 0.0, "label_variance": 0.0}
    of_blocks: dict[str, Any] = {}
    last: dict[str, Any] = {}
    blocks = int(np.clip(MOST_BLOCK_ERRORS // plan.cells, 4, MOST_BLOCKS))

    def estimates(unit: Unit, recorders: Recorders) -> Estimates:
        found, holdout = recorders.finalize(summary_of(unit)), recorders.subject.holdout
        sizes, weights = holdout.blocks.sizes, holdout.blocks.weights
        starts = np.arange(min(blocks, len(sizes))) * len(sizes) // min(blocks, len(sizes))
        last.update(holdout=holdout, starts=starts)
        of_blocks["block_size"] = np.add.reduceat(sizes, starts)
        if holdout.weights is not None:
            of_blocks["block_weight"] = np.add.reduceat(weights, starts)
        found |= {name: _merged(found[name], weights, starts) for name in found if name.startswith("block_")}
        for name in ("label_mean_square", "label_variance"):
            facts[name] = max(facts[name], getattr(holdout, name))
        if len(classes := recorders.subject.setup.classes) > len(json.loads(facts.get("classes", "[]"))):
            facts["classes"] = json.dumps(classes, ensure_ascii=False)
        facts["sampling"] = json.dumps(asdict(recorders.subject.sampling))
        return found

    ds = _labelled(plan, estimates, copies)
    along = {name: ("block", own, {"long_name": kinds.dimensions()[name]}) for name, own in of_blocks.items()}
    ds = ds.assign_coords(along).assign_attrs(facts)
    if plan.table is None:
        return _with_truth(ds, plan)
    if (noise := getattr(plan.settings.keep, "noise", False)) is not False:
        losses = summary_of(plan.reference)["losses"].value[:, 0] if plan.reference else None
        ds = with_noise(ds, noise, plan.table, **last, losses=losses)
    return with_table(ds, plan.table)


def closed_forms(plan: Plan) -> xr.Dataset:
    """The `theory_` variables alone, where there are any."""

    def estimates(unit: Unit, recorders: Recorders) -> Estimates:
        theory, subject = next(own for own in recorders if isinstance(own, Theory)), recorders.subject
        with np.errstate(all="ignore"):
            return theory.finalize({}, {}) | {"noise": np.full(subject.setup.shape, subject.holdout.noise)}

    return _labelled(plan, estimates)


def _labelled(
    plan: Plan, estimates: Callable[[Unit, Recorders], Estimates], copies: Copies | None = None
) -> xr.Dataset:
    variables, meanings, layout = (
        kinds.variables(plan.settings.loss.kind),
        kinds.dimensions(),
        Layout(plan.settings),
    )
    notes: defaultdict[type[Recorder], set[Any]] = defaultdict(set)
    coordinates: dict[str, tuple[str, Any]] = {}
    spans: set[bytes | None] = set()
    grid = plan.settings.grid
    of_rows = Layout(plan.settings.updated(grid=grid.model_copy(update={"sample_size": [grid.rows_at or 0]})))
    for experiment, unit in plan.walk(copies):
        recorders = experiment.recorders(unit.sample_size)
        found, subject = estimates(unit, recorders), recorders.subject
        spans.add(None if subject.curve is None else subject.curve.tobytes())
        for name, values in found.items():
            (of_rows if name.startswith("row_") else layout).put(unit, name, variables[name].dims, values)
        if subject.n_params:
            layout.put(
                unit,
                "n_params",
                (),
                np.broadcast_to(np.array(subject.n_params, float)[:, None], subject.setup.shape),
            )
        if "coef_mean" in found:
            names = np.array(["constant", *subject.model.term_names(subject.setup)], object)
            layout.put(
                unit, "term_name", ("term",), np.broadcast_to(names, (*subject.setup.shape, len(names)))
            )
        for recorder in recorders:
            notes[type(recorder)] |= recorder.notes()
            coordinates |= recorder.coordinates()
    ds = with_model_labels(layout.dataset(), plan.settings)
    if len(spans) > 1 and plan.table is None:
        # Inputs that vary in their range or their number have no axis in common.
        ds = ds.drop_dims("x", errors="ignore")
    if rows := of_rows.dataset().isel(sample_size=0, drop=True) if grid.rows_at is not None else None:
        ds = ds.assign({name: own.variable for name, own in rows.items()})
    for name in variables.keys() & ds.keys():
        ds.variables[name].attrs = {"long_name": variables[name].meaning}
    for kind, own in notes.items():
        for name in kind.variables.keys() & ds.keys():
            ds.variables[name].attrs |= kind.attributes(own)
    numbered = {
        dim: (dim, np.arange(ds.sizes[dim])) for dim in meanings if dim in ds.dims and dim not in ds.coords
    }
    labels = {
        name: (dim, values, {"long_name": meanings[name]})
        for name, (dim, values) in (numbered | coordinates).items()
        if dim in ds.dims
    }
    return ds.assign_coords(labels).assign_attrs(study=plan.json)


def _merged(means: Array, weights: Array, starts: Index) -> Array:
    if len(starts) == len(weights):
        return means
    merged = np.add.reduceat(weights, starts)
    return np.add.reduceat(means * weights, starts, axis=-1) / np.where(merged > 0, merged, 1)


def _with_truth(ds: xr.Dataset, plan: Plan) -> xr.Dataset:
    if "x" not in ds.dims or plan.experiments[0].source.law is None:
        return ds
    axes = [axis for axis in plan.settings.vary_axes if axis.key.startswith("data.target")]
    truth = np.empty((*(len(axis.values) for axis in axes), ds.sizes["x"]))
    by_place = {tuple(own.place[axis.dim] for axis in axes): own.settings.data for own in plan.experiments}
    with np.errstate(all="ignore"):
        for place, data in by_place.items():
            truth[place] = data.true_curve(ds["x"].values[:, None])
    dims = (*(axis.dim for axis in axes), "x")
    return ds.assign(
        curve_truth=(dims, np.where(np.isfinite(truth), truth, np.nan), {"long_name": "noiseless truth"})
    )
