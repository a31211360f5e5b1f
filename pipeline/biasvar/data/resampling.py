"""Training sets drawn from a pool of a table's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Holdout, Interval, Sample, one_hot, redrawn
from biasvar.data.splits import Split
from biasvar.data.streams import Stream, draw, generator

_DRAWS_PER_FOLD = 16
"""Each fold has room for this many further draws of a replicate's rows."""


@dataclass(frozen=True)
class Resampling:
    """One split of a table. Where there are groups, a sample size counts them and whole ones are drawn."""

    seed: int
    x: Array  # (row, input)
    y: Array
    weights: Array | None
    groups: Index | None
    split: Split
    method: str
    fold: int
    folds: int
    smallest_pool: int
    """Of all the folds. It decides whether pairs can be disjoint."""
    classes: int = 0
    """How many there are, if y holds their numbers."""
    arrange: Callable[[Index], Index] = np.asarray
    """Puts the drawn rows into the order in which a model gets them. (replicate, point)"""

    @cached_property
    def interval(self) -> Interval:
        return Interval.around(self.x[self.split.train])

    @cached_property
    def holdout(self) -> Holdout:
        rows = self.split.test
        groups = None if self.groups is None else self.groups[rows]
        labels = one_hot(self.y[rows], self.classes).ravel() if self.classes else self.y[rows]
        return Holdout(self.x[rows], labels, labels, np.zeros(len(rows)), groups)

    @property
    def pool(self) -> int:
        """How many rows, or groups, there are to draw from."""
        return len(self.split.train if self.groups is None else self._members)

    def overlaps(self, size: int) -> bool:
        return 2 * size > self.smallest_pool

    def sample(self, size: int, replicates: range, *, inputs: int = 0) -> Sample:
        """`inputs` numbers further draws of the rows.

        Samples of groups differ in size, so they come singly.
        """
        rows = self.rows(size, redrawn(replicates, inputs))
        weights = None if self.weights is None else self.weights[rows]
        return Sample(np.array(replicates), self.x[rows], self.y[rows], weights)

    def rows(self, size: int, replicates: range) -> Index:
        """(replicate, point)"""
        positions = self._positions(size, redrawn(replicates, _DRAWS_PER_FOLD * self.fold))
        if self.groups is None:
            return self.arrange(self.split.train[positions])
        members = [np.concatenate([self._members[group] for group in groups]) for groups in positions]
        return self.arrange(np.array(members))

    @cached_property
    def _members(self) -> list[Index]:
        assert self.groups is not None
        rows = self.split.train[np.argsort(self.groups[self.split.train], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.groups[rows])) + 1)

    def _positions(self, size: int, replicates: range) -> Index:
        """In the pool. How they are drawn belongs to the store format."""
        if self.method == "disjoint" and not self.overlaps(size):
            pairs = range(replicates.start // 2, (replicates.stop + 1) // 2)
            halves = self._singly(2 * size, pairs, Stream.PAIRS).reshape(-1, size)
            return halves[replicates.start % 2 :][: len(replicates)]
        if self.method == "disjoint" or self.groups is not None or self.folds > 1:
            # These are fitted a few at a time, and a block of replicates would be drawn anew for each few.
            return self._singly(size, replicates, Stream.SINGLE_ROWS)
        return draw(self.seed, Stream.ROWS, (size,), replicates, self._law)

    def _singly(self, size: int, numbers: range, stream: Stream) -> Index:
        return np.concatenate([self._law(generator(self.seed, stream, size, k), (1, size)) for k in numbers])

    def _law(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Index:
        if self.method == "bootstrap":
            return rng.integers(self.pool, size=shape)
        return np.stack([rng.choice(self.pool, shape[1], replace=False) for _ in range(shape[0])])
