"""A fit that is linear in the labels, as a matrix: standard errors, degrees of freedom and leverages.

Only the part of the labels within the span of the features can matter. So the fits to an orthonormal
basis of that span say everything, however many rows there are.
"""

from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Array, chunks
from biasvar.data.samples import Sample
from biasvar.models.fits import Fits
from biasvar.models.linear_fits import LinearLearner


@dataclass(frozen=True)
class Smoother:
    sample: Sample
    span: Array  # (point, direction): orthonormal, for the weighted design
    triangle: Array  # that design in these directions
    fits: Fits  # one replicate per direction

    @classmethod
    def of(cls, learner: LinearLearner, sample: Sample) -> "Smoother":
        """For a sample of one replicate."""
        root, (span, triangle) = root_weights(sample), weighted_span(learner, sample)
        # A model without any column still needs one replicate to have been fitted.
        labels = span.T / np.where(root > 0, root, 1) if span.size else np.zeros((1, sample.size))
        unit = replace(sample, replicates=np.zeros(len(labels), int), y=labels)
        return cls(sample, span, triangle, learner.fit(unit))

    def leverages(self) -> Array:
        """The diagonal of the hat matrix. (degree, lam, point)"""
        root, cells = root_weights(self.sample), self.fits.train_error.shape[:2]
        leverages = np.zeros((*cells, self.sample.size))
        for rows in chunks(self.sample.size if self.span.size else 0, 2**22 // self.fits.train_error.size):
            for i, fitted in enumerate(self.fits.predict(self.sample.x[:, rows])):
                leverages[i, :, rows] = np.vecdot(fitted, self.span[rows]) * root[rows]
        return leverages

    def spent_freedom(self) -> float:
        """tr(2H − H²) in the first cell: the number of parameters, for least squares of full rank."""
        hat = self.triangle @ self.fits.working[0][0]
        return float(2 * np.trace(hat) - (hat * hat).sum())

    def coef_spread(self) -> Array:
        """The standard deviation of each coefficient in the first cell, for noise of variance 1/θ."""
        return np.asarray(np.linalg.norm(self.fits.coef[0][0], axis=1))


def root_weights(sample: Sample) -> Array:
    return np.sqrt(sample.weights_or_ones[:1]).ravel()


def weighted_span(learner: LinearLearner, sample: Sample) -> tuple[Array, Array]:
    """Q and R of the weighted columns of all the learner's families, side by side."""
    design = np.hstack([family.columns(sample.x, sample)[0] for family in learner.families])
    span, triangle = np.linalg.qr(design * root_weights(sample)[:, None])
    return span, triangle
