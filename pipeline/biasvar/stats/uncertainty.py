"""Standard errors and intervals against the population, and the test for a value that dominates a mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from biasvar.arrays import Array, Index, Mask

# Among K draws of χ² with one degree of freedom, the heaviest risk that fixed inputs and Gaussian noise
# can give, the largest has more than this share of the squared deviations in 1 study of 1,000.
# The share is taken of its own maximum, (K − 1)/K. The last cut holds for all larger K.
_TAIL_COUNTS = (5, 7, 10, 20, 30, 50, 100, 200, 500, 1000)
_TAIL_CUTS = (1.01, 0.999, 0.995, 0.965, 0.925, 0.86, 0.71, 0.545, 0.34, 0.22)

# With folds a row is both tested and trained on. These are its whole effect on the variance of an estimate,
# as multiples of its effect as a test row. Two equal parts give 2 if they are independent and 4 if they move
# together; the coverage benchmark put an error between them. A variance compares two fits, and a row can
# train either, so it has three parts, which are taken to move together.
OF_AN_ERROR = 2.4
OF_A_VARIANCE = 9.0

OF_THE_BOUND = 0.4
"""The share of Hoeffding's bound that a large table is taken to add to the uncertainty of a variance."""

FEWEST_FOLDS = 3
"""For a SEM that comes from the folds, because each has only one pair of fits."""

LARGE_GROUP = 0.1
"""A block is a large group if it holds this share of the test points, and 2.5 times an even share."""
USUAL_LEAN = 0.25
"""An interval's upper half grows by this multiple of the mean's skewness, where labels have light tails."""
MOST_LEAN = 0.65
"""Beyond this, the large errors are in the table already."""
FURTHEST = 20
"""For the same reason, an interval ends at this multiple of its scale."""


def dominates(excess: Array, scatter: Array, count: int) -> Mask:
    """Whether a value so far above the mean of `count` holds more of their scatter than light tails allow."""
    cut = np.interp(np.log(count), np.log(_TAIL_COUNTS), _TAIL_CUTS)
    return np.asarray(~(excess**2 <= cut * scatter * (1 - 1 / count)) | np.isinf(scatter))


