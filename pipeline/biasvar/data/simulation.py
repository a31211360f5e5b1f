"""Simulated data: a known truth, a law of the inputs, and noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.arrays import Array, Function
from biasvar.data.samples import Holdout, Interval, Sample, redrawn
from biasvar.data.streams import Stream, draw, generator

Law = Callable[[np.random.Generator, tuple[int, ...]], Array]


@dataclass(frozen=True)
class Inputs:
    law: Law
    interval: Interval
    fixed: bool
    random: bool = True
    """False for a grid."""


@dataclass(frozen=True)
class Noise:
    """Noise of mean zero: a standard law, whose variance is given, times a size that may depend on x."""

    law: Law
    law_variance: float
    size: Function

    def at(self, x: Array, standard: Array) -> Array:
        return self.size(x) * standard

    def variance(self, x: Array) -> Array:
        return self.law_variance * self.size(x) ** 2


@dataclass(frozen=True)
class GaussianDesign:
    """A linear truth, constant noise, and one law of independent Gaussian inputs for training and testing."""

    beta: Array
    variances: Array
    noise: float


@dataclass(frozen=True)
class Simulation:
    seed: int
    target: Function
    inputs: Inputs
    noise: Noise
    test_inputs: Inputs
    test_size: int
    weights: Function | None
    gaussian: GaussianDesign | None = None

    @property
    def interval(self) -> Interval:
        return self.inputs.interval

    @cached_property
    def holdout(self) -> Holdout:
        shape = (self.test_size, len(self.interval.low))
        x = self.test_inputs.law(generator(self.seed, Stream.TEST_INPUTS), shape)
        standard = self.noise.law(generator(self.seed, Stream.TEST_NOISE), shape[:1])
        truth = self.target(x)
        return Holdout(x, truth, truth + self.noise.at(x, standard), self.noise.variance(x))

    def sample(self, size: int, replicates: range, *, inputs: int = 0, labels: int = 0) -> Sample:
        """`inputs` and `labels` number further draws of the inputs and of the noise, for the same
        replicates."""
        shape = (size, len(self.interval.low))
        if self.inputs.fixed:
            x = self.inputs.law(generator(self.seed, Stream.FIXED_INPUTS, size), shape)[None]
        else:
            x = draw(self.seed, Stream.INPUTS, shape, redrawn(replicates, inputs), self.inputs.law)
        standard = draw(self.seed, Stream.NOISE, (size,), redrawn(replicates, labels), self.noise.law)
        y = self.target(x) + self.noise.at(x, standard)
        return Sample(np.array(replicates), x, y, self.weights(x) if self.weights else None)
