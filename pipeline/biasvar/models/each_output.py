"""Several outputs from a regressor of one: a fit to each number, or to each class's 0/1 indicator."""

from dataclasses import dataclass, replace

import numpy as np

from biasvar.arrays import Array, Index, Mask, highest
from biasvar.data.samples import Sample, one_hot
from biasvar.models.fits import Fits, Learner
from biasvar.stats.losses.loss import Answer


def nearest_probabilities(scores: Array) -> Array:
    """The Euclidean projection of the last axis on the simplex: shift the scores, and cut them at zero."""
    ordered = np.sort(scores, axis=-1)[..., ::-1]
    shifts = (np.cumsum(ordered, axis=-1) - 1) / np.arange(1, scores.shape[-1] + 1)
    return np.asarray(np.maximum(scores - shifts.max(axis=-1, keepdims=True), 0))


@dataclass(frozen=True)
class EachOutput:
    """The regressor sees each output of a replicate as a further replicate, with the same number."""

    regressor: Learner
    outputs: int
    answer: Answer

    def fit(self, sample: Sample) -> Fits:
        y = sample.y if self.answer == "number" else one_hot(sample.y, self.outputs)
        singly = replace(
            sample,
            replicates=sample.replicates.repeat(self.outputs),
            x=self._for_each(sample.x),
            y=y.mT.reshape(-1, sample.size),
            weights=None if sample.weights is None else self._for_each(sample.weights),
            rows=None,
            truth=None,
        )
        return self._joined(self.regressor.fit(singly))

    def _for_each(self, values: Array) -> Array:
        return values if len(values) == 1 else values.repeat(self.outputs, axis=0)

    def _joined(self, fits: Fits) -> Fits:
        shape = (*fits.train_error.shape[:2], -1, self.outputs)

        def predict(x: Array) -> list[Array]:
            found = []
            for row in fits.predict(self._for_each(x)):
                scores = row.reshape(*row.shape[:2], -1, self.outputs)
                if self.answer != "number":
                    scores = highest(scores) if self.answer == "class" else nearest_probabilities(scores)
                found.append(scores.mT.reshape(len(row), -1, scores.shape[2]))
            return found

        def of_any(mask: Mask) -> Mask:
            return np.asarray(np.broadcast_to(mask, fits.train_error.shape).reshape(shape).any(axis=-1))

        def perturbed(which: Index, columns: int) -> Fits:
            assert fits.perturbed is not None
            return self._joined(
                fits.perturbed((which[:, None] * self.outputs + np.arange(self.outputs)).ravel(), columns)
            )

        return Fits(
            predict,
            fits.train_error.reshape(shape).sum(axis=-1) / (self.outputs if self.answer == "number" else 1),
            failed=of_any(fits.failed),
            deficient=of_any(fits.deficient),
            suspect=of_any(fits.suspect),
            digits_lost=of_any(fits.digits_lost),
            perturbed=perturbed if fits.perturbed else None,
            output_coef=[coef.reshape(*coef.shape[:2], -1, self.outputs) for coef in fits.coef],
        )
