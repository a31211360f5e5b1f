"""The kinds of `model.basis`. A new one is a class here and a row in `BASES`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from biasvar.arrays import Array
from biasvar.data.samples import Interval, Sample
from biasvar.linalg import polynomial
from biasvar.linalg.family import Family, nested, with_constant
from biasvar.models.bases import local
from biasvar.models.bases.random import RandomFeatures
from biasvar.settings import formula
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import Kind, Positive, SettingError, one_of

MAX_POLYNOMIAL_DEGREE = 1000
MAX_POLYNOMIAL_TERMS = 5000


@dataclass(frozen=True)
class Domain:
    """What a basis is built for."""

    degrees: tuple[int, ...]
    interval: Interval
    constant: bool
    sample_size: int
    seed: int
    distinct_rows: bool = False
    """Whether the inputs are such that polynomials on them always have full rank."""

    @property
    def dimension(self) -> int:
        return len(self.interval.low)


class Basis(Kind):
    noun = "basis"
    has_degree: ClassVar[bool] = True
    nests: ClassVar[bool] = True
    uses_interval: ClassVar[bool] = False
    """Whether the features depend on the input interval, and so on a table's training rows."""

    @property
    def shared(self) -> bool:
        return True

    def count(self, degree: int, domain: Domain) -> int:
        """The number of parameters beside the constant."""
        return degree

    def check(self, domain: Domain) -> None:
        """Refuse inputs or degrees that do not suit."""

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        """Of the parameters beside the constant, of the largest model."""
        return [
            f"{self.kind} {j + 1}"
            for j in range(max(self.count(degree, domain) for degree in domain.degrees))
        ]

    @abstractmethod
    def families(self, domain: Domain) -> tuple[Family, ...]: ...


def _refuse_degree(domain: Domain, reason: str) -> SettingError:
    return SettingError("grid.degree", f"reaches {domain.degrees[-1]}, but {reason}")


class _Polynomials(Basis):
    @property
    def crossed(self) -> bool:
        return False

    def count(self, degree: int, domain: Domain) -> int:
        return polynomial.count_terms(degree, domain.dimension, self.crossed)

    def check(self, domain: Domain) -> None:
        if domain.degrees[-1] > MAX_POLYNOMIAL_DEGREE:
            raise _refuse_degree(domain, f"the limit for polynomials is {MAX_POLYNOMIAL_DEGREE:,}. Lower it.")
        if self.count(domain.degrees[-1], domain) > MAX_POLYNOMIAL_TERMS:
            raise _refuse_degree(
                domain, f"that is past the limit of {MAX_POLYNOMIAL_TERMS:,} polynomial terms. Lower it."
            )

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        terms = polynomial.list_terms(domain.degrees[-1], domain.dimension, self.crossed, False)
        return ["*".join(self._factor(inputs[i], power) for i, power in term) for term in terms]

    def _factor(self, name: str, power: int) -> str:
        return name if power == 1 else f"{name}^{power}"


class Polynomial(_Polynomials):
    interactions: bool = False

    @property
    def crossed(self) -> bool:
        return self.interactions

    def check(self, domain: Domain) -> None:
        super().check(domain)
        if domain.degrees[-1] * np.abs(np.log10(domain.interval.reach)).max() > 140:
            raise _refuse_degree(
                domain, 'such powers of the inputs leave the range of floats. Use basis = "legendre".'
            )

    def families(self, domain: Domain) -> tuple[Family, ...]:
        settings = (domain.degrees, domain.interval, domain.constant)
        return (polynomial.powers(*settings, interactions=self.interactions, full_rank=domain.distinct_rows),)


class Orthogonal(_Polynomials):
    uses_interval = True

    def _factor(self, name: str, power: int) -> str:
        return f"{'P' if self.kind == 'legendre' else 'T'}{power}({name})"

    def families(self, domain: Domain) -> tuple[Family, ...]:
        recurrence = polynomial.legendre if self.kind == "legendre" else polynomial.chebyshev
        settings = (domain.degrees, domain.interval, domain.constant)
        return (polynomial.orthogonal(*settings, recurrence=recurrence, full_rank=domain.distinct_rows),)


class _OneInput(Basis):
    def check(self, domain: Domain) -> None:
        if domain.dimension > 1:
            reason = f"{self.kind} takes one input, but the data have {domain.dimension}"
            raise SettingError("model.basis", f"{reason}. Use kernel, relu, cosine or polynomial.")


class Sine(_OneInput):
    frequency: Positive

    def families(self, domain: Domain) -> tuple[Family, ...]:
        frequencies = self.frequency * np.arange(1, domain.degrees[-1] + 1)
        return (nested(lambda x, _: np.sin(x * frequencies), domain.degrees, domain.constant),)


_SHAPES: dict[str, Callable[[Array], Array]] = {
    "gaussian": local.bump,
    "sigmoid": local.sigmoid,
    "tanh": local.half_tanh,
}


