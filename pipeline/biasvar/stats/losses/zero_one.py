"""0-1 loss, split after James and Hastie by the majority vote of all fits.

With p the true probabilities and v the shares of the votes, the noise is 1 − max p. The systematic effect
is what the majority's class loses against the best one. The variance effect is what single fits lose
against the majority, which is negative where they happen to be right and it is wrong.
"""

from typing import ClassVar

import numpy as np

from biasvar.arrays import Array, highest
from biasvar.stats.losses.loss import Loss, Words


class ZeroOne(Loss):
    answer = "class"
    split = "votes"
    words = Words(
        error="error rate",
        bias="systematic effect",
        bias_plus_noise="error of the majority vote",
        variance="variance effect",
        constant="the commonest class",
        explanation=(
            "The systematic effect is the error that the majority vote of all fits adds to the best "
            "possible rule. The variance effect is what single fits add to that, and is negative where they "
            "beat their majority. Noise is the error of the best rule."
        ),
    )
    meanings: ClassVar[dict[str, str]] = {
        "bias2": "error that the majority vote adds to the best rule's",
        "bias2_plus_noise": "error rate of the majority vote",
        "variance": "error that single fits add to the majority vote's",
        "noise": "error rate of the best rule",
    }

    def pointwise(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(1 - (predictions * truth).sum(axis=-1))

    def least(self, truth: Array) -> Array:
        return np.asarray(1 - truth.max(axis=-1))

    def inverse(self, mean: Array) -> Array:
        return highest(mean)

    def averaged(self, predictions: Array, truth: Array) -> Array:
        return predictions

    def parts(self, mean: Array, truth: Array) -> tuple[Array, Array]:
        of_majority = np.vecdot(highest(mean), truth)
        return 1 - self.least(truth) - of_majority, of_majority - np.vecdot(mean, truth)
