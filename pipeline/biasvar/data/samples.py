"""Where training samples and the shared test set come from: a simulation or a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from biasvar.arrays import Array, Function, Index
from biasvar.data.streams import Stream, draw, generator

Law = Callable[[np.random.Generator, tuple[int, ...]], Array]


@dataclass(frozen=True)
class Sample:
    """The training data of some replicates. Inputs that all of them share have a first axis of one."""

    replicates: Index
    x: Array  # (replicate | 1, point, input)
    y: Array  # (replicate, point)
    weights: Array | None = None  # (replicate | 1, point)
    shaken: bool = False
    """Asks the learner to disturb its matrices at the level of rounding, to see how many digits hold."""

    @property
    def size(self) -> int:
        return int(self.y.shape[1])

    @property
    def weights_or_ones(self) -> Array:
        return np.ones((1, self.size)) if self.weights is None else self.weights

    def take(self, which: slice | Index) -> Sample:
        picked = replace(self, replicates=self.replicates[which], y=self.y[which])
        if len(self.x) == 1:
            return picked
        return replace(picked, x=self.x[which], weights=None if self.weights is None else self.weights[which])


@dataclass(frozen=True)
class Holdout:
    """The test set. For a table the truth is unknown, and the labels stand in for it."""

    x: Array  # (point, input)
    truth: Array
    labels: Array
    noise: float


@dataclass(frozen=True)
class Interval:
    """The usual range of each input."""

    low: Array
    high: Array

    @classmethod
    def around(cls, x: Array) -> Interval:
        """The range of data, widened where an input is constant. (..., input)"""
        rows = x.reshape(int(np.prod(x.shape[:-1])), x.shape[-1])
        low, high = rows.min(axis=0), rows.max(axis=0)
        margin = np.where(low == high, np.maximum(1, np.abs(low)), 0)
        return cls(low - margin, high + margin)

    @property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def reach(self) -> Array:
        return np.maximum(np.abs(self.low), np.abs(self.high))

    @property
    def radius(self) -> Array:
        return (self.high - self.low) / 2


@dataclass(frozen=True)
class Inputs:
    law: Law
    interval: Interval
    fixed: bool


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


class Source(Protocol):
    @property
    def interval(self) -> Interval: ...

    @property
    def holdout(self) -> Holdout: ...

    def sample(self, size: int, replicates: range) -> Sample: ...


@dataclass(frozen=True)
class Simulation:
    seed: int
    target: Function
    inputs: Inputs
    noise: Noise
    test_inputs: Inputs
    test_size: int
    weights: Function | None

    @property
    def interval(self) -> Interval:
        return self.inputs.interval

    @cached_property
    def holdout(self) -> Holdout:
        shape = (self.test_size, len(self.interval.low))
        x = self.test_inputs.law(generator(self.seed, Stream.TEST_INPUTS), shape)
        standard = self.noise.law(generator(self.seed, Stream.TEST_NOISE), shape[:1])
        truth = self.target(x)
        return Holdout(x, truth, truth + self.noise.at(x, standard), float(self.noise.variance(x).mean()))

    def sample(self, size: int, replicates: range) -> Sample:
        shape = (size, len(self.interval.low))
        if self.inputs.fixed:
            x = self.inputs.law(generator(self.seed, Stream.FIXED_INPUTS, size), shape)[None]
        else:
            x = draw(self.seed, Stream.INPUTS, shape, replicates, self.inputs.law)
        standard = draw(self.seed, Stream.NOISE, (size,), replicates, self.noise.law)
        y = self.target(x) + self.noise.at(x, standard)
        return Sample(np.array(replicates), x, y, self.weights(x) if self.weights else None)


@dataclass(frozen=True)
class Resampling:
    """A table whose rows are split once into a test set and a pool that replicates draw from."""

    seed: int
    x: Array  # (row, input)
    y: Array
    test_size: int
    bootstrap: bool
    weights: Function | None

    @cached_property
    def _order(self) -> Index:
        return generator(self.seed, Stream.HOLDOUT).permutation(len(self.y))

    @property
    def pool(self) -> Index:
        return self._order[self.test_size :]

    @cached_property
    def interval(self) -> Interval:
        return Interval.around(self.x[self.pool])

    @cached_property
    def holdout(self) -> Holdout:
        rows = self._order[: self.test_size]
        return Holdout(self.x[rows], self.y[rows], self.y[rows], 0.0)

    def sample(self, size: int, replicates: range) -> Sample:
        rows = self.pool[draw(self.seed, Stream.ROWS, (size,), replicates, self._positions)]
        x = self.x[rows]
        return Sample(np.array(replicates), x, self.y[rows], self.weights(x) if self.weights else None)

    def _positions(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Index:
        if self.bootstrap:
            return rng.integers(len(self.pool), size=shape)
        return np.stack([rng.choice(len(self.pool), shape[1], replace=False) for _ in range(shape[0])])