class Centred(_OneInput):
    nests = False
    uses_interval = True
    width: Positive

    def families(self, domain: Domain) -> tuple[Family, ...]:
        build = partial(local.evenly_centred, shape=_SHAPES[self.kind], width=self.width)
        return tuple(build(degree, domain.interval, domain.constant) for degree in domain.degrees)


class Kernel(Basis):
    has_degree = False
    width: Positive

    @property
    def shared(self) -> bool:
        return False

    def count(self, degree: int, domain: Domain) -> int:
        return domain.sample_size

    def families(self, domain: Domain) -> tuple[Family, ...]:
        return (local.kernel(domain.sample_size, domain.constant, width=self.width),)


class Linear(Basis):
    def check(self, domain: Domain) -> None:
        if domain.degrees[-1] > domain.dimension:
            raise _refuse_degree(
                domain, f"the linear basis has only the {domain.dimension} input(s). Lower it."
            )

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        return inputs[: domain.degrees[-1]]

    def families(self, domain: Domain) -> tuple[Family, ...]:
        radius, offset = domain.interval.radius, np.abs(domain.interval.centre)
        # Years or timestamps would look like multiples of the constant, and tiny units like zeros.
        awkward = (offset > 100 * radius).any() or np.ptp(np.log10([1, *radius])) > 4
        if awkward and domain.dimension <= MAX_POLYNOMIAL_TERMS:
            return (polynomial.first_inputs(domain.degrees, domain.interval, domain.constant),)
        return (nested(lambda x, _: x[..., : domain.degrees[-1]], domain.degrees, domain.constant),)


class Random(Basis):
    scale: Positive = 1.0
    redraw: bool = True

    @property
    def shared(self) -> bool:
        return not self.redraw

    def families(self, domain: Domain) -> tuple[Family, ...]:
        drawn = RandomFeatures(domain.seed, domain.degrees[-1], domain.dimension, self.scale, self.redraw)
        features = drawn.relu if self.kind == "relu" else drawn.cosine
        return (nested(features, domain.degrees, domain.constant, shared=self.shared),)


class Custom(Basis):
    features: Annotated[list[formula.Formula], Field(min_length=1)]

    def check(self, domain: Domain) -> None:
        if domain.degrees[-1] > len(self.features):
            raise _refuse_degree(
                domain, f"model.basis.features has only {len(self.features)}. Lower it, or add some."
            )

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        return self.features[: domain.degrees[-1]]

    def families(self, domain: Domain) -> tuple[Family, ...]:
        keys = {text: f"model.basis.features {text!r}" for text in self.features}
        parsed = [
            formula.guarded(formula.parse(f, domain.dimension, keys[f]), keys[f]) for f in self.features
        ]

        def features(x: Array, _: Sample) -> Array:
            columns = np.empty((*x.shape[:-1], domain.degrees[-1]))
            for j in range(domain.degrees[-1]):
                columns[..., j] = parsed[j](x)
            return columns

        return (nested(features, domain.degrees, domain.constant),)


class PythonBasis(PythonObject, Basis):
    """A callable `basis(x, degree)` that returns the features beside the constant."""

    nests = False

    def count(self, degree: int, domain: Domain) -> int:
        probe = np.linspace(domain.interval.low, domain.interval.high, 5)[1:-1]
        return int(self.call("model.basis", probe, degree, columns=True).shape[-1])

    def families(self, domain: Domain) -> tuple[Family, ...]:
        def columns(x: Array, _: Sample, degree: int) -> Array:
            features = self.call("model.basis", x, degree, columns=True)
            formula.guarded(lambda _: np.abs(features).max(axis=-1, initial=0), "model.basis")(x)
            return with_constant(features, domain.constant)

        sizes = {degree: self.count(degree, domain) + domain.constant for degree in domain.degrees}
        return tuple(Family((size,), partial(columns, degree=degree)) for degree, size in sizes.items())


class Network(Basis):
    """Its features are trained, so it is a learner of its own and has no families."""

    nests = False
    uses_interval = True

    @property
    def shared(self) -> bool:
        return False

    def count(self, degree: int, domain: Domain) -> int:
        return degree * (domain.dimension + 2)

    def term_names(self, domain: Domain, inputs: list[str]) -> list[str]:
        parts = ["a", *(f"w({name})" for name in inputs), "γ"]
        return [f"unit {j + 1} {part}" for j in range(domain.degrees[-1]) for part in parts]

    def families(self, domain: Domain) -> tuple[Family, ...]:
        return ()


BASES: dict[str, type[Basis]] = {
    "polynomial": Polynomial,
    "legendre": Orthogonal,
    "chebyshev": Orthogonal,
    "sine": Sine,
    "gaussian": Centred,
    "sigmoid": Centred,
    "tanh": Centred,
    "kernel": Kernel,
    "linear": Linear,
    "relu": Random,
    "cosine": Random,
    "custom": Custom,
    "network": Network,
    "python": PythonBasis,
}


def pick(given: Any) -> Basis:
    return one_of(BASES)(PythonObject.table(given) if callable(given) else given)
