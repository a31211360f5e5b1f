"""Training sets drawn from a pool of a table's rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Holdout, Interval, Sample, one_hot, redrawn
from biasvar.data.source import Source
from biasvar.data.splits import Split, count_of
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
    shares: Mapping[int, float] = field(default_factory=dict)
    label_noise: float = 0.0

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
    def table_rows(self) -> int:
        return len(self.y)

    @property
    def test_size(self) -> int:
        return len(self.split.test)

    @cached_property
    def interval(self) -> Interval:
        def of_pool() -> Interval:
            # In the table's order, since memory is slow to jump about in.
            in_pool = np.zeros(len(self.x), bool)
            in_pool[self.split.train] = True
            return Interval.around(self.x.compress(in_pool, axis=0))

        # The table remembers its splits too, so their `id` stays theirs.
        return self.table.remembered(id(self.split), of_pool) if self.x is self.table.x else of_pool()

    def _inputs(self, rows: Index) -> Array:
        """`take` is the faster way, but would first copy a table that lies column by column."""
        return self.x.take(rows, axis=0) if self.x.flags.c_contiguous else self.x[rows]

    def _outputs(self, rows: Index) -> Array:
        """(row, output)"""
        y = self.y[rows]
        return one_hot(y, len(self.classes)) if self.classes else y.reshape(len(rows), -1)

    @cached_property
    def holdout(self) -> Holdout:
        rows = self.split.test
        groups, labels = None if self.groups is None else self.groups[rows], self._outputs(rows).ravel()
        noise_at, weights = np.zeros(len(rows)), self._counts(rows)
        return Holdout(
            self._inputs(rows), labels, labels, noise_at, bool(self.classes), groups, rows, weights
        )

    def _counts(self, rows: Index) -> Array | None:
        return None if self.table.weights is None else self.table.weights[rows]

    def loss_weights(self, sample: Sample) -> Array | None:
        return None if sample.rows is None else self._counts(sample.rows)

    @cached_property
    def constant(self) -> Array:
        y, weights = self.y[self.split.train], self._counts(self.split.train)
        if self.classes:
            counts = np.bincount(y.astype(int), weights, len(self.classes))
            return np.asarray(counts / counts.sum())
        return np.atleast_1d(np.average(y, 0, weights))

    def with_shares(self, shares: Mapping[int, float], *, rounds_up: bool = False) -> "Resampling":
        if rounds_up and self.method != "bootstrap" and self.pool == self.smallest_pool + 1:
            shares = {self.smallest_pool: 1.0, **shares}
        return replace(self, shares=shares)

    def is_whole(self, size: int) -> bool:
        return self.count(size) == self.pool and self.method != "bootstrap" and not self.label_noise

    def count(self, size: int) -> int:
        """How many rows, or groups, a sample size stands for in this fold."""
        return count_of(self.shares[size], self.pool) if size in self.shares else size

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
        if size in self.shares:
            return self.shares[size] > 0.5 or self.smallest_pool < 2
        return 2 * size > self.smallest_pool

    @property
    def ragged(self) -> bool:
        return self.groups is not None

    def points_in(self, size: int) -> int:
        return round(self.count(size) * len(self.split.train) / self.pool)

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
        for side, rows in zip(("training", "test"), self.split, strict=True):
            if (weights := self._counts(rows)) is not None and not weights.any():
                reason = f"is zero in all {side} rows of fold {self.fold}"
                raise SettingError(
                    "data.sample_weight", f"{reason}. Leave such rows out, or use other folds."
                )
        if not (takes_missing or self.fold) and np.isnan(self.x).any():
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
        y = self.y[rows]
        if self.label_noise:
            numbers = redrawn(replicates, inputs + _DRAWS_PER_FOLD * self.fold)
            y = np.array([self._noisy(own, size, number) for own, number in zip(y, numbers, strict=True)])
        return Sample(np.array(replicates), self._inputs(rows), y, weights, rows=rows)

    def _noisy(self, y: Array, size: int, replicate: int) -> Array:
        """Every level of noise makes the same draws, so a higher one changes all that a lower one does."""
        rng = generator(self.seed, Stream.LABEL_NOISE, size, replicate)
        if not self.classes:
            return y + self.label_noise * rng.standard_normal(y.shape)
        changed, shifts = rng.random(y.shape) < self.label_noise, rng.integers(1, len(self.classes), y.shape)
        return np.asarray((y + changed * shifts) % len(self.classes))

    def rows(self, size: int, replicates: range) -> Index:
        """(replicate, point)"""
        positions = self._positions(size, redrawn(replicates, _DRAWS_PER_FOLD * self.fold))
        if self.groups is None:
            return self._arranged(self.split.train[positions])
        members = [np.concatenate([self._members[group] for group in groups]) for groups in positions]
        return self._arranged(np.array(members))

    def _arranged(self, rows: Index) -> Index:
        if self.table.splits is None:
            return self.arrange(rows)
        return np.take_along_axis(rows, self.table.splits[rows, self.fold].argsort(axis=-1), axis=-1)

    @cached_property
    def _members(self) -> list[Index]:
        assert self.groups is not None
        rows = self.split.train[np.argsort(self.groups[self.split.train], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.groups[rows])) + 1)

    def _positions(self, size: int, replicates: range) -> Index:
        """In the pool. How they are drawn belongs to the store format."""
        overlaps, size = self.overlaps(size), self.count(size)
        if self.method == "disjoint" and not overlaps:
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
