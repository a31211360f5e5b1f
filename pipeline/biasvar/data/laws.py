"""The kinds of a simulation's inputs, noise and targets."""

from abc import abstractmethod
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator
from scipy.special import ndtr, roots_hermitenorm, roots_legendre, stdtrit

from biasvar.arrays import Array, Function
from biasvar.data import simulation
from biasvar.data.samples import Interval
from biasvar.settings import formula
from biasvar.settings.axes import is_number
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import (
    Kind,
    NotNegative,
    Positive,
    SettingError,
    Whole,
    one_of,
    optional,
)

Dimension = Annotated[Whole, Field(ge=1, le=100_000)]
Bounded = Annotated[float, Field(ge=-1e70, le=1e70)]
MOST_CORRELATED = 5000
"""Inputs, for a matrix of their covariances."""


class Inputs(Kind):
    noun = "inputs"

    @abstractmethod
    def build(self) -> simulation.Inputs: ...


class _Bounded(Inputs):
    low: Bounded
    high: Bounded

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise SettingError(
                "low", f"= {self.low:g} must be below high = {self.high:g}. Swap or widen them."
            )
        return self

    def interval(self, dimension: int) -> Interval:
        return Interval(np.full(dimension, self.low), np.full(dimension, self.high))


class GridInputs(_Bounded):
    fixed: Literal[True] = True

    def build(self) -> simulation.Inputs:
        return simulation.Inputs(
            lambda _, shape: np.linspace(self.low, self.high, shape[0])[:, None],
            self.interval(1),
            fixed=True,
            random=False,
        )


