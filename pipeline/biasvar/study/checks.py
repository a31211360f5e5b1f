"""Refuse, before any work, settings that are each valid but make no sense together or with the data."""

from dataclasses import replace

import numpy as np

from biasvar.data.resampling import Resampling
from biasvar.data.simulation import Simulation
from biasvar.settings.section import SettingError
from biasvar.study.experiment import Experiment


def check_settings(experiment: Experiment) -> None:
    sizes = experiment.settings.grid.sample_size
    if isinstance(experiment.source, Resampling):
        _check_table(experiment, experiment.source)
    for size in sorted({sizes[0], sizes[-1]}):
        recorders = experiment.recorders(size)
        experiment.model.check(recorders.loss.subject.setup)
        for recorder in recorders:
            recorder.check()


def _check_table(experiment: Experiment, source: Resampling) -> None:
    largest, pool = experiment.settings.grid.sample_size[-1], source.smallest_pool
    if largest > pool and source.method != "bootstrap":
        whole = f"{len(source.y)} rows" if source.groups is None else f"{source.groups.max() + 1} groups"
        reason = f"reaches {largest}, but only {pool} of the {whole} are left beside the test set"
        raise SettingError("grid.sample_size", f'{reason}. Lower it, or set resample = "bootstrap".')
    if not experiment.model.takes_missing and np.isnan(source.x).any():
        remedy = (
            'Set data.missing = "drop", or use an estimator that does, such as HistGradientBoostingRegressor.'
        )
        raise SettingError("model", f"cannot take the table's missing values. {remedy}")
    if not source.x.shape[1]:
        raise SettingError("data.x", "holds only categories with a single value. Add an input that varies.")


def check_values(experiment: Experiment) -> None:
    """Evaluate the formulas where they will be used. Each raises if it is not finite there."""
    source, sizes = experiment.source, experiment.settings.grid.sample_size
    if isinstance(source, Simulation):
        if source.inputs.fixed:
            samples = [source.sample(size, range(1)) for size in sizes]
        else:
            samples = [source.sample(sizes[0], range(8 if sizes[0] < 10**5 else 1))]
        points, weights = [sample.x for sample in samples], [sample.weights for sample in samples]
    else:
        points, weights = [source.x[None]], [source.weights]
    if not all(own is None or own.any(axis=-1).all() for own in weights):
        raise SettingError("model.weights", "is zero at every training point. Give some point a weight.")
    for x in (source.holdout.x[None], *points):
        experiment.model.check_values(experiment.folds[0].setup, x[:, :100_000])


def try_out(experiment: Experiment, size: int) -> None:
    """A few real fits, on the first replicate of a sample size."""
    subject = experiment.recorders(size).loss.subject
    sample, holdout = subject.source.sample(subject.sample_size, range(1)), subject.source.holdout
    labels = np.append(holdout.labels, sample.y) if experiment.table is None else experiment.table.y
    with np.errstate(all="ignore"):
        experiment.model.try_out(replace(subject.setup, prefetched=(holdout.x,)), sample, labels)
