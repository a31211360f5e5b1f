"""Bias² and variance in closed form, where one applies."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from biasvar.arrays import Array
from biasvar.recorders import closed_forms
from biasvar.recorders.recorder import Batch, Estimates, Load, Measurements, Recorder, Variable
from biasvar.stats.moments import Summary

CONDITIONS = (
    "There are closed forms for ridge or tikhonov with the direct solver on fixed inputs, and for ridge on "
    "redrawn Gaussian inputs with a linear target, the linear basis, a free intercept or none, "
    "no weights and constant noise."
)
_UNDEFINED = "no closed form applies there, or rounding would decide its value"


class ClosedForm(NamedTuple):
    bias2: Array  # (row, column)
    variance: Array
    exact: Array
    name: str


class Theory(Recorder):
    fusable = True
    variables = {
        "theory_bias2": Variable("squared bias in closed form", (), True, _UNDEFINED),
        "theory_variance": Variable("variance in closed form", (), True, _UNDEFINED),
    }

    def load(self) -> Load:
        return Load()

    def measure(self, batch: Batch) -> Measurements:
        return {}

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        if self._form is None:
            return {}
        own: Estimates = {"theory_bias2": self._form.bias2, "theory_variance": self._form.variance}
        if "heavy_tail" in found:
            own["heavy_tail"] = found["heavy_tail"] | np.isinf(self._form.variance)
        return own

    def notes(self) -> set[Hashable]:
        form = self._form
        return {(form.name, bool(exact)) for exact in np.unique(form.exact)} if form else set()

    @classmethod
    def attributes(cls, notes: set[Any]) -> dict[str, str]:
        kinds = {exact for _, exact in notes}
        accuracy = "exact" if True in kinds else "asymptotic"
        if len(kinds) == 2:
            accuracy = "exact at lam = 0 for isotropic inputs or p <= m; asymptotic elsewhere"
        return {"closed_form": " or ".join(sorted({name for name, _ in notes})), "accuracy": accuracy}

    @cached_property
    def _form(self) -> ClosedForm | None:
        subject, source = self.subject, self.subject.source
        if source.law is None or not subject.loss.squared_error:
            return None
        if not source.law.fixed_inputs:
            return self._gaussian()
        fold = subject.folds[0]
        learner = subject.model.linear_smoother(replace(subject.setup, features=fold.features))
        if learner is None:
            return None
        batch = 2**22 // max(1, subject.coordinates + subject.sample_size)
        bias2, variance = closed_forms.fixed_inputs(source, learner, fold.scoring, subject.sample_size, batch)
        name = "linear smoother on fixed inputs, over the shared test set"
        return ClosedForm(bias2, variance, np.ones(bias2.shape), name)

    def _gaussian(self) -> ClosedForm | None:
        subject = self.subject
        design = subject.source.law.gaussian if subject.source.law else None
        lams = subject.model.ridge_on_inputs(subject.setup)
        if design is None or lams is None:
            return None
        constant = subject.model.constant
        points = [
            closed_forms.of_design(
                design, size - constant, subject.sample_size, lams.tolist(), intercept=constant
            )
            for size in subject.n_params or ()
        ]
        bias2, variance, exact = np.array(points, float).transpose(2, 0, 1)
        return ClosedForm(
            bias2, variance, exact, "Gaussian design with a linear target, over the inputs' law"
        )
