"""The Brier score, summed over the classes. It is squared error on a vector with an entry for each."""

from typing import ClassVar

import numpy as np

from biasvar.arrays import Array
from biasvar.models.setup import Answer
from biasvar.recorders import class_loss
from biasvar.recorders.class_loss import ClassLoss
from biasvar.recorders.loss import Words
from biasvar.recorders.recorder import Load
from biasvar.recorders.squared import Squared


class Brier(ClassLoss, Squared):
    answer: ClassVar[Answer] = "probabilities"
    words = Words(
        error="Brier score",
        bias="bias²",
        bias_plus_noise="bias² + noise",
        variance="variance",
        constant="the classes' shares",
        explanation=(
            "The Brier score is the squared error of the class probabilities, summed over the classes. "
            "Bias² is how far the average probabilities lie from the true ones. Variance is how much they "
            "change from one training set to the next. Noise is the score of the true probabilities."
        ),
    )
    variables = class_loss.variables(
        {
            "bias2": "squared distance of the mean probabilities from the true ones",
            "bias2_plus_noise": "Brier score of the mean probabilities",
            "variance": "variance of the probabilities, summed over the classes",
            "noise": "Brier score of the true probabilities",
        },
        "Brier score",
    )

    def expected(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(((predictions - truth) ** 2).sum(axis=2) + (1 - (truth**2).sum(axis=1)))

    @staticmethod
    def least(truth: Array) -> Array:
        return np.asarray(1 - (truth**2).sum(axis=1))

    def averaged(self, predictions: Array, truth: Array) -> Array:
        return np.asarray((predictions - truth) * len(truth) ** -0.5)

    def load(self) -> Load:
        load = super().load()
        return load._replace(summary=2 * Squared.load(self).summary) if self.subject.paired else load