@dataclass(frozen=True)
class Sampling:
    """What is random in a study beside its replicates."""

    test_points: int
    """Independent ones, so groups if there are groups. Zero for a grid, which is no sample."""
    pool: int | None = None
    """How many of a table's rows, or groups, training sets are drawn from."""
    folds: int = 1
    resample: str | None = None
    """How training sets are drawn from the pool, or how the runs of given predictions differ."""

    @property
    def runs(self) -> str | None:
        return None if self.pool else self.resample

    @property
    def paired(self) -> bool:
        return self.resample == "disjoint"

    def standard_error(
        self,
        sem: Any,
        blocks: Array,
        sizes: Array,
        *,
        units: Any,
        sample_size: Any,
        effect: float = OF_AN_ERROR,
    ) -> Array:
        """From a mean's SEM over so many independent `units`, and its values on blocks of test points.

        (...), (..., block), (block,) -> (...)
        """
        if not self.test_points:
            return np.asarray(sem)
        test = variance_of_mean(blocks, sizes)
        if self.folds > 1:
            return np.asarray(np.sqrt(sem**2 + effect * test))
        return np.asarray(np.sqrt(sem**2 + test + self._of_pool(sem, test, units, sample_size)))

    def interval(
        self,
        mean: Any,
        sem: Any,
        se: Any,
        blocks: Array,
        sizes: Array,
        *,
        units: Any,
        scale: Any = None,
        level: Any = 0,
        tails: float = 0,
    ) -> tuple[Array, Array]:
        """The ends of a 95% interval. (...), (...), (...), (..., block), (block,) -> (...), (...)

        A table that lacks the rare large errors gives a low mean and a small `se`. So the interval is even
        on the logarithm of `scale`, the positive error that the mean is or is part of, and leans upwards with
        the skewness of the blocks. Such a table shows little of that, but its labels still have long
        `tails`, so those multiply it. Without a scale it is even. `level` is a further standard error.
        """
        weights = sizes / sizes.sum()
        beyond_sem = np.maximum(se**2 - sem**2, 0) + level**2
        if self.test_points and has_large_group(sizes):
            beyond_sem = np.maximum(beyond_sem, _variance_of_like_groups(blocks, weights))
        spread = np.sqrt(sem**2 + beyond_sem)
        # Welch and Satterthwaite's degrees of freedom, from the shares of the two parts.
        of_sem = np.nan_to_num((sem / spread) ** 2, nan=1.0)
        of_blocks = max(1 / (weights @ weights) - 1, 1)
        of_units = np.maximum(np.where(units > 1, units, self.folds) - 1, 1)
        freedom = 1 / (of_sem**2 / of_units + (1 - of_sem) ** 2 / of_blocks)
        half = stdtrit(freedom, 0.975) * spread
        if scale is None:
            return mean - half, mean + half
        lean = np.clip((USUAL_LEAN + tails) * _skewness_of_mean(blocks, weights, spread), 0, MOST_LEAN) * (
            1 - of_sem
        )
        # Errors of rounding alone have no scale.
        scale = np.fmax(scale, spread / 2)
        below, above = (
            np.nan_to_num(
                scale * np.expm1(np.minimum(steps / scale, np.log(FURTHEST))), nan=0.0, posinf=np.inf
            )
            for steps in (-half, half * (1 + lean))
        )
        unbounded = np.isinf(spread)
        return np.where(unbounded, -np.inf, mean + below), np.where(unbounded, np.inf, mean + above)

    def _of_pool(self, sem: Any, test: Array, units: Any, sample_size: Any) -> Any:
        """The variance that comes from having drawn these training rows, and no others, from the world."""
        if self.pool is None:
            return 0
        # A row is taken to matter as much for training as for testing.
        as_if_tested = test * self.test_points / self.pool
        # With a test set apart, the scatter between training sets measures it. By Hoeffding's bound, a mean
        # over all sets of m of N rows keeps at most m/N of the variance of one, and subsamples show at least
        # 1 - m/N of that variance. Near the whole pool they show too little of it to go by.
        share = np.asarray(sample_size / self.pool)
        shown = 1 if self.resample == "bootstrap" else np.maximum(1 - share, 0.5)
        measured = sem**2 * units * (2 if self.paired else 1) * share / shown
        return np.where(share <= 0.5, measured, np.maximum(measured, as_if_tested))


@dataclass(frozen=True)
class ErrorBars:
    """All that the errors of a mean depend on, beside its own values."""

    sampling: Sampling
    weights: Array
    """Of the blocks."""
    units: Any
    """Independent fits, or pairs of fits."""
    sample_size: Any
    tails: float = 0
    large: bool = False
    """Whether the table has so many rows that testing on them adds little."""

    def around(
        self,
        name: str,
        mean: Array,
        sem: Array,
        blocks: Array,
        *,
        scale: Array | None = None,
        level: Array | float = 0,
        even: bool = False,
    ) -> dict[str, Array]:
        """A mean with its standard errors and interval, from its SEM and its values on the blocks.

        A part that may be near zero, or below it, takes the `scale` of its interval from the whole error.
        What is no error at all has an `even` one.
        """
        if np.all(self.units == 1) and self.sampling.folds > 1:
            sem = np.where(np.isnan(sem), sem_between_folds(blocks, self.weights, self.sampling.folds), sem)
        effect = OF_A_VARIANCE if name == "variance" else OF_AN_ERROR
        se = self.sampling.standard_error(
            sem, blocks, self.weights, units=self.units, sample_size=self.sample_size, effect=effect
        )
        if name == "variance":
            se = np.sqrt(se**2 + self._of_training_rows(sem))
        # Fourth powers overflow long before the values do; such an error bar is infinite, not unknown.
        sem, se = (np.where(np.isnan(error), np.inf, error) for error in (sem, se))
        shape: dict[str, Any] = {
            "scale": None if even else mean if scale is None else scale,
            "level": level,
            "tails": self.tails,
        }
        low, high = self.sampling.interval(mean, sem, se, blocks, self.weights, units=self.units, **shape)
        if scale is None and not even:
            low = np.minimum(np.maximum(low, 0), mean)
        return {name: mean, f"{name}_sem": sem, f"{name}_se": se, f"{name}_low": low, f"{name}_high": high}

    def _of_training_rows(self, sem: Array) -> Array | float:
        """A learner that wavers between a few fits, as a shallow tree does, wavers more on some tables.

        The test rows show nothing of that, but the scatter between single pairs bounds it.
        """
        sampling = self.sampling
        if not (self.large and sampling.paired and sampling.pool and sampling.folds > 1):
            return 0.0
        share = min(2 * self.sample_size / sampling.pool, 1)
        return np.asarray(OF_THE_BOUND * share * sem**2 * self.units * sampling.folds)


