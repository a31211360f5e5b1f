"""The [data] and [test] tables of a simulation."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, SerializeAsAny, model_validator
from scipy.special import ndtr, roots_hermitenorm, roots_legendre, stdtrit

from biasvar.arrays import Array, Function
from biasvar.data import class_laws, simulation
from biasvar.data.samples import Interval
from biasvar.data.source import Data, GaussianDesign
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.settings import formula
from biasvar.settings.axes import is_number
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import (
    Kind,
    NotNegative,
    Positive,
    Section,
    SettingError,
    Whole,
    one_of,
    optional,
    validate,
)
from biasvar.settings.wording import in_words
from biasvar.stats.losses.loss import Loss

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


def _target(given: Any) -> str | list[str] | Kind:
    if isinstance(given, list):
        if len(given) < 2:
            raise SettingError("", "needs a formula for each of at least two classes.")
        return [formula.check_formula(text) for text in given]
    if callable(given):
        given = PythonObject.table(given)
    return (
        one_of(TARGETS)(given)
        if isinstance(given, dict) or given == "linear"
        else formula.check_formula(given)
    )


class SimulatedData(Data):
    noun = "simulated data"
    target: SerializeAsAny[Annotated[str | list[str] | LinearTarget | PythonObject, PlainValidator(_target)]]
    inputs: AnyInputs
    noise: SerializeAsAny[Annotated[Noise | RandomLabel, PlainValidator(one_of(NOISES))]]

    @model_validator(mode="after")
    def _target_suits_noise(self) -> Self:
        if self.noise.kind == "categorical" and not isinstance(self.target, list | PythonObject):
            raise SettingError(
                "target", 'must give a weight for each class, as in ["1", "exp(x)", "exp(-x)"].'
            )
        if self.noise.kind != "categorical" and isinstance(self.target, list):
            raise SettingError(
                "target", 'is a list, which gives the weights of classes. Set data.noise = "categorical".'
            )
        return self

    def truth(self, dimension: int) -> Function:
        assert not isinstance(self.target, list)
        if isinstance(self.target, LinearTarget):
            beta = self.target.beta(dimension)
            return lambda x: x @ beta
        if isinstance(self.target, PythonObject):
            return partial(self.target.call, "data.target")
        return formula.parse(self.target, dimension, "data.target")

    def _labelling(self, dimension: int) -> tuple[Function, simulation.AnyNoise]:
        """The mean of a numeric label, and how labels are drawn."""
        if self.noise.kind == "categorical":
            if isinstance(self.target, PythonObject):
                weights: Function = partial(self.target.call, "data.target", columns=True)
            else:
                assert isinstance(self.target, list)
                weights = class_laws.from_formulas(self.target, dimension)
            return lambda x: np.zeros(x.shape[:-1]), simulation.ClassNoise(class_laws.categorical(weights))
        target = formula.guarded(self.truth(dimension), "data.target")
        if isinstance(self.noise, Noise):
            return target, self.noise.build(dimension)
        if self.noise.kind == "poisson":
            target = class_laws.mean_count(target)
            return target, simulation.CountNoise(target)
        return target, simulation.ClassNoise(class_laws.bernoulli(target))

    @classmethod
    def read_test(cls, test: dict[str, Any], data: dict[str, Any]) -> "SimulatedTest":
        if for_tables := sorted(test.keys() & {"fraction", "folds", "file", "table", "where", "cv"}):
            raise SettingError(for_tables[0], "applies only to data from a file. Use test.size.")
        inputs = {"kind": data["inputs"]} if isinstance(data["inputs"], str) else data["inputs"]
        law = {key: value for key, value in inputs.items() if key != "fixed"}
        law = law | {"kind": "uniform"} if law["kind"] == "grid" else law
        own = test.get("inputs", {})
        if not isinstance(own, dict) or "kind" in own:
            return validate(SimulatedTest, test)
        settings = validate(SimulatedTest, test | {"inputs": law | own})
        settings._changes = own
        return settings

    def describe(
        self, test: "SimulatedTest", table: Table | None, varied: Collection[str]
    ) -> tuple[str, str]:
        target, inputs, noise = (
            in_words(getattr(self, key), varied, f"data.{key}") for key in ("target", "inputs", "noise")
        )
        return f"{target}; inputs {inputs}; noise {noise}", f"{test.size:,} test points"

    def numeric_inputs(self, table: Table | None) -> int:
        return len(self.inputs.build().interval.low)

    def true_curve(self, x: Array) -> Array:
        return self.truth(1)(x)

    def sources(
        self,
        test: "SimulatedTest",
        seed: int,
        loss: Loss,
        table: Table | None,
        weights: str | None = None,
        encode: Callable[[Array], Array] = np.asarray,
    ) -> list[simulation.Simulation]:
        inputs, test_inputs = self.inputs.build(), test.inputs.build()
        dimension, test_dimension = len(inputs.interval.low), len(test_inputs.interval.low)
        if test_dimension != dimension:
            reason = f"has dimension {test_dimension}, but data.inputs has {dimension}"
            raise SettingError("test.inputs", f"{reason}. Make them equal.")
        target, noise = self._labelling(dimension)
        if isinstance(self.target, PythonObject):
            points = test_inputs.law(generator(seed, Stream.TEST_INPUTS), (min(test.size, 32), dimension))
            self.target.require_no_randomness("data.target", points, columns=self.noise.kind == "categorical")
        classes = 0
        if loss.of_classes and isinstance(noise, simulation.ClassNoise):
            classes = noise.probabilities(
                test_inputs.law(generator(seed, Stream.TEST_INPUTS), (1, dimension))
            ).shape[-1]
        if loss.of_classes and classes < 2:
            remedy = 'Set data.noise = "bernoulli" or "categorical", whose target gives two or more classes.'
            raise SettingError("loss", f"scores classes, but these labels are numbers. {remedy}")
        if self.noise.kind == "categorical" and not loss.of_classes:
            remedy = 'Set loss = "brier", "log" or "zero_one".'
            raise SettingError(
                "data.noise", f"categorical gives classes, whose codes have no squared error. {remedy}"
            )
        weigh, gaussian = weight_function(weights, dimension, noise), self._gaussian_design(test)
        return [
            simulation.Simulation(
                seed, loss, target, inputs, noise, test_inputs, test.size, weigh, gaussian, classes
            )
        ]

    def _gaussian_design(self, test: "SimulatedTest") -> GaussianDesign | None:
        if not (isinstance(self.inputs, GaussianInputs) and isinstance(self.target, LinearTarget)):
            return None
        if not isinstance(self.noise, Noise):
            return None
        if isinstance(self.noise.size, str) or test.inputs.model_copy(update={"fixed": False}) != self.inputs:
            return None
        noise = self.noise.standard()[1] * self.noise.size**2
        inputs = self.inputs
        is_correlated = inputs.correlation or inputs.covariance
        if (is_correlated or np.any(inputs.mean)) and inputs.dimension > MOST_CORRELATED:
            return None
        mean, beta = np.broadcast_to(inputs.mean, inputs.dimension), self.target.beta(inputs.dimension)
        return GaussianDesign(
            beta, inputs.scales**2, noise, mean, inputs.covariances if is_correlated else None
        )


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


class SimulatedTest(Section):
    noun = "a simulated test set"
    size: Annotated[Whole, Field(ge=1, le=10**7)] = 10_000
    inputs: AnyInputs
    _changes: dict[str, Any] | None = PrivateAttr(None)

    @property
    def as_written(self) -> dict[str, Any]:
        """Inputs without a kind are changes to those of the data, which they must go on following."""
        return {} if self._changes is None else {"inputs": self._changes}
