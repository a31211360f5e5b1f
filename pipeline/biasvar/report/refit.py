"""Single fits, which a store does not keep, computed again from its study."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from biasvar.arrays import Array
from biasvar.settings.objects import has_objects
from biasvar.study import stored
from biasvar.study.experiment import Experiment


class Refits(NamedTuple):
    x: list[Array]
    """The training points of each replicate. (point, input)"""
    y: list[Array]
    predictions: Array  # (cell, output, replicate)


def numeric_inputs(ds: xr.Dataset) -> int:
    """How many inputs there are, or 0 if one is a category."""
    return stored.settings_of(ds).data.numeric_inputs(stored.table_of(ds))


def span(experiment: Experiment, steps: int) -> Array:
    """Even steps across each input's values. (input, step)"""
    seen = experiment.source.known_inputs
    return np.linspace(np.nanmin(seen, axis=0), np.nanmax(seen, axis=0), steps).T


def refit(cell: xr.Dataset, experiment: Experiment, points: Array, count: int) -> Refits:
    """The first selected replicates at a cell's sample size, and their predictions at (point, input)."""
    size = int(cell["sample_size"])
    replicates = range(int(cell["replicate"].min()), int(cell["n_replicates"].min()))[:count]
    # Samples of groups differ in size, so they cannot be drawn together.
    batches = [range(k, k + 1) for k in replicates] if experiment.source.ragged else [replicates]
    samples = [experiment.source.sample(size, batch) for batch in batches]
    fold = experiment.folds[0]
    learner, curves = fold.learner(points, plain=fold.needs_plain_fits(size)), []
    for sample in samples:
        with np.errstate(all="ignore"):
            fits = learner.fit(sample)
            values = np.concatenate(fits.predict(points[None]))
        failed = np.broadcast_to(fits.failed, fits.train_error.shape).reshape(len(values), 1, -1)
        curves.append(np.where(failed, np.nan, np.clip(values, -1e100, 1e100)))
    return Refits(
        x=[own.x[k % len(own.x)] for own in samples for k in range(len(own.y))],
        y=[labels for own in samples for labels in own.y],
        predictions=np.concatenate(curves, axis=-1),
    )


def without_objects(ds: xr.Dataset) -> xr.Dataset | None:
    """The part of a result that its stored study is enough to fit again, if there is any."""
    study = stored.study_of(ds)
    models = study.pop("models", None) or {}
    if has_objects(study):
        return None
    if "model" not in ds.coords:
        return ds
    usable = ds["model"].isin([name for name, model in models.items() if not has_objects(model)]).values
    if not usable.any():
        return None
    return ds if usable.all() else ds.isel(candidate=usable)
