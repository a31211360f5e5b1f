"""The [model] table for biasvar's own learners, and how its settings combine."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from biasvar.arrays import Array
from biasvar.linalg import penalties, ridge
from biasvar.linalg.descent import Schedule
from biasvar.linalg.family import Family
from biasvar.linalg.problem import Solver
from biasvar.linalg.solvers import gradient, lasso, line, newton, tikhonov
from biasvar.models.bases import kinds as bases
from biasvar.models.linear import Linear
from biasvar.models.network import Network
from biasvar.settings import formula
from biasvar.settings.section import Kind, NotNegative, Positive, Section, SettingError, Whole, one_of


class Penalty(Kind):
    noun = "penalty"

    @abstractmethod
    def direct(self) -> Solver: ...

    def smooth(self) -> penalties.Differentiable:
        raise SettingError("model.penalty", f'{self.kind} has no gradient at zero. Use solver = "direct".')

    def check(self, terms: int) -> None:
        """Refuse a model with more parameters than the penalty covers."""


class Ridge(Penalty):
    def direct(self) -> Solver:
        return ridge.solve

    def smooth(self) -> penalties.Differentiable:
        return penalties.Ridge()


class Lasso(Penalty):
    def direct(self) -> Solver:
        return lasso.solve


class Curved(Penalty):
    def direct(self) -> Solver:
        return partial(newton.solve, penalty=self.smooth())

    def smooth(self) -> penalties.Curved:
        return penalties.Quartic() if self.kind == "quartic" else penalties.SquaredRidge()


class Tikhonov(Penalty):
    matrix: Annotated[list[list[float]], Field(min_length=1)] | None = None
    diagonal: Annotated[list[NotNegative], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _semidefinite(self) -> Self:
        if (self.matrix is None) == (self.diagonal is None):
            raise SettingError("", "tikhonov takes either matrix or diagonal. Give exactly one.")
        if self.matrix is not None:
            if any(len(row) != len(self.matrix) for row in self.matrix):
                raise SettingError(
                    "matrix", "must be square. Give as many numbers in each row as there are rows."
                )
            values = np.linalg.eigvalsh(self.smooth().matrix)
            if values[0] < -1e-12 * abs(values[-1]):
                reason = f"has the negative eigenvalue {values[0]:.3g}, so it rewards large weights"
                raise SettingError("matrix", f"{reason}. Use a positive semidefinite matrix.")
        return self

    def direct(self) -> Solver:
        return partial(tikhonov.solve, penalty=self.smooth())

    def smooth(self) -> penalties.Tikhonov:
        matrix = np.diag(self.diagonal) if self.diagonal else np.array(self.matrix)
        return penalties.Tikhonov((matrix + matrix.T) / 2)

    def check(self, terms: int) -> None:
        size = len(self.diagonal or self.matrix or ())
        if size < terms:
            reason = f"covers {size} parameters, but the largest model has {terms}, counting any constant"
            raise SettingError("model.penalty", f"{reason}. Enlarge it, or lower the degree.")


class Method(Kind):
    """A solver. One without a schedule is direct."""

    noun = "solver"

    def schedule(self, seed: int) -> Schedule | None:
        return None


class Descent(Method):
    step: Positive
    epochs: Annotated[Whole, Field(ge=0, le=10**9)]

    def schedule(self, seed: int) -> Schedule | None:
        return Schedule(self.step, self.epochs, None, seed)


class Stochastic(Descent):
    batch_size: Annotated[Whole, Field(ge=1, le=10**7)] = 1

    def schedule(self, seed: int) -> Schedule | None:
        return Schedule(self.step, self.epochs, self.batch_size, seed)


PENALTIES: dict[str, type[Penalty]] = {
    "ridge": Ridge,
    "lasso": Lasso,
    "quartic": Curved,
    "squared_ridge": Curved,
    "tikhonov": Tikhonov,
}
SOLVERS: dict[str, type[Method]] = {"direct": Method, "gd": Descent, "sgd": Stochastic}


class Model(Section):
    noun = "the model"
    basis: SerializeAsAny[Annotated[bases.Basis, BeforeValidator(bases.pick)]]
    intercept: Literal["penalized", "free", "none"]
    penalty: SerializeAsAny[Annotated[Penalty, BeforeValidator(one_of(PENALTIES))]]
    lam_scale: Literal["sum", "mean"] = "sum"
    weights: formula.Weights = None
    distance: Literal["vertical", "perpendicular", "horizontal"] = "vertical"
    solver: SerializeAsAny[Annotated[Method, BeforeValidator(one_of(SOLVERS))]]

    @staticmethod
    def defaults(*, table: bool) -> dict[str, str]:
        return {
            "basis": "polynomial",
            "intercept": "free" if table else "penalized",
            "penalty": "ridge",
            "solver": "direct",
        }

    @property
    def constant(self) -> bool:
        return self.intercept != "none"

    @property
    def linear_in_labels(self) -> bool:
        return (
            self.solver.kind == "direct"
            and self.distance == "vertical"
            and isinstance(self.penalty, Ridge | Tikhonov)
        )

    def sizes(self, domain: bases.Domain) -> list[int]:
        return [self.basis.count(degree, domain) + self.constant for degree in domain.degrees]

    def check(self, domain: bases.Domain, lams: list[float]) -> None:
        self.basis.check(domain)
        network = isinstance(self.basis, bases.Network)
        self.penalty.check(max(self.sizes(domain)))
        if isinstance(self.solver, Descent):
            self.penalty.smooth()
        elif network:
            example = 'solver = { kind = "sgd", step = 0.1, epochs = 100 }'
            raise SettingError("model.basis", f"network has no direct solution. Set {example}, or gd.")
        if network and isinstance(self.penalty, Tikhonov):
            raise SettingError(
                "model.penalty", "tikhonov needs terms of fixed meaning, unlike a network's. Use ridge."
            )
        if self.distance != "vertical":
            self._check_line(domain, lams)

    def _check_line(self, domain: bases.Domain, lams: list[float]) -> None:
        if self.basis.kind not in ("polynomial", "linear") or domain.dimension != 1 or domain.degrees != (1,):
            remedy = "Use one input, the polynomial basis and grid.degree = 1."
            raise SettingError("model.distance", f"{self.distance} fits a straight line only. {remedy}")
        if lams != [0] or self.penalty.kind != "ridge":
            raise SettingError(
                "model.distance", f"{self.distance} takes no penalty. Remove grid.lam and model.penalty."
            )
        if domain.sample_size <= domain.constant:
            raise SettingError("grid.sample_size", "must be at least 2 for a line with an intercept.")

    def learner(
        self, domain: bases.Domain, families: tuple[Family, ...], lams: Array, *, wants_coef: bool
    ) -> Linear | Network:
        lams = lams * (domain.sample_size if self.lam_scale == "mean" else 1)
        schedule, free = self.solver.schedule(domain.seed), self.intercept == "free"
        if schedule and isinstance(self.basis, bases.Network):
            return Network(
                domain.degrees, lams, self.penalty.smooth(), schedule, domain.interval, self.constant, free
            )
        return Linear(families, self._solver(schedule), lams, free, wants_coef)

    def _solver(self, schedule: Schedule | None) -> Solver:
        if self.distance != "vertical":
            distance = line.DISTANCES[self.distance]
            if schedule:
                return partial(line.solve_by_descent, distance=distance, schedule=schedule)
            return partial(line.solve, distance=distance)
        if schedule:
            return partial(gradient.solve, penalty=self.penalty.smooth(), schedule=schedule)
        return self.penalty.direct()