class UniformInputs(_Bounded):
    dimension: Dimension = 1
    fixed: bool = False

    def build(self) -> simulation.Inputs:
        def law(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
            return self.low + (self.high - self.low) * rng.random(shape)

        return simulation.Inputs(law, self.interval(self.dimension), self.fixed)


def _number_or_list(given: Any) -> Any:
    if not all(map(is_number, given if isinstance(given, list) else [given])):
        raise SettingError("", f"must be a number, or a list with one for each input, not {given!r}.")
    return given


class GaussianInputs(Inputs):
    sd: Annotated[Positive, Field(le=1e70)] = 1.0
    dimension: Dimension = 1
    decay: Annotated[NotNegative, Field(le=50)] = 0.0
    fixed: bool = False
    mean: Annotated[Bounded | list[Bounded], BeforeValidator(_number_or_list)] = optional(0.0)
    correlation: Annotated[float, Field(gt=-1, lt=1)] = optional(0.0)
    covariance: Annotated[list[list[Bounded]], Field(min_length=1, max_length=MOST_CORRELATED)] | None = (
        optional()
    )

    @model_validator(mode="before")
    @classmethod
    def _with_dimension(cls, given: Any) -> Any:
        lists = [given[key] for key in ("covariance", "mean") if isinstance(given.get(key), list)]
        return {"dimension": len(lists[0])} | given if lists and lists[0] else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        size = self.dimension
        if isinstance(self.mean, list) and len(self.mean) != size:
            raise SettingError(
                "mean", f"has {len(self.mean)} values for {size} inputs. Give one, or one for each."
            )
        if self.covariance is None:
            return self
        if (self.sd, self.decay, self.correlation) != (1, 0, 0):
            raise SettingError("covariance", "stands beside sd, decay or correlation. Keep one or the other.")
        if {len(self.covariance), *map(len, self.covariance)} != {size}:
            raise SettingError("covariance", f"must have {size} rows of {size} numbers, one for each input.")
        matrix = np.array(self.covariance)
        with np.errstate(all="ignore"):
            scaled = matrix / np.outer(self.scales, self.scales)
        if not np.allclose(scaled, scaled.T, rtol=0, atol=1e-10) or np.linalg.eigvalsh(scaled)[0] < 1e-12:
            remedy = "Correct it, or leave out an input that the others determine."
            raise SettingError("covariance", f"must be symmetric and positive definite. {remedy}")
        return self

    @property
    def scales(self) -> Array:
        if self.covariance is not None:
            return np.asarray(np.sqrt(np.diag(self.covariance)))
        return self.sd * np.arange(1.0, self.dimension + 1) ** (-self.decay / 2)

    def covariances(self) -> Array:
        if self.covariance is not None:
            return np.array(self.covariance)
        places = np.arange(self.dimension)
        correlations = self.correlation ** np.abs(places[:, None] - places)
        return np.asarray(np.outer(self.scales, self.scales) * correlations)

    def build(self) -> simulation.Inputs:
        scales, mean, rho = self.scales, np.array(self.mean), self.correlation
        root = None if self.covariance is None else np.linalg.cholesky(self.covariance)

        def law(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
            z = rng.standard_normal(shape)
            for j in range(1, shape[-1] if rho else 0):
                z[..., j] = rho * z[..., j - 1] + (1 - rho * rho) ** 0.5 * z[..., j]
            centred = scales * z if root is None else z @ root.T
            return centred + mean if mean.any() else centred

        return simulation.Inputs(law, Interval(mean - 3 * scales, mean + 3 * scales), self.fixed)


class Noise(Kind):
    noun = "noise"

    @abstractmethod
    def standard(self) -> tuple[simulation.Draw, float, str]:
        """The law at size one, its variance, and the name of the setting that gives the size."""

    def quadrature(self) -> tuple[Array, Array]:
        return roots_hermitenorm(24)  # type: ignore[no-any-return]

    @property
    def size(self) -> float | str:
        size: float | str = getattr(self, self.standard()[2])
        return size

    def build(self, dimension: int) -> simulation.Noise:
        law, variance, name = self.standard()
        key = f"data.noise.{name}"
        size = formula.guarded(formula.parse(str(self.size), dimension, key), key, signed=False)
        return simulation.Noise(law, variance, size, self.quadrature)


class GaussianNoise(Noise):
    sd: formula.Size

    def standard(self) -> tuple[simulation.Draw, float, str]:
        return lambda rng, shape: rng.standard_normal(shape), 1.0, "sd"


class UniformNoise(Noise):
    half_width: formula.Size

    def standard(self) -> tuple[simulation.Draw, float, str]:
        return lambda rng, shape: 2 * rng.random(shape) - 1, 1 / 3, "half_width"

    def quadrature(self) -> tuple[Array, Array]:
        return roots_legendre(64)  # type: ignore[no-any-return]


class StudentNoise(Noise):
    scale: formula.Size
    df: Annotated[float, Field(gt=2)]

    def standard(self) -> tuple[simulation.Draw, float, str]:
        return lambda rng, shape: rng.standard_t(self.df, shape), self.df / (self.df - 2), "scale"

    def quadrature(self) -> tuple[Array, Array]:
        gaussian, chances = super().quadrature()
        return -np.sign(gaussian) * stdtrit(self.df, ndtr(-np.abs(gaussian))), chances


class RandomLabel(Kind):
    """The target gives the class probabilities or the mean count, so there is nothing more to set."""

    noun = "noise"


class LinearTarget(Kind):
    noun = "target"
    coefficients: list[float] | None = None
    norm: NotNegative = 1.0
    decay: Annotated[NotNegative, Field(le=50)] = 0.0

    def beta(self, dimension: int) -> Array:
        if self.coefficients is None:
            direction = np.arange(1.0, dimension + 1) ** -self.decay
            return self.norm * direction / np.linalg.norm(direction)
        if (self.norm, self.decay) != (1, 0):
            raise SettingError(
                "data.target", "has coefficients and also norm or decay. Keep one or the other."
            )
        if len(self.coefficients) != dimension:
            count = f"has {len(self.coefficients)} values, but data.inputs.dimension is {dimension}"
            raise SettingError("data.target.coefficients", f"{count}. Give one for each input.")
        return np.array(self.coefficients)


INPUTS: dict[str, type[Inputs]] = {"uniform": UniformInputs, "grid": GridInputs, "gaussian": GaussianInputs}
NOISES: dict[str, type[Noise | RandomLabel]] = {
    "gaussian": GaussianNoise,
    "uniform": UniformNoise,
    "student": StudentNoise,
    "bernoulli": RandomLabel,
    "categorical": RandomLabel,
    "poisson": RandomLabel,
}
TARGETS: dict[str, type[Kind]] = {"linear": LinearTarget, "python": PythonObject}

AnyInputs = SerializeAsAny[Annotated[Inputs, BeforeValidator(one_of(INPUTS))]]


def weight_function(text: str | None, dimension: int, noise: simulation.AnyNoise | None) -> Function | None:
    key = "model.weights"
    if text is None:
        return None
    if text != "inverse_variance":
        return formula.guarded(formula.parse(text, dimension, key), key, signed=False)
    if noise is None:
        raise SettingError(
            key, "inverse_variance needs the noise, which a table does not state. Use a formula."
        )
    return formula.guarded(lambda x: 1 / noise.variance(x), f"{key} (1 / noise variance)", signed=False)
