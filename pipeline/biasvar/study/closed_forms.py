"""Which closed form applies to an experiment, and its values."""

from typing import NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.data.laws import GaussianInputs, LinearTarget, SimulatedData, SimulatedTest
from biasvar.data.samples import Simulation
from biasvar.models.bases.kinds import Random
from biasvar.models.linear import Linear
from biasvar.models.model import Model
from biasvar.recorders import closed_forms as theory
from biasvar.study.experiment import Experiment

CONDITIONS = (
    "There are closed forms for ridge or tikhonov with the direct solver on fixed inputs, and for ridge on "
    "redrawn Gaussian inputs with a linear target, the linear basis, no intercept, "
    "no weights and constant noise."
)


class ClosedForm(NamedTuple):
    bias2: Array  # (degree, lam)
    variance: Array
    exact: Array
    name: str


def closed_form(experiment: Experiment, sample_size: int) -> ClosedForm | None:
    source, model = experiment.source, experiment.settings.model
    if not (isinstance(source, Simulation) and isinstance(model, Model) and model.linear_in_labels):
        return None
    if not source.inputs.fixed:
        return _gaussian(experiment, model, sample_size)
    if isinstance(model.basis, Random) and model.basis.redraw:
        return None
    learner, batch = experiment.learner(sample_size), experiment.shape(sample_size).batch
    assert isinstance(learner, Linear)
    with np.errstate(all="ignore"):
        bias2, variance = theory.fixed_inputs(source, learner, experiment.scoring, sample_size, batch)
    return ClosedForm(
        bias2, variance, np.ones(bias2.shape), "linear smoother on fixed inputs, over the shared test set"
    )


def _gaussian(experiment: Experiment, model: Model, sample_size: int) -> ClosedForm | None:
    data, test, grid = experiment.settings.data, experiment.settings.test, experiment.settings.grid
    assert isinstance(data, SimulatedData)
    assert isinstance(test, SimulatedTest)
    on_inputs = model.basis.kind == "linear" or (model.basis.kind == "polynomial" and grid.degree[-1] <= 1)
    plain = on_inputs and not model.constant and model.weights is None and model.penalty.kind == "ridge"
    if not (plain and isinstance(data.inputs, GaussianInputs) and isinstance(data.target, LinearTarget)):
        return None
    if isinstance(data.noise.size, str) or test.inputs.model_copy(update={"fixed": False}) != data.inputs:
        return None
    beta, variances = data.target.beta(data.inputs.dimension), data.inputs.scales**2
    noise, scale = (
        data.noise.standard()[1] * data.noise.size**2,
        sample_size if model.lam_scale == "mean" else 1,
    )
    points = [
        [theory.gaussian_design(beta, variances, noise, terms, sample_size, lam * scale) for lam in grid.lam]
        for terms in experiment.shape(sample_size).sizes
    ]
    bias2, variance, exact = np.array(points, float).transpose(2, 0, 1)
    return ClosedForm(bias2, variance, exact, "Gaussian design with a linear target, over the inputs' law")
