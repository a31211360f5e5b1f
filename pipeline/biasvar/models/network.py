"""One hidden layer of sigmoid units, f(x) = c + Σ a_j σ(w_j·x + γ_j), trained by descent.

Parameters are (replicate, lam, 1 + unit × (input + 2)): c, then a_j, w_j and γ_j of each unit in turn.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from biasvar.arrays import Array, chunks
from biasvar.data.samples import Interval, Sample
from biasvar.data.streams import Stream, generator
from biasvar.linalg.descent import Schedule, descend, diverged
from biasvar.linalg.penalties import Differentiable
from biasvar.models.bases.basis import Basis, Domain
from biasvar.models.bases.local import sigmoid
from biasvar.models.fits import Fits, mean_squared_errors
from biasvar.models.model import Model
from biasvar.models.objectives import Descent
from biasvar.models.penalised import PenalisedModel
from biasvar.models.setup import Cost, Setup
from biasvar.settings.axes import Axis
from biasvar.settings.section import SettingError, one_of


def _units(parameters: Array, inputs: int) -> Array:
    """(replicate, lam, unit, input + 2)"""
    return parameters[..., 1:].reshape(*parameters.shape[:2], parameters.shape[2] // (inputs + 2), inputs + 2)


def _forward(parameters: Array, x: Array) -> tuple[Array, Array]:
    """Hidden activations (replicate, lam, unit, point) and outputs (replicate, lam, point)."""
    units = _units(parameters, x.shape[2])
    hidden = sigmoid(units[..., 1:-1] @ x[:, None].mT + units[..., -1:])
    return hidden, parameters[..., :1] + np.einsum("rlu,rlup->rlp", units[..., 0], hidden)


def data_gradient(parameters: Array, x: Array, y: Array, weights: Array) -> Array:
    """The gradient of the mean of ½ θ (f(x) − y)² over the points."""
    hidden, output = _forward(parameters, x)
    pull = (output - y[:, None]) * (weights[:, None] / y.shape[1])
    units = _units(parameters, x.shape[2])
    outer = pull[:, :, None] * hidden
    inner = outer * (1 - hidden) * units[..., :1]
    slopes = [outer.sum(axis=-1, keepdims=True), inner @ x[:, None], inner.sum(axis=-1, keepdims=True)]
    flat = np.concatenate(slopes, axis=-1).reshape(*parameters.shape[:2], parameters.shape[2] - 1)
    return np.concatenate([pull.sum(axis=-1, keepdims=True), flat], axis=-1)


def evaluate(parameters: Array, x: Array) -> Array:
    """(replicate | 1, point, input) -> (replicate, lam, point)"""
    count, lams, width = parameters.shape
    out = np.empty((count, lams, x.shape[1]))
    for own in chunks(count, 2**17 // (lams * width * x.shape[1])):
        for block in chunks(x.shape[1], 2**20 // (lams * width)):
            out[own, :, block] = _forward(parameters[own], (x if len(x) == 1 else x[own])[:, block])[1]
    return out


@dataclass(frozen=True)
class NetworkLearner:
    widths: tuple[int, ...]
    lams: Array
    penalty: Differentiable
    schedule: Schedule
    interval: Interval
    constant: bool
    free_constant: bool

    def fit(self, sample: Sample) -> Fits:
        normal = self._normal(sample)
        starts = [self._start(normal[:, :width]) for width in self.widths]
        ends = [self._train(start, sample) for start in starts]

        def predict(x: Array) -> list[Array]:
            return [evaluate(end, x).transpose(1, 2, 0) for end in ends]

        failed = [
            diverged(*(evaluate(p, sample.x) - sample.y[:, None] for p in pair)).T
            for pair in zip(starts, ends, strict=True)
        ]
        first = 0 if self.constant else 1
        coef = [end[..., first:].transpose(1, 2, 0) for end in ends]
        return Fits(
            predict, mean_squared_errors(predict(sample.x), sample.y), coef=coef, failed=np.array(failed)
        )

    def _normal(self, sample: Sample) -> Array:
        shape = (self.widths[-1], sample.x.shape[2] + 2)
        streams = (
            generator(self.schedule.seed, Stream.NETWORK, sample.size, int(k)) for k in sample.replicates
        )
        return np.stack([rng.standard_normal(shape) for rng in streams])

    def _start(self, normal: Array) -> Array:
        """Units whose steps lie within the input interval, and an output of order one."""
        count, width, inputs = normal.shape[0], normal.shape[1], normal.shape[2] - 2
        units = normal.copy()
        units[..., 0] /= max(width, 1) ** 0.5
        units[..., 1:-1] *= 3 / (self.interval.radius * inputs**0.5)
        units[..., -1] -= np.vecdot(units[..., 1:-1], self.interval.centre)
        flat = np.pad(units.reshape(count, width * (inputs + 2)), ((0, 0), (1, 0)))
        return np.repeat(flat[:, None], len(self.lams), axis=1)

    def _train(self, start: Array, sample: Sample) -> Array:
        share = self.lams[:, None] / sample.size
        penalised = np.arange(start.shape[2]) >= self.free_constant

        def gradient(parameters: Array, *batch: Array) -> Array:
            slope = data_gradient(parameters, *batch)
            if share.any():
                slope += share * self.penalty.gradient(parameters * penalised)
            slope[..., 0] *= self.constant
            return slope

        return descend(start, gradient, [sample.x, sample.y, sample.weights_or_ones], sample, self.schedule)


class HiddenUnits(Basis):
    """A study names a network as its basis, although these features are trained."""

    degree_label = "hidden units"
    uses_interval = True

    @property
    def shared(self) -> bool:
        return False

    def count(self, degree: int, domain: Domain) -> int:
        return degree * (domain.dimension + 2)

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        parts = ["a", *(f"w({name})" for name in inputs), "γ"]
        return [f"unit {j + 1} {part}" for j in range(domain.degrees[-1]) for part in parts]


class NetworkModel(PenalisedModel):
    basis: SerializeAsAny[Annotated[Basis, BeforeValidator(one_of({"network": HiddenUnits}))]]

    @classmethod
    def matches(cls, given: dict[str, Any]) -> bool:
        basis = given.get("basis")
        return bool((basis.get("kind") if isinstance(basis, dict) else basis) == "network")

    def learner(self, setup: Setup) -> NetworkLearner:
        schedule = self.solver.schedule(setup.seed)
        assert schedule is not None
        return NetworkLearner(
            widths=setup.axes[0].values,
            lams=self.lams(setup),
            penalty=self.penalty.smooth(),
            schedule=schedule,
            interval=setup.interval,
            constant=self.constant,
            free_constant=self.intercept == "free",
        )

    def check(self, setup: Setup) -> None:
        super().check(setup)
        if not isinstance(self.solver, Descent):
            example = 'solver = { kind = "sgd", step = 0.1, epochs = 100 }'
            raise SettingError("model.basis", f"network has no direct solution. Set {example}, or gd.")
        if self.penalty.kind == "tikhonov":
            reason = "tikhonov needs terms of fixed meaning, unlike a network's"
            raise SettingError("model.penalty", f"{reason}. Use ridge.")

    def without_inputs(self, axes: tuple[Axis, ...]) -> tuple[Model, tuple[Axis, ...]]:
        return self, tuple(replace(axis, values=(0,)) if axis.key == "degree" else axis for axis in axes)

    def cost(self, setup: Setup) -> Cost:
        assert isinstance(self.solver, Descent)
        m, lams, widest = setup.sample_size, setup.shape[1], setup.axes[0].values[-1]
        return Cost(
            fit_seconds=3 * self.descent_seconds(self.solver, setup),
            predict_seconds=self.predict_seconds(setup),
            scratch=2 * (setup.cells * m + lams * sum(self.n_params(setup))) + 4 * lams * m * widest,
            overhead=self.overhead(setup),
            largest_batch=1 if self.standardize else math.inf,
            loops_in_python=True,
        )
