"""Standard errors against the population, and the test for a single value that dominates a mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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

    @property
    def paired(self) -> bool:
        return self.resample == "disjoint"

    def standard_error(
        self,
        sem: Any,
        blocks: Array,
        sizes: Index,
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


def variance_of_mean(blocks: Array, sizes: Index) -> Array:
    """Of the mean over all points, from the means of independent blocks. One block leaves it unbounded."""
    if len(sizes) < 2:
        return np.full(blocks.shape[:-1], np.inf)
    weights = sizes / sizes.sum()
    deviations = (blocks - (blocks @ weights)[..., None]) * weights
    return np.asarray(np.vecdot(deviations, deviations) * len(sizes) / (len(sizes) - 1))


def mean_and_error(values: Array, groups: Index | None) -> tuple[Array, Array]:
    """Over the last axis, which runs over rows. The rows of a group count as one draw."""
    if groups is None:
        return values.mean(axis=-1), np.sqrt(variance_of_mean(values, np.ones(values.shape[-1], int)))
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    means = np.add.reduceat(values[..., order], starts, axis=-1) / sizes
    return values.mean(axis=-1), np.sqrt(variance_of_mean(means, sizes))