def sem_between_folds(blocks: Array, sizes: Array, folds: int) -> Array:
    """From the means of the folds, which are runs of blocks. It is generous: their test rows differ too."""
    starts = np.unique(np.round(np.arange(folds) * len(sizes) / folds).astype(int).clip(max=len(sizes) - 1))
    weights = np.add.reduceat(sizes, starts)
    means = np.add.reduceat(blocks * sizes, starts, axis=-1) / np.where(weights > 0, weights, 1)
    return np.sqrt(variance_of_mean(means, weights))


def has_large_group(sizes: Array) -> bool:
    """Blocks of single points, or of even groups, differ in size by at most a factor of two."""
    return bool(sizes.max() >= sizes.sum() * max(LARGE_GROUP, 2.5 / len(sizes)))


def reach_of_inputs(x: Array) -> float:
    """By what factor the upper half of a variance's interval grows, for a table's inputs. (point, input)

    A fit varies most where its leverage is high. Leverages that scatter more than those of Gaussian inputs
    show that the population has rows still further out, which this table may lack.
    """
    x = x[:: -(-len(x) // 5000), :100]
    x = x[:, [np.unique(column[~np.isnan(column)]).size > 2 for column in x.T]]
    if not 0 < 5 * x.shape[1] <= len(x):
        return 1.0
    x = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0))
    directions, lengths, _ = np.linalg.svd(x, full_matrices=False)
    directions = directions[:, lengths > 1e-6 * lengths[0]]
    leverages = np.vecdot(directions, directions)
    over_gaussian = leverages.std() / leverages.mean() / (2 / directions.shape[1]) ** 0.5
    return float(np.clip((over_gaussian / 1.25) ** 3, 1, 8))


def variance_of_mean(blocks: Array, sizes: Array) -> Array:
    """Of the mean over all points, from the means of independent blocks. One block leaves it unbounded."""
    if len(sizes) < 2:
        return np.full(blocks.shape[:-1], np.inf)
    weights = sizes / sizes.sum()
    deviations = (blocks - (blocks @ weights)[..., None]) * weights
    if has_large_group(sizes):
        # It pulls the mean to itself, which hides its deviation. The jackknife sets it against the others.
        shifts = deviations / (1 - weights)
        return np.asarray(shifts.var(axis=-1) * (len(sizes) - 1))
    return np.asarray(np.vecdot(deviations, deviations) * len(sizes) / (len(sizes) - 1))


def _variance_of_like_groups(blocks: Array, weights: Array) -> Array:
    """If a large group may stray as far as the others do. Its own deviation may be small by chance."""
    return np.asarray(blocks.var(axis=-1, ddof=1) * (weights @ weights))


def _skewness_of_mean(blocks: Array, weights: Array, spread: Array) -> Array:
    """Blocks that add next to nothing to the mean's `spread` may differ by rounding alone, and give 0."""
    if weights.max() <= 2 * weights.min():
        weights = np.full(len(weights), 1 / len(weights))  # They differ only as whole rows are dealt out.
    deviations = (blocks - (blocks @ weights)[..., None]) * weights * len(weights)
    size = np.hypot(np.linalg.norm(deviations, axis=-1), 1e-4 * spread * blocks.shape[-1])
    scaled = deviations / size[..., None]
    return np.asarray(np.nan_to_num((scaled * scaled * scaled).sum(axis=-1)))


def mean_and_error(values: Array, groups: Index | None) -> tuple[Array, Array]:
    """Over the last axis, which runs over rows. The rows of a group count as one draw."""
    if groups is None:
        return values.mean(axis=-1), np.sqrt(variance_of_mean(values, np.ones(values.shape[-1])))
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    means = np.add.reduceat(values[..., order], starts, axis=-1) / sizes
    return values.mean(axis=-1), np.sqrt(variance_of_mean(means, sizes.astype(float)))
