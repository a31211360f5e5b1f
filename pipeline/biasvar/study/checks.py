"""Refuse, before any work, settings that are each valid but make no sense together."""

import numpy as np

from biasvar.data.samples import Resampling, Sample, Simulation
from biasvar.models.bases.kinds import Custom, PythonBasis
from biasvar.models.estimator import EstimatorModel
from biasvar.settings.section import SettingError
from biasvar.study.experiment import Experiment


def check_settings(experiment: Experiment) -> None:
    settings, source = experiment.settings, experiment.source
    model, grid = settings.model, settings.grid
    if isinstance(source, Simulation):
        dimensions = len(source.test_inputs.interval.low), len(source.interval.low)
        if dimensions[0] != dimensions[1]:
            raise SettingError(
                "test.inputs",
                "has dimension {}, but data.inputs has {}. Make them equal.".format(*dimensions),
            )
    else:
        _check_table(experiment, source)
    if isinstance(model, EstimatorModel):
        for axis, mapped, values in (
            ("degree", model.estimator.degree, grid.degree),
            ("lam", model.estimator.lam, grid.lam),
        ):
            if mapped is None and values != [0]:
                raise SettingError(
                    f"grid.{axis}", f"has no effect. Name the parameter it sets in model.estimator.{axis}."
                )
        if settings.keep.coefficients:
            raise SettingError("keep.coefficients", "cannot be used: an estimator has no basis. Remove it.")
        model.estimator.check(weighted=model.weights is not None)
        return
    if not model.basis.has_degree and grid.degree != [0]:
        raise SettingError(
            "grid.degree", f"has no effect: the {model.basis.kind} basis has no degree. Remove it."
        )
    for size in {grid.sample_size[0], grid.sample_size[-1]}:
        model.check(experiment.domain(size), grid.lam)


def _check_table(experiment: Experiment, source: Resampling) -> None:
    rows, largest, keep = len(source.y), experiment.settings.grid.sample_size[-1], experiment.settings.keep
    if not 0 < source.test_size < rows:
        raise SettingError(
            "test.fraction", f"holds out {source.test_size} of {rows} rows. Leave some on each side."
        )
    if largest > len(source.pool) and not source.bootstrap:
        pool = f"only {len(source.pool)} of the {rows} rows are left beside the test set"
        raise SettingError(
            "grid.sample_size", f'reaches {largest}, but {pool}. Lower it, or set resample = "bootstrap".'
        )
    for name in ("variance_sources", "integration_orders"):
        if getattr(keep, name):
            raise SettingError(
                f"keep.{name}", "needs the noiseless truth, which a table does not have. Remove it."
            )


def check_values(experiment: Experiment) -> None:
    """Evaluate the formulas where they will be used. Each raises if it is not finite there."""
    source, model, sizes = experiment.source, experiment.settings.model, experiment.settings.grid.sample_size
    if isinstance(source, Simulation):
        count = 1 if source.inputs.fixed else 8
        samples = [
            source.sample(size, range(count if size < 10**5 else 1))
            for size in (sizes if count == 1 else sizes[:1])
        ]
    else:
        samples = [
            Sample(
                np.zeros(1, int),
                source.x[None],
                source.y[None],
                source.weights and source.weights(source.x)[None],
            )
        ]
    points = [source.holdout.x[None], *(sample.x for sample in samples)]
    if source.weights and not all(s.weights is not None and s.weights.any(axis=1).all() for s in samples):
        raise SettingError("model.weights", "is zero at every training point. Give some point a weight.")
    if not isinstance(model, EstimatorModel) and isinstance(model.basis, Custom | PythonBasis):
        for family in experiment.families(sizes[0]):
            for x in points:
                family.columns(x[:, :100_000], samples[0])
