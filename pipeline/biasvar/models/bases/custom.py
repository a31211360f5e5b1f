"""A user's own features, as formulas or as a Python function."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.data.streams import Stream, generator
from biasvar.linalg.family import Family, with_constant
from biasvar.models.bases.basis import Basis, Domain
from biasvar.models.bases.random import generators
from biasvar.settings import formula
from biasvar.settings.objects import Held, PythonObject
from biasvar.settings.section import SettingError, optional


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
    """A callable `basis(x, degree)` or `basis(x, degree, rng)`, giving all features but the constant."""

    takes_rng: bool = optional(False)
    redraw: bool = optional(True)

    @model_validator(mode="before")
    @classmethod
    def _with_signature(cls, given: Any) -> Any:
        """A third argument with a default is the function's own business."""
        if not isinstance(held := given.get("held"), Held):
            return given
        with suppress(TypeError, ValueError):
            parameters = list(inspect.signature(held.value).parameters.values())[2:3]
            if any(own.default is own.empty and own.kind <= own.POSITIONAL_OR_KEYWORD for own in parameters):
                return given | {"takes_rng": True}
        return given

    @property
    def random(self) -> bool:
        return self.takes_rng and self.redraw

    @property
    def shared(self) -> bool:
        return not self.random

    def held_fixed(self) -> Basis:
        return self.model_copy(update={"redraw": False}) if self.takes_rng else self

    def _arguments(self, degree: int, domain: Domain) -> tuple[Any, ...]:
        return (degree, generator(domain.seed, Stream.DIRECTIONS)) if self.takes_rng else (degree,)

    def _checked(self, x: Array, *arguments: Any) -> Array:
        features = self.call("model.basis", x, *arguments, columns=True)
        formula.guarded(lambda _: np.abs(features).max(axis=-1, initial=0), "model.basis")(x)
        return features

    def features(self, x: Array, degree: int, domain: Domain) -> Array:
        return self._checked(x, *self._arguments(degree, domain))

    def families(self, domain: Domain) -> tuple[Family, ...]:
        def columns(x: Array, sample: Sample, degree: int, size: int) -> Array:
            rngs = generators(domain.seed, Stream.DIRECTIONS, sample)
            each = [
                self._checked(x[k % len(x)], degree, rngs[k % len(rngs)])
                for k in range(max(len(x), len(rngs)))
            ]
            if any(own.shape[-1] + domain.constant != size for own in each):
                raise SettingError(
                    "model.basis", "gives another number of features for another rng. Keep it the same."
                )
            return with_constant(np.array(each), domain.constant)

        if not self.random:
            return super().families(domain)
        pairs = zip(domain.degrees, self.sizes(domain), strict=True)
        return tuple(
            Family((size,), partial(columns, degree=n, size=size), shared=False) for n, size in pairs
        )

    def _trial(self, degree: int, domain: Domain) -> Array:
        return self.call("model.basis", domain.some_points, *self._arguments(degree, domain), columns=True)

    def check(self, domain: Domain) -> None:
        points = np.linspace(domain.interval.low, domain.interval.high, 33)[1:-1]
        self.require_no_randomness(
            "model.basis", points, *self._arguments(domain.degrees[-1], domain), columns=True
        )

    def check_values(self, domain: Domain, x: Array) -> None:
        for degree in domain.degrees:
            self.features(x, degree, domain)
