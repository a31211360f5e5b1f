"""Means over the test points, and over blocks of them, whose scatter gives the standard errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.arrays import Array, Index

MOST_BLOCKS = 64


@dataclass(frozen=True)
class Blocks:
    """Up to 64 runs of neighbouring points. No group is cut."""

    points: int
    groups: Index | None = None
    point_weights: Array | None = None

    @cached_property
    def starts(self) -> Index:
        if self.groups is None:
            starts = np.arange(self.points)
        else:
            starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        count = min(MOST_BLOCKS, len(starts))
        return starts[np.arange(count) * len(starts) // count]

    @cached_property
    def sizes(self) -> Index:
        return np.diff(self.starts, append=self.points)

    @cached_property
    def weights(self) -> Array:
        """Of each block. Without weights on the points, that is its size."""
        given = self.point_weights
        return self.sizes.astype(float) if given is None else np.add.reduceat(given, self.starts)

    @property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.weights.sum())

    def mean(self, values: Array, axis: int = -1) -> Array:
        """Over all points."""
        return np.asarray(np.average(values, axis, self.point_weights))

    def means(self, values: Array, axis: int = -1) -> Array:
        """Over the points of each block. One without weight gets 0."""
        values = np.moveaxis(values, axis, -1)
        weighted = values if self.point_weights is None else values * self.point_weights
        means = np.add.reduceat(weighted, self.starts, axis=-1) / np.where(self.weights, self.weights, 1)
        return np.moveaxis(means, -1, axis)

    def with_whole(self, values: Array, axis: int) -> Array:
        """The mean over all points, and then that over each block."""
        return np.concatenate([np.expand_dims(self.mean(values, axis), axis), self.means(values, axis)], axis)

    def from_sums(self, sums: Array) -> Array:
        """From each block's part of a mean over all points, to its own mean. (..., block)"""
        return sums / np.where(self.weights, self.shares, 1)
