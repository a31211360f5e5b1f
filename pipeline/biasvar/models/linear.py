"""Models that are linear in their coefficients: a basis, a penalty and a solver."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.linalg.family import Family
from biasvar.linalg.kernel import CHOLESKY_POINTS, MOST_TERMS
from biasvar.linalg.kernel import solver as compiled
from biasvar.linalg.problem import Solver
from biasvar.linalg.ridge import STIFF_TERMS, dual
from biasvar.linalg.solvers import gradient, line
from biasvar.models import linear_diagnosis
from biasvar.models.bases import BASES
from biasvar.models.bases.basis import Basis
from biasvar.models.fits import Fits
from biasvar.models.linear_fits import LinearLearner
from biasvar.models.model import Correction, Diagnosis, Model
from biasvar.models.objectives import Descent, Stochastic
from biasvar.models.penalised import PenalisedModel
from biasvar.models.setup import CALL, PASS, Cost, Setup
from biasvar.settings.axes import Axis
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import SettingError, one_of


def _basis(given: Any) -> Basis:
    # A network is another kind of model. It is listed only so that a misspelling of it is recognised.
    return one_of(BASES | {"network": Basis})(PythonObject.table(given) if callable(given) else given)


HIGH_DEGREE = 5
"""From here on, the powers at one point can drown those at another."""


class LinearModel(PenalisedModel):
    basis: SerializeAsAny[Annotated[Basis, BeforeValidator(_basis)]]

    @classmethod
    def matches(cls, given: dict[str, Any]) -> bool:
        return True

    def learner(self, setup: Setup) -> LinearLearner:
        families = setup.features or self.basis.families(self.domain(setup))
        free = self.intercept == "free"
        solver = self._solver(setup.seed)
        solver = partial(compiled.solve, in_numpy=solver) if setup.compiled else solver
        return LinearLearner(families, solver, self.lams(setup), free, setup.wants_coef, self.penalty.scales)

    def _solver(self, seed: int) -> Solver:
        schedule = self.solver.schedule(seed)
        if self.distance != "vertical":
            distance = line.DISTANCES[self.distance]
            if schedule:
                return partial(line.solve_by_descent, distance=distance, schedule=schedule)
            return partial(line.solve, distance=distance)
        if schedule:
            return partial(gradient.solve, penalty=self.penalty.smooth(), schedule=schedule)
        return self.penalty.direct()

    def check(self, setup: Setup) -> None:
        super().check(setup)
        if setup.ragged and not self.basis.has_degree:
            reason = f"{self.basis.kind} has a term for each training row, and groups differ in their rows"
            raise SettingError("model.basis", f"{reason}. Use cosine, which approximates it.")

    def check_values(self, setup: Setup, x: Array) -> None:
        self.basis.check_values(self.domain(setup), x)

    def held_fixed(self) -> Model:
        return self.model_copy(update={"basis": self.basis.held_fixed()})

    def without_inputs(self, axes: tuple[Axis, ...]) -> tuple[Model, tuple[Axis, ...]]:
        """Every basis and degree then leaves the constant alone."""
        degree = next(
            (replace(axis, values=(0,)) for axis in axes if axis.key == "degree"),
            Axis("degree", (0,), "", ""),
        )
        others = (axis for axis in axes if axis.key != "degree")
        return self.model_copy(update={"basis": _basis("polynomial")}), (degree, *others)

    @property
    def grows_along(self) -> str:
        return "degree" if self.basis.has_degree else "sample_size"

    def corrections(self, axes: tuple[Axis, ...]) -> list[Correction]:
        if not self._direct:
            return []
        early = f"the {self.penalty.kind} solver stopped early where λ was small against the data's scale"
        faults = {
            "ridge": ["columns of very different scale were taken for dependent ones, or lost their digits"],
            "tikhonov": ["a Tikhonov matrix that is singular or badly scaled lost its digits"],
            "lasso": ["the lasso set a free intercept to zero at a huge λ", early],
        }
        found = [Correction(2, fault) for fault in faults.get(self.penalty.kind, [early])]
        if self.penalty.kind == "lasso":
            found.append(Correction(3, "a lasso whose best fits tie was not counted as inaccurate"))
        if self.penalty.kind == "tikhonov":
            found.append(Correction(3, "nearly dependent columns that Tikhonov spares were not counted"))
        if self.penalty.kind != "ridge":
            found.append(Correction(3, "digits lost in dropping nearly dependent columns were not counted"))
        is_high = any(axis.key == "degree" and max(axis.values) >= HIGH_DEGREE for axis in axes)
        if self.basis.kind == "polynomial" and is_high:
            found.append(Correction(3, "high powers on few points could miss one of them unnoticed"))
        return found

    @property
    def settles(self) -> bool:
        return self._direct and self.basis.shared

    @property
    def has_shared_features(self) -> bool:
        return self.basis.shared and not self.standardize

    def shared_features(self, setup: Setup) -> tuple[Family, ...]:
        return self.basis.families(self.domain(setup))

    @property
    def _direct(self) -> bool:
        return self.solver.kind == "direct" and self.distance == "vertical"

    @property
    def _linear_in_labels(self) -> bool:
        return self._direct and self.penalty.kind in ("ridge", "tikhonov")

    def _least_squares(self, setup: Setup) -> bool:
        """Without λ every penalty gives least squares."""
        return self._direct and not self.lams(setup).any()

    def suits_kernel(self, setup: Setup, *, singly: bool = False) -> bool:
        sizes, points = self.n_params(setup), setup.sample_size
        narrow = [size for size in sizes if size <= max(points, STIFF_TERMS)]
        # A design that all replicates share is factored too seldom to gain.
        has_grams = len(narrow) < len(sizes) and not (setup.fixed_inputs and self.basis.shared)
        factors = (
            has_grams and points in CHOLESKY_POINTS and dual.is_large(points, setup.shape[1], setup.outputs)
        )
        # Lanes need several replicates at once, but those of a Gram matrix hold its rows.
        suits = factors or (not singly and 0 < max(narrow, default=0) <= MOST_TERMS)
        return self._direct and self._like_ridge(setup) and suits

    def _like_ridge(self, setup: Setup) -> bool:
        """Whether its fits take the routes of ridge, and so about its time and memory."""
        is_narrow = max(self.n_params(setup)) <= setup.sample_size
        return self.penalty.kind == "ridge" or (self.penalty.scales is not None and is_narrow)

    def linear_smoother(self, setup: Setup) -> LinearLearner | None:
        usable = (
            self._linear_in_labels and not setup.classes and not self.basis.random and not self.standardize
        )
        return self.learner(setup) if usable else None

    def leave_one_out_smoother(self, setup: Setup) -> LinearLearner | None:
        """The features and the penalty must not depend on the row that is left out."""
        unitless = self._least_squares(setup) and self.constant and self.basis.spans_lines
        linear = self._linear_in_labels or self._least_squares(setup)
        if not (linear and self.basis.shared and (unitless or not self.standardize)):
            return None
        # Each fit has one row fewer, which matters where λ is multiplied by their number.
        return replace(self.learner(setup), lams=self.lams(replace(setup, sample_size=setup.sample_size - 1)))

    def ridge_on_inputs(self, setup: Setup) -> Array | None:
        on_inputs = self.basis.kind == "linear" or (
            self.basis.kind == "polynomial" and setup.axes[0].values[-1] <= 1
        )
        plain = (
            not (self.intercept == "penalized" or self.weights or self.standardize)
            and self.penalty.kind == "ridge"
        )
        return self.lams(setup) if on_inputs and plain and self._direct else None

    def diagnose(self, setup: Setup, sample: Sample, fits: Fits) -> Diagnosis:
        return linear_diagnosis.improve(
            super().diagnose(setup, sample, fits),
            self.learner(setup),
            sample,
            linear_in_labels=self._linear_in_labels or self._least_squares(setup),
            ridge=self.penalty.kind == "ridge" or self._least_squares(setup),
        )

    def cost(self, setup: Setup) -> Cost:
        return Cost(
            fit_seconds=self._fit_seconds(setup),
            predict_seconds=self.predict_seconds(setup),
            scratch=self._scratch(setup),
            overhead=self.overhead(setup),
            largest_batch=1 if self.standardize and self.uses_interval else math.inf,
            loops_in_python=isinstance(self.solver, Descent),
        )

    def _scratch(self, setup: Setup) -> int:
        m, sizes, lams = setup.sample_size, self.n_params(setup), setup.shape[1]
        terms = max(sizes)
        plain = self._linear_in_labels and self.weights is None and self._like_ridge(setup)
        iterative = self.solver.kind == "direct" and not self._linear_in_labels
        shared_design = setup.fixed_inputs and self.basis.shared
        own_design = not shared_design or iterative or isinstance(self.solver, Stochastic)
        design = m * terms * own_design * (4 if terms <= m or not plain else 1 + 2 * self.constant)
        square = terms**2 * (
            12 if iterative else 4 if self.penalty.kind == "tikhonov" and not self._like_ridge(setup) else 0
        )
        return design + square + 2 * lams * sum(sizes) + (0 if plain else 2 * setup.cells * m)

    def _fit_seconds(self, setup: Setup) -> float:
        if isinstance(self.solver, Descent):
            return min(self.descent_seconds(self.solver, setup), self._doubling_seconds(setup))
        m, all_sizes, lams, flop = setup.sample_size, self.n_params(setup), setup.shape[1], setup.flop
        if not self._linear_in_labels:
            return lams * sum(5 * (4 * CALL + 20 * p * min(m, p) ** 2 * flop) for p in all_sizes)
        if setup.fixed_inputs and self.basis.shared:
            return (4 * m * max(all_sizes) + 6 * lams * sum(p * min(m, p) for p in all_sizes)) * flop
        total = 0.0
        for sizes in [all_sizes] if self.basis.nests else [(p,) for p in all_sizes]:
            narrow = max([p for p in sizes if p <= max(m, 28)], default=0)
            total += m * sizes[-1] * (3 * PASS + 2 * min(m, sizes[-1]) * flop) + CALL
            total += lams * narrow**2 * (min(narrow, 40) * PASS / 2 + narrow * flop)
            total += sum(p > narrow for p in sizes) * (lams + 1) * (4 * CALL + m**3 * flop / 2)
        return total

    def _doubling_seconds(self, setup: Setup) -> float:
        """Infinite unless descent can take its steps in powers of two."""
        schedule, m = self.solver.schedule(setup.seed), setup.sample_size
        linear = self.penalty.kind in ("ridge", "tikhonov") or not self.lams(setup).any()
        if not (schedule and schedule.is_full(m) and linear and self.distance == "vertical"):
            return math.inf
        products = setup.shape[1] * schedule.epochs.bit_length()
        return sum(
            m * p * (3 * PASS + 2 * p * setup.flop)
            + products * (CALL / 8 + 2 * p * p * (PASS + p * setup.flop))
            for p in self.n_params(setup)
        )
