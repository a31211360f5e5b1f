"""Training sets drawn from a pool of a table's rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Holdout, Interval, Sample, one_hot, redrawn
from biasvar.data.source import Source
from biasvar.data.splits import Split
from biasvar.data.streams import Stream, draw, generator
from biasvar.data.table import Table
from biasvar.settings.section import SettingError
from biasvar.stats.uncertainty import Sampling

_DRAWS_PER_FOLD = 16
"""Each fold has room for this many further draws of a replicate's rows."""


@dataclass(frozen=True)
class Resampling(Source):
    """One split of a table. Where there are groups, a sample size counts them and whole ones are drawn."""

    seed: int
    table: Table
    x: Array
    """The table's inputs, as the model takes them. (row, input)"""
    y: Array
    labels: tuple[Any, ...]
    """The classes, if y holds their numbers."""
    weights: Array | None
    """For the fit."""
    split: Split
    method: str
    fold: int
    folds: int
    smallest_pool: int
    """Of all the folds. It decides whether pairs can be disjoint."""
    arrange: Callable[[Index], Index] = np.asarray
    """Puts the drawn rows into the order in which a model gets them. (replicate, point)"""

    @property
    def groups(self) -> Index | None:
        return self.table.groups

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.labels

    @property
    def targets(self) -> tuple[str, ...]:
        return self.table.outputs

    @property
    def test_size(self) -> int:
        return len(self.split.test)

    @cached_property
    def interval(self) -> Interval:
        return Interval.around(self.x[self.split.train])

    def _outputs(self, rows: Index) -> Array:
        """(row, output)"""
        y = self.y[rows]
        return one_hot(y, len(self.classes)) if self.classes else y.reshape(len(rows), -1)

    @cached_property
    def holdout(self) -> Holdout:
        rows = self.split.test
        groups, labels = None if self.groups is None else self.groups[rows], self._outputs(rows).ravel()
        return Holdout(self.x[rows], labels, labels, np.zeros(len(rows)), bool(self.classes), groups, rows)

    @cached_property
    def constant(self) -> Array:
        y = self.y[self.split.train]
        if self.classes:
            return np.asarray(np.bincount(y.astype(int), minlength=len(self.classes)) / len(y))
        return np.atleast_1d(y.mean(axis=0))

    @property
    def pool(self) -> int:
        """How many rows, or groups, there are to draw from."""
        return len(self.split.train if self.groups is None else self._members)

    def sampling(self, test_points: int) -> Sampling:
        return Sampling(test_points, self.smallest_pool, self.folds, self.method)

    @property
    def paired(self) -> bool:
        return self.method == "disjoint"

    def overlaps(self, size: int) -> bool:
        return 2 * size > self.smallest_pool

    @property
    def ragged(self) -> bool:
        return self.groups is not None

    def points_in(self, size: int) -> int:
        return round(size * len(self.split.train) / self.pool)

    @property
    def known_inputs(self) -> Array:
        return self.x

    @property
    def known_outputs(self) -> Array:
        return self._outputs(np.arange(1 if self.classes else len(self.y)))

    def known_labels(self, sample: Sample) -> Array:
        return self.table.y

    def examples(self, sizes: Sequence[int]) -> list[Sample]:
        weights = None if self.weights is None else self.weights[None]
        return [Sample(np.zeros(1, int), self.x[None], self.y[None], weights)]

    def check(self, largest: int, *, takes_missing: bool) -> None:
        if largest > self.smallest_pool and self.method != "bootstrap":
            whole = f"{len(self.y)} rows" if self.groups is None else f"{self.groups.max() + 1} groups"
            left = f"only {self.smallest_pool} of the {whole} are left beside the test set"
            remedy = 'Lower it, or set resample = "bootstrap".'
            raise SettingError("grid.sample_size", f"reaches {largest}, but {left}. {remedy}")
        if not takes_missing and np.isnan(self.x).any():
            other = "use an estimator that does, such as HistGradientBoostingRegressor"
            remedy = f'Set data.missing = "drop", or {other}.'
            raise SettingError("model", f"cannot take the table's missing values. {remedy}")
        if not self.x.shape[1]:
            raise SettingError(
                "data.x", "holds only categories with a single value. Add an input that varies."
            )

    def sample(self, size: int, replicates: range, *, inputs: int = 0, labels: int = 0) -> Sample:
        rows = self.rows(size, redrawn(replicates, inputs))
        weights = None if self.weights is None else self.weights[rows]
        return Sample(np.array(replicates), self.x[rows], self.y[rows], weights, rows=rows)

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
