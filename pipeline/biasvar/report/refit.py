"""Single fits, which a store does not keep, computed again from its study."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from biasvar.arrays import Array
from biasvar.settings.objects import has_objects
from biasvar.study import stored
from biasvar.study.experiment import Experiment


class Refits(NamedTuple):
    x: Array
    """The training points of all the replicates, one after another. (point, input)"""
    y: Array
    predictions: Array  # (output, replicate)


def refit(cell: xr.Dataset, experiment: Experiment, points: Array, count: int) -> Refits:
    """The first selected replicates of one cell, and their predictions at (point, input)."""
    size = int(cell["sample_size"])
    replicates = range(int(cell["replicate"].min()), int(cell["n_replicates"]))[:count]
    # Samples of groups differ in size, so they cannot be drawn together.
    batches = [range(k, k + 1) for k in replicates] if "table_groups" in cell else [replicates]
    samples = [experiment.source.sample(size, batch) for batch in batches]
    learner, curves = experiment.folds[0].learner(points), []
    for sample in samples:
        with np.errstate(all="ignore"):
            fits = learner.fit(sample)
            values = fits.predict(points[None])[0][0]
        failed = np.broadcast_to(fits.failed, fits.train_error.shape)[0, 0]
        curves.append(np.where(failed, np.nan, np.clip(values, -1e100, 1e100)))
    return Refits(
        x=np.concatenate([own.x[k % len(own.x)] for own in samples for k in range(len(own.y))]),
        y=np.concatenate([own.y.ravel() for own in samples]),
        predictions=np.concatenate(curves, axis=1),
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
