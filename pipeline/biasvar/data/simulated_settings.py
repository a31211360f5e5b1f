"""The [data] and [test] tables of a simulation."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainValidator, PrivateAttr, SerializeAsAny, model_validator

from biasvar.arrays import Array, Function
from biasvar.data import class_laws, simulation
from biasvar.data.laws import (
    MOST_CORRELATED,
    NOISES,
    TARGETS,
    AnyInputs,
    GaussianInputs,
    LinearTarget,
    Noise,
    RandomLabel,
    weight_function,
)
from biasvar.data.source import Data, GaussianDesign
from biasvar.data.streams import Stream, generator
from biasvar.data.table import Table
from biasvar.settings import formula
from biasvar.settings.objects import PythonObject
from biasvar.settings.section import (
    Kind,
    Section,
    SettingError,
    Whole,
    one_of,
    validate,
)
from biasvar.settings.wording import in_words
from biasvar.stats.losses.loss import Loss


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


class SimulatedTest(Section):
    noun = "a simulated test set"
    size: Annotated[Whole, Field(ge=1, le=10**7)] = 10_000
    inputs: AnyInputs
    _changes: dict[str, Any] | None = PrivateAttr(None)

    @property
    def as_written(self) -> dict[str, Any]:
        """Inputs without a kind are changes to those of the data, which they must go on following."""
        return {} if self._changes is None else {"inputs": self._changes}
