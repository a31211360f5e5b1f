"""A user's own features, as formulas or as a Python function."""

from typing import Annotated

import numpy as np
from pydantic import Field

from biasvar.arrays import Array
from biasvar.models.bases.basis import Basis, Domain
from biasvar.settings import formula
from biasvar.settings.objects import PythonObject


class Custom(Basis):
    nests = True
    formulas: Annotated[list[formula.Formula], Field(min_length=1, alias="features")]

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        columns = np.empty((*x.shape[:-1], degree))
        for j, text in enumerate(self.formulas[:degree]):
            key = f"model.basis.features {text!r}"
            columns[..., j] = formula.guarded(formula.parse(text, domain.dimension, key), key)(x)
        return columns

    def _trial(self, degree: int, domain: Domain) -> Array:
        """A formula need only be finite on the data, so no other point is tried."""
        return np.zeros(degree)

    def usual_degree(self, dimension: int) -> int:
        return len(self.formulas)

    def check(self, domain: Domain) -> None:
        if domain.degrees[-1] > len(self.formulas):
            count = len(self.formulas)
            raise domain.refuse_degree(f"model.basis.features has only {count}. Lower it, or add some.")
        for text in self.formulas:
            formula.parse(text, domain.dimension, f"model.basis.features {text!r}")

    def check_values(self, domain: Domain, x: Array) -> None:
        self.features(x, domain.degrees[-1], domain)

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        return self.formulas[: domain.degrees[-1]]


class PythonBasis(PythonObject, Basis):
    """A callable `basis(x, degree)` that returns the features beside the constant."""

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        features = self.call("model.basis", x, degree, columns=True)
        formula.guarded(lambda _: np.abs(features).max(axis=-1, initial=0), "model.basis")(x)
        return features

    def _trial(self, degree: int, domain: Domain) -> Array:
        return self.call("model.basis", domain.some_points, degree, columns=True)

    def check(self, domain: Domain) -> None:
        points = np.linspace(domain.interval.low, domain.interval.high, 33)[1:-1]
        self.require_no_randomness("model.basis", points, domain.degrees[-1], columns=True)

    def check_values(self, domain: Domain, x: Array) -> None:
        for degree in domain.degrees:
            self.features(x, degree, domain)
