"""Training samples and the shared test set, wherever they come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from biasvar.arrays import Array, Index
from biasvar.stats.blocks import Blocks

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
    y: Array  # (replicate, point), and then the output if there are several; a class is its number, from 0
    weights: Array | None = None  # (replicate | 1, point)
    perturbed: bool = False
    """Asks the learner to disturb its matrices at the level of rounding, to see how many digits hold."""
    rows: Index | None = None
    """The points' positions in the user's data, if they come from there. (replicate, point)"""
    truth: Array | None = None
    """The noiseless labels, where a generator gives them. Shaped like y."""
    raw: NDArray[np.object_] | None = None
    """For each replicate, a generator's inputs that are no table. x then counts on from the test set's."""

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

    def thinned(self, most: int) -> Sample:
        """With every so many points, if it has more."""
        if self.size <= most:
            return self
        some = np.arange(most) * self.size // most
        each = {name: getattr(self, name) for name in ("x", "y", "weights", "rows", "truth")}
        return replace(self, **{name: values[:, some] for name, values in each.items() if values is not None})

    def take(self, which: slice | Index) -> Sample:
        each = {name: getattr(self, name) for name in ("replicates", "y", "rows", "truth", "raw")}
        picked = replace(self, **{name: values[which] for name, values in each.items() if values is not None})
        if len(self.x) == 1:
            return picked
        return replace(picked, x=self.x[which], weights=None if self.weights is None else self.weights[which])


@dataclass(frozen=True)
class Holdout:
    """The test set. For a table the truth is unknown, and the labels stand in for it.

    `truth` and `labels` are flat, with the output changing fastest, and so are predictions. With classes they
    hold each point's class probabilities and its 0/1 indicators.
    """

    x: Array  # (point, input)
    truth: Array
    labels: Array
    noise_at: Array
    """The least expected loss that any prediction could have, at each point."""
    of_classes: bool = False
    groups: Index | None = None
    """Points of one group are neighbours, and are not independent of each other."""
    rows: Index | None = None
    """The points' positions in the user's data, if they come from there."""
    weights: Array | None = None
    """What each point counts for in a mean."""

    @classmethod
    def joined(cls, parts: Sequence[Holdout]) -> Holdout:
        first = parts[0]
        names = [field.name for field in fields(cls) if isinstance(getattr(first, field.name), np.ndarray)]
        arrays: dict[str, Any] = {name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
        return replace(first, **arrays)

    @property
    def outputs(self) -> int:
        """The number of classes, or of numbers to predict."""
        return len(self.truth) // len(self.x)

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(len(self.x), self.groups, self.weights)

    @cached_property
    def scale(self) -> Array:
        """Times this, a vector of errors has their mean square as its squared length. (point × output | 1,)

        That is a mean over several numbers, but a sum over classes.
        """
        outputs = 1 if self.of_classes else self.outputs
        if self.weights is None:
            return np.array([(len(self.x) * outputs) ** -0.5])
        return np.repeat(np.sqrt(self.weights / (self.weights.sum() * outputs)), self.outputs)

    @cached_property
    def noise(self) -> float:
        return float(self.blocks.mean(self.noise_at))

    @cached_property
    def label_mean_square(self) -> float:
        return float(np.mean(self.labels**2))

    @cached_property
    def label_variance(self) -> float:
        return float(self.labels.var())

    @cached_property
    def label_kurtosis(self) -> float:
        """Beyond a Gaussian's. Classes have no tails."""
        if self.of_classes or not 0 < self.label_variance < np.inf:
            return 0
        deviations = self.labels.reshape(-1, self.outputs)
        deviations = deviations - deviations.mean(axis=0)
        squares = deviations**2 / (np.mean(deviations**2) or 1)
        return float(np.mean(squares**2) - 3)


@dataclass(frozen=True)
class Interval:
    """The usual range of each input."""

    low: Array
    high: Array

    @classmethod
    def around(cls, x: Array) -> Interval:
        """The range of data, widened where an input is constant. (..., input)"""
        rows = x.reshape(int(np.prod(x.shape[:-1])), x.shape[-1])
        if len(rows) > 2**14 and rows.shape[1]:
            # NumPy is slow along many short rows, so 256 of them are first laid side by side.
            side_by_side = rows[len(rows) % 256 :].reshape(-1, 256, rows.shape[1])
            rows = np.vstack([rows[:256], np.fmin.reduce(side_by_side), np.fmax.reduce(side_by_side)])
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
