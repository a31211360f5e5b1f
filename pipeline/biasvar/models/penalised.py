"""What biasvar's own models share: a degree, a penalty with its λ, an intercept and a solver."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny

from biasvar.arrays import Array
from biasvar.models.bases.basis import Basis, Domain
from biasvar.models.model import Model, idle_axis
from biasvar.models.objectives import PENALTIES, SOLVERS, Descent, Method, Penalty, Stochastic
from biasvar.models.setup import CALL, PASS, Setup
from biasvar.settings.axes import Axis, Degree, Lam, dimension_name, is_number
from biasvar.settings.section import Section, SettingError, one_of, validate
from biasvar.settings.wording import in_words

_INTERCEPTS = {
    "penalized": "penalized intercept",
    "free": "free intercept (never penalized)",
    "none": "no intercept",
}
_LAM_SCALES = {
    "sum": "λ weighs against the summed squared error",
    "mean": "λ weighs against the mean squared error",
}
_GROWS = {"degree": 1, "lam": -1, "solver.epochs": 1}
"""Whether the model gets more flexible, or less, as the value rises."""


class _OwnAxes(Section):
    noun = "the axes"
    degree: list[Degree] = Field(default_factory=list)
    lam: list[Lam] = Field(default_factory=list)


class PenalisedModel(Model):
    has_coefficients = True
    basis: Basis
    intercept: Literal["penalized", "free", "none"]
    penalty: SerializeAsAny[Annotated[Penalty, BeforeValidator(one_of(PENALTIES))]]
    lam_scale: Literal["sum", "mean"] = "sum"
    distance: Literal["vertical", "perpendicular", "horizontal"] = "vertical"
    solver: SerializeAsAny[Annotated[Method, BeforeValidator(one_of(SOLVERS))]]

    @classmethod
    def defaults(cls, *, table: bool) -> dict[str, Any]:
        intercept = "free" if table else "penalized"
        return {"basis": "polynomial", "intercept": intercept, "penalty": "ridge", "solver": "direct"}

    @classmethod
    def fits_together(cls, key: str) -> bool:
        return key in ("degree", "lam")

    @classmethod
    def takes_integers(cls, key: str) -> bool:
        return key == "degree"

    def axis(self, key: str, values: list[Any]) -> Axis:
        if self.fits_together(key):
            try:
                validate(_OwnAxes, {key: values})
            except SettingError as error:
                raise SettingError(f"grid.{key}", error.text) from None
        label = {"degree": self.basis.degree_label, "lam": "penalty λ"}.get(key, key)
        known = key in _GROWS and all(map(is_number, values))
        complexity = tuple(_GROWS[key] * value for value in values) if known else None
        return Axis(key, tuple(values), dimension_name(key), label, complexity, real=key == "lam")

    def grid_axes(self, degree: list[int] | None, lam: list[float]) -> tuple[Axis, ...]:
        if not self.basis.has_degree and degree in (None, [0]):
            return idle_axis("degree"), self.axis("lam", lam)
        if degree is None:
            raise SettingError("grid.degree", "is missing. Add it.")
        return self.axis("degree", degree), self.axis("lam", lam)

    def joint_axes(self, named: tuple[Axis, ...], dimension: int) -> tuple[Axis, ...]:
        axes = {axis.key: axis for axis in named}
        usual = self.basis.usual_degree(dimension)
        if usual is None and "degree" not in axes:
            raise SettingError(
                "grid.degree", f"is missing, and the {self.basis.kind} basis needs one. Add it."
            )
        degree = axes.get("degree") or Axis("degree", (usual,), "", "degree")
        lam = axes.get("lam") or Axis("lam", (0.0,), "", "lam")
        return degree, replace(lam, values=tuple(map(float, lam.values)))

    @property
    def constant(self) -> bool:
        return self.intercept != "none"

    @property
    def has_degree(self) -> bool:
        return self.basis.has_degree

    @property
    def uses_interval(self) -> bool:
        return self.basis.uses_interval

    def domain(self, setup: Setup) -> Domain:
        return Domain(
            degrees=setup.axes[0].values,
            interval=setup.interval,
            categories=setup.inputs.categories,
            constant=self.constant,
            sample_size=setup.sample_size,
            seed=setup.seed,
            # A grid can hold a point at which every feature but the constant vanishes.
            distinct_rows=setup.random_points or (setup.distinct_points and self.constant),
        )

    def lams(self, setup: Setup) -> Array:
        """As they weigh against the summed squared error."""
        lams: Array = np.array(setup.axes[1].values, float)
        return lams * (setup.sample_size if self.lam_scale == "mean" else 1.0)

    def n_params(self, setup: Setup) -> tuple[int, ...]:
        return self.basis.sizes(self.domain(setup))

    def term_names(self, setup: Setup) -> list[str]:
        return self.basis.term_names(self.domain(setup), setup.inputs.names)

    def check(self, setup: Setup) -> None:
        super().check(setup)
        domain = self.domain(setup)
        if not self.basis.has_degree and domain.degrees != (0,):
            raise SettingError(
                "grid.degree", f"has no effect: the {self.basis.kind} basis has no degree. Remove it."
            )
        self.basis.check(domain)
        self.penalty.check(max(self.n_params(setup)))
        if isinstance(self.solver, Descent):
            self.penalty.smooth()
        if self.distance != "vertical":
            self._check_line(domain, setup.axes[1].values)

    def _check_line(self, domain: Domain, lams: tuple[float, ...]) -> None:
        if not self.basis.spans_lines or domain.dimension != 1 or domain.degrees != (1,):
            remedy = "Use one input, the polynomial basis and grid.degree = 1."
            raise SettingError("model.distance", f"{self.distance} fits a straight line only. {remedy}")
        if lams != (0,) or self.penalty.kind != "ridge":
            remedy = "Remove grid.lam and model.penalty."
            raise SettingError("model.distance", f"{self.distance} takes no penalty. {remedy}")
        if domain.sample_size <= domain.constant:
            raise SettingError("grid.sample_size", "must be at least 2 for a line with an intercept.")

    def describe(self, varied: Collection[str] = ()) -> str:
        """The intercept rule and the scale of λ are always spelled out."""
        parts = [
            f"basis {in_words(self.basis, varied, 'basis')}",
            "intercept varied" if "intercept" in varied else _INTERCEPTS[self.intercept],
            f"penalty {in_words(self.penalty, varied, 'penalty')}",
            "scale of λ varied" if "lam_scale" in varied else _LAM_SCALES[self.lam_scale],
            f"solver {in_words(self.solver, varied, 'solver')}",
        ]
        if self.distance != "vertical" or "distance" in varied:
            parts.append(f"{in_words(self.distance, varied, 'distance')} distance")
        if self.axes is not None and "degree" not in self.axes and self.basis.usual_degree(2) == 1:
            parts.insert(1, "degree 1")
        return "; ".join(parts)

    @property
    def failure_advice(self) -> str:
        if isinstance(self.solver, Descent):
            return "Descent diverged. Lower model.solver.step."
        return (
            "Their values were not finite, or the solver missed its optimality condition. "
            "Try a larger λ or a lower degree."
        )

    def descent_seconds(self, solver: Descent, setup: Setup) -> float:
        m, sizes = setup.sample_size, self.n_params(setup)
        steps = math.ceil(m / solver.batch_size) if isinstance(solver, Stochastic) else 1
        per_epoch = setup.shape[1] * sum(sizes) * (m + steps) * PASS + len(sizes) * steps * CALL / 20
        return solver.epochs * per_epoch

    def predict_seconds(self, setup: Setup) -> float:
        sizes, lams = self.n_params(setup), setup.shape[1]
        own_features = max(sizes) if self.basis.nests else lams * sum(sizes)
        return 2 * lams * sum(sizes) * setup.flop + (0 if self.basis.shared else 3 * own_features * PASS)

    def overhead(self, setup: Setup) -> int:
        m, terms = setup.sample_size, max(self.n_params(setup))
        return min(m, terms) ** 2 * (4 + min(setup.shape[1], 12)) + setup.fixed_inputs * 3 * m * terms
