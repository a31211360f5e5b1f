"""Simulated data: a known truth, a law of the inputs, and noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy.special import gammaln, ndtri, pdtr, xlogy

from biasvar.arrays import Array, Function, chunks
from biasvar.data.samples import Holdout, Interval, Sample, one_hot, redrawn
from biasvar.data.source import GaussianDesign, Law, Source
from biasvar.data.streams import Stream, block_length, draw, generator
from biasvar.stats.losses.loss import Loss
from biasvar.stats.uncertainty import Sampling

Draw = Callable[[np.random.Generator, tuple[int, ...]], Array]


@dataclass(frozen=True)
class Inputs:
    law: Draw
    interval: Interval
    fixed: bool
    random: bool = True
    """False for a grid."""


@dataclass(frozen=True)
class Noise:
    """Noise of mean zero: a standard law, whose variance is given, times a size that may depend on x."""

    law: Draw
    law_variance: float
    size: Function
    quadrature: Callable[[], tuple[Array, Array]]
    """Values of the standard law with their chances, which stand for it in a mean."""

    def labels(self, x: Array, truth: Array, standard: Array) -> Array:
        return truth + self.size(x) * standard

    def outcomes(self, x: Array, truth: Array) -> tuple[Array, Array]:
        """Labels with their chances, up to a factor. -> (point, outcome)"""
        values, chances = self.quadrature()
        return truth[:, None] + self.size(x)[:, None] * values, chances[None]

    def variance(self, x: Array) -> Array:
        return self.law_variance * self.size(x) ** 2


@dataclass(frozen=True)
class ClassNoise:
    """Labels that are drawn from known class probabilities."""

    probabilities: Function
    """(..., input) -> (..., class)"""

    @staticmethod
    def law(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.random(shape)

    def labels(self, x: Array, truth: Array, standard: Array) -> Array:
        bounds = np.cumsum(self.probabilities(x)[..., :-1], axis=-1)
        return np.asarray((standard[..., None] >= bounds).sum(axis=-1), float)

    def variance(self, x: Array) -> Array:
        """Of a 0/1 label."""
        return np.asarray((1 - (self.probabilities(x) ** 2).sum(axis=-1)) / 2)

    def outcomes(self, x: Array, truth: Array) -> tuple[Array, Array]:
        return np.arange(2.0)[None], self.probabilities(x)


@dataclass(frozen=True)
class CountNoise:
    """Poisson counts."""

    variance: Function
    """It is also their mean."""
    law = staticmethod(ClassNoise.law)

    def labels(self, x: Array, truth: Array, standard: Array) -> Array:
        """By inversion, so that nearly equal means give nearly equal labels from one draw."""
        z = ndtri(np.maximum(standard, 1e-300))
        mean = np.broadcast_to(truth, z.shape)
        counts = np.maximum(np.round(mean + np.sqrt(mean) * z + (z * z - 1) / 6), 0)
        for step in (1, -1):
            open_ = np.ones(z.shape, bool)
            while open_.any():
                below = pdtr(counts[open_] - (step < 0), mean[open_])
                open_[open_] = below < standard[open_] if step > 0 else below >= standard[open_]
                counts += step * open_
        return np.asarray(counts)

    def outcomes(self, x: Array, truth: Array) -> tuple[Array, Array]:
        """A wide law is smooth, so that every so many counts stand for all."""
        mean = truth[:, None]
        step = np.maximum(np.floor(np.sqrt(mean) / 3), 1)
        counts = np.maximum(np.round(mean) - 64 * step, 0) + step * np.arange(129)
        return counts, np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))


AnyNoise = Noise | ClassNoise | CountNoise


@dataclass(frozen=True)
class Simulation(Source):
    seed: int
    loss: Loss
    target: Function
    inputs: Inputs
    noise: AnyNoise
    test_inputs: Inputs
    test_points: int
    weights: Function | None
    gaussian: GaussianDesign | None = None
    class_count: int = 0
    """How many there are, if the labels are scored as classes and not as numbers."""

    @property
    def test_size(self) -> int:
        return self.test_points

    @property
    def interval(self) -> Interval:
        return self.inputs.interval

    @property
    def classes(self) -> tuple[int, ...]:
        return tuple(range(self.class_count))

    @cached_property
    def law(self) -> Law:
        chances = self.noise.probabilities if self.classes and isinstance(self.noise, ClassNoise) else None
        design = self.inputs.fixed, self.inputs.random, self.test_inputs.interval
        return Law(self.target, self.noise.variance, chances, *design, self.gaussian)

    def sampling(self, test_points: int) -> Sampling:
        return Sampling(test_points if self.test_inputs.random else 0)

    @cached_property
    def holdout(self) -> Holdout:
        shape = (self.test_size, len(self.interval.low))
        x = self.test_inputs.law(generator(self.seed, Stream.TEST_INPUTS), shape)
        standard = self.noise.law(generator(self.seed, Stream.TEST_NOISE), shape[:1])
        truth = self.target(x)
        labels = self.noise.labels(x, truth, standard)
        if self.law.probabilities is None:
            return Holdout(x, truth, labels, self._noise_at(x, truth))
        truth, labels = self.law.probabilities(x), one_hot(labels, self.class_count)
        return Holdout(x, truth.ravel(), labels.ravel(), self.loss.least(truth), of_classes=True)

    def _noise_at(self, x: Array, truth: Array) -> Array:
        """The loss of the truth itself, on average over the labels."""
        if self.loss.squared_error:
            return self.noise.variance(x)
        found = np.empty(len(x))
        for some in chunks(len(x), 2**13):
            labels, chances = self.noise.outcomes(x[some], truth[some])
            self.loss.check(labels)
            losses = self.loss.pointwise(truth[some, None, None], labels[..., None])
            found[some] = np.where(chances > 0, losses * chances, 0).sum(axis=1) / chances.sum(axis=1)
        return found

    def sample(self, size: int, replicates: range, *, inputs: int = 0, labels: int = 0) -> Sample:
        shape = (size, len(self.interval.low))
        if self.inputs.fixed:
            x = self.inputs.law(generator(self.seed, Stream.FIXED_INPUTS, size), shape)[None]
        else:
            x = self._draw(Stream.INPUTS, shape, redrawn(replicates, inputs), self.inputs.law)
        standard = self._draw(Stream.NOISE, (size,), redrawn(replicates, labels), self.noise.law)
        y = self.noise.labels(x, self.target(x), standard)
        return Sample(np.array(replicates), x, y, self.weights(x) if self.weights else None)

    def _draw(self, stream: Stream, shape: tuple[int, ...], replicates: range, law: Draw) -> Array:
        """A model that takes a few replicates at a time would draw their whole block for each few."""
        length = block_length(math.prod(shape))
        offset = replicates.start % length
        if len(replicates) >= length or offset + len(replicates) > length:
            return draw(self.seed, stream, shape, replicates, law)
        block = range(replicates.start - offset, replicates.start - offset + length)
        return self._recent_draws(stream, shape, block, law)[offset : offset + len(replicates)].copy()

    @cached_property
    def _recent_draws(self) -> Callable[..., Array]:
        return lru_cache(2)(partial(draw, self.seed))
