"""Inputs with mean 0 and standard deviation 1 over each training set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.data.samples import Interval, Sample
from biasvar.models.fits import Fits, Learner
from biasvar.models.setup import Inputs, Setup


@dataclass(frozen=True)
class Scaling:
    centre: Array  # (replicate, 1, input)
    scale: Array

    @classmethod
    def of(cls, x: Array, inputs: Inputs) -> "Scaling":
        """From training inputs (replicate, point, input). Categories and missing values stay as they are."""
        known = ~np.isnan(x) & np.array([category is None for category in inputs.categories])
        count = np.maximum(known.sum(axis=1, keepdims=True), 1)
        centre = np.where(known, x, 0).sum(axis=1, keepdims=True) / count
        spread = np.sqrt((np.where(known, x - centre, 0) ** 2).sum(axis=1, keepdims=True) / count)
        varies = np.fmin.reduce(x, axis=1, keepdims=True) < np.fmax.reduce(x, axis=1, keepdims=True)
        return cls(centre, np.where(varies & (spread > 0), spread, 1))

    def apply(self, x: Array) -> Array:
        return (x - self.centre) / self.scale

    def take(self, which: Index) -> "Scaling":
        return self if len(self.centre) == 1 else Scaling(self.centre[which], self.scale[which])


@dataclass(frozen=True)
class Standardized:
    """A learner that sees scaled inputs, and the setup's interval in the same units."""

    learner_for: Callable[[Setup], Learner]
    setup: Setup

    def fit(self, sample: Sample) -> Fits:
        scaling, interval = Scaling.of(sample.x, self.setup.inputs), self.setup.interval
        scaled_interval = Interval.around(scaling.apply(np.array([interval.low, interval.high])))
        learner = self.learner_for(replace(self.setup, interval=scaled_interval, prefetched=()))
        return _unscaled(learner.fit(replace(sample, x=scaling.apply(sample.x))), scaling)


def _unscaled(fits: Fits, scaling: Scaling) -> Fits:
    def perturbed(which: Index, columns: int) -> Fits:
        assert fits.perturbed is not None
        return _unscaled(fits.perturbed(which, columns), scaling.take(which))

    return replace(
        fits,
        predict=lambda x: fits.predict(scaling.apply(x)),
        perturbed=perturbed if fits.perturbed else None,
    )
