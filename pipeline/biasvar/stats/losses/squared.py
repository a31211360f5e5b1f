"""Squared error, and the Brier score, which is squared error on a vector with an entry for each class."""

from typing import ClassVar

import numpy as np

from biasvar.arrays import Array
from biasvar.stats.losses.loss import Loss, Words


class Squared(Loss):
    split = "moments"
    words = Words(
        error="mean squared error",
        bias="bias²",
        bias_plus_noise="bias² + noise",
        explanation=(
            "Bias² is how far the average fit lies from the truth. Variance is how much the fit changes from "
            "one training set to the next. Noise is the part of the labels that no model can predict."
        ),
    )
    meanings: ClassVar[dict[str, str]] = {
        "bias2": "squared bias",
        "bias2_plus_noise": "squared bias plus noise variance",
        "variance": "variance of the fit",
        "noise": "noise variance",
        "risk": "mean squared distance to the noiseless truth",
        "expected_error": "expected squared error on new labels",
    }

    def pointwise(self, predictions: Array, truth: Array) -> Array:
        squares = (predictions - truth) ** 2
        return np.asarray(squares[..., 0] if squares.shape[-1] == 1 else squares.mean(axis=-1))

    def baseline(self, labels: Array) -> float:
        return float(labels.var(ddof=1))


class Brier(Loss):
    answer = "probabilities"
    split = "moments"
    words = Words(
        error="Brier score",
        bias="bias²",
        bias_plus_noise="bias² + noise",
        constant="the classes' shares",
        explanation=(
            "The Brier score is the squared error of the class probabilities, summed over the classes. "
            "Bias² is how far the average probabilities lie from the true ones. Variance is how much they "
            "change from one training set to the next. Noise is the score of the true probabilities."
        ),
    )
    meanings: ClassVar[dict[str, str]] = {
        "bias2": "squared distance of the mean probabilities from the true ones",
        "bias2_plus_noise": "Brier score of the mean probabilities",
        "variance": "variance of the probabilities, summed over the classes",
        "noise": "Brier score of the true probabilities",
    }

    def pointwise(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(_summed_squares(predictions - truth) + self.least(truth))

    def least(self, truth: Array) -> Array:
        return 1 - _summed_squares(truth)


def _summed_squares(values: Array) -> Array:
    """Over the last axis. Unlike `sum` and `vecdot`, this is quick for any length and stride of that axis."""
    return np.asarray(np.einsum("...i,...i", values, values))
