"""The kinds of `model.penalty` and of `model.solver`."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from biasvar.arrays import Array
from biasvar.linalg import penalties, ridge
from biasvar.linalg.descent import Schedule
from biasvar.linalg.problem import Solver
from biasvar.linalg.solvers import lasso, newton, tikhonov
from biasvar.settings.section import Kind, NotNegative, Positive, SettingError, Whole


class Penalty(Kind):
    noun = "penalty"

    @abstractmethod
    def direct(self) -> Solver: ...

    def smooth(self) -> penalties.Differentiable:
        raise SettingError("model.penalty", f'{self.kind} has no gradient at zero. Use solver = "direct".')

    @property
    def scales(self) -> Array | None:
        """If it is ridge on the coefficients times some numbers that are not all 1."""
        return None

    def check(self, terms: int) -> None:
        """Refuse a model with more parameters than the penalty covers."""


class RidgePenalty(Penalty):
    def direct(self) -> Solver:
        return ridge.solve

    def smooth(self) -> penalties.Differentiable:
        return penalties.Ridge()


class LassoPenalty(Penalty):
    def direct(self) -> Solver:
        return lasso.solve


class CurvedPenalty(Penalty):
    def direct(self) -> Solver:
        return partial(newton.solve, penalty=self.smooth())

    def smooth(self) -> penalties.Curved:
        return penalties.Quartic() if self.kind == "quartic" else penalties.SquaredRidge()


class TikhonovPenalty(Penalty):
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

    @property
    def scales(self) -> Array | None:
        return tikhonov.scales_of(self.smooth())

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
    "ridge": RidgePenalty,
    "lasso": LassoPenalty,
    "quartic": CurvedPenalty,
    "squared_ridge": CurvedPenalty,
    "tikhonov": TikhonovPenalty,
}
SOLVERS: dict[str, type[Method]] = {"direct": Method, "gd": Descent, "sgd": Stochastic}
