"""The user's own statistics of a fit, and a built-in model's fit in the shape that those expect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from biasvar.arrays import Array
from biasvar.data.samples import Sample
from biasvar.data.streams import Stream, generator
from biasvar.models.estimators.maker import GLOBAL_GENERATORS
from biasvar.models.fits import Fits, Learner
from biasvar.models.setup import Setup
from biasvar.settings.section import SettingError


def of_fit(setup: Setup, fitted: Any, inputs: Callable[[], Any], sample: Sample) -> list[float]:
    """For a sample of one replicate. Each function gets data of its own, and may change them."""
    values, y = [], sample.y[0]
    labels = np.array(setup.classes)[y.astype(int)] if setup.classes else y
    seed = generator(setup.seed, Stream.STATISTICS, sample.size, int(sample.replicates[0])).integers(2**31)
    for name, held in setup.statistics.items():
        key = f"keep.statistics.{name}"
        function = held.get(key)
        try:
            with GLOBAL_GENERATORS.seeded(int(seed)):
                value = function(fitted, inputs(), labels.copy())
            values.append(float(value.item() if hasattr(value, "item") else value))
        except MemoryError:
            raise
        except Exception as error:
            form = "It is called as f(fitted_estimator, x, y), and returns one number."
            raise SettingError(key, f"failed with {type(error).__name__}: {error}. {form}") from error
    return values


@dataclass(frozen=True)
class BuiltInFit:
    """As in scikit-learn, several outputs are the first axis of the coefficients."""

    coef_: Array
    intercept_: Any
    predict: Callable[[Any], Array]


@dataclass(frozen=True)
class WithStatistics:
    learner: Learner
    setup: Setup
    constant: bool

    def fit(self, sample: Sample) -> Fits:
        fits = self.learner.fit(sample)
        return replace(fits, statistics=partial(self._statistics, sample, fits))

    def _statistics(self, sample: Sample, fits: Fits) -> Array:
        shape = fits.train_error.shape
        values = np.full((*shape[:2], len(self.setup.statistics), shape[2]), np.nan)
        for row, column, k in np.argwhere(~np.broadcast_to(fits.failed, shape)):
            own, coef = sample.take(slice(k, k + 1)), (fits.output_coef or fits.coef)[row][column, :, k]
            predict = partial(self._predict, fits, row, column, k)
            fitted = BuiltInFit(
                coef[int(self.constant) :].T.copy(), coef[0] if self.constant else 0.0, predict
            )
            values[row, column, :, k] = of_fit(self.setup, fitted, own.x[0].copy, own)
        return values

    def _predict(self, fits: Fits, row: int, column: int, replicate: int, x: Any) -> Array:
        points, setup = np.asarray(x, float).reshape(1, -1, self.setup.dimension), self.setup
        values = fits.predict(points)[row][column, :, replicate].reshape(-1, setup.outputs)
        if setup.classes:
            return np.asarray(np.array(setup.classes)[values.argmax(axis=1)])
        return values if setup.targets else values[:, 0]
