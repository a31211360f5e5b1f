"""Training samples and the shared test set, wherever they come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from biasvar.arrays import Array, Index

MOST_BLOCKS = 64

REDRAW = 2**40
"""Adding a multiple of this to a replicate's number addresses further, independent draws for it."""


def one_hot(codes: Array, classes: int) -> Array:
    """(...) -> (..., class)"""
    return np.asarray(codes[..., None] == np.arange(classes), float)


def redrawn(replicates: range, draw: int) -> range:
    return range(replicates.start + draw * REDRAW, replicates.stop + draw * REDRAW)


@dataclass(frozen=True)
class Sample:
    """The training data of some replicates. Inputs that all of them share have a first axis of one."""

    replicates: Index
    """Their numbers, from which a learner takes its own randomness."""
    x: Array  # (replicate | 1, point, input)
    y: Array  # (replicate, point); a class is its number, from 0
    weights: Array | None = None  # (replicate | 1, point)
    perturbed: bool = False
    """Asks the learner to disturb its matrices at the level of rounding, to see how many digits hold."""

    @property
    def size(self) -> int:
        return int(self.y.shape[1])

    @property
    def weights_or_ones(self) -> Array:
        return np.ones((1, self.size)) if self.weights is None else self.weights

    @classmethod
    def joined(cls, parts: Sequence[Sample]) -> Sample:
        """The first part must hold several replicates, to show whether the inputs are shared."""
        numbers, y = (
            np.concatenate([own.replicates for own in parts]),
            np.concatenate([own.y for own in parts]),
        )
        if len(parts[0].x) == 1:
            return replace(parts[0], replicates=numbers, y=y)
        weights = [own.weights for own in parts if own.weights is not None]
        return cls(
            numbers, np.concatenate([own.x for own in parts]), y, np.concatenate(weights) if weights else None
        )

    def take(self, which: slice | Index) -> Sample:
        picked = replace(self, replicates=self.replicates[which], y=self.y[which])
        if len(self.x) == 1:
            return picked
        return replace(picked, x=self.x[which], weights=None if self.weights is None else self.weights[which])


@dataclass(frozen=True)
class Holdout:
    """The test set. For a table the truth is unknown, and the labels stand in for it.

    With classes, `truth` holds each point's class probabilities and `labels` its 0/1 indicators, flat with
    the class changing fastest. Predictions are laid out in the same way.
    """

    x: Array  # (point, input)
    truth: Array
    labels: Array
    noise_at: Array
    """The expected squared distance of each point's label from its truth."""
    groups: Index | None = None
    """Points of one group are neighbours, and are not independent of each other."""

    @property
    def outputs(self) -> int:
        """The number of classes, or 1 for a numeric label."""
        return len(self.truth) // len(self.x)

    @cached_property
    def noise(self) -> float:
        return float(self.noise_at.mean())

    @cached_property
    def label_mean_square(self) -> float:
        return float(np.mean(self.labels**2))

    @cached_property
    def label_variance(self) -> float:
        return float(self.labels.var())

    @cached_property
    def label_kurtosis(self) -> float:
        """Beyond a Gaussian's. Classes have no tails."""
        if self.outputs > 1 or not 0 < self.label_variance < np.inf:
            return 0
        return float(np.mean(((self.labels - self.labels.mean()) / self.label_variance**0.5) ** 4) - 3)

    @cached_property
    def block_starts(self) -> Index:
        """The first point of each of up to 64 blocks of neighbouring points. No group is cut."""
        if self.groups is None:
            starts = np.arange(len(self.x))
        else:
            starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        count = min(MOST_BLOCKS, len(starts))
        return starts[np.arange(count) * len(starts) // count]

    @property
    def output_starts(self) -> Index:
        """The same, among the flat outputs of all points."""
        return self.block_starts * self.outputs

    @cached_property
    def block_sizes(self) -> Index:
        return np.diff(self.block_starts, append=len(self.x))


@dataclass(frozen=True)
class Interval:
    """The usual range of each input."""

    low: Array
    high: Array

    @classmethod
    def around(cls, x: Array) -> Interval:
        """The range of data, widened where an input is constant. (..., input)"""
        rows = x.reshape(int(np.prod(x.shape[:-1])), x.shape[-1])
        low, high = (np.nan_to_num(end.reduce(rows, axis=0)) for end in (np.fmin, np.fmax))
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


class Source(Protocol):
    """Training sets, and the one test set on which their fits are scored."""

    @property
    def interval(self) -> Interval: ...

    @property
    def holdout(self) -> Holdout: ...

    def sample(self, size: int, replicates: range) -> Sample: ...
