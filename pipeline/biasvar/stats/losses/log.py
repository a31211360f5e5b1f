"""Log loss, in nats. Fits are averaged in their logarithms.

With L the mean of log q and Z = Σ exp L, the typical fit is q* = exp(L)/Z. Its divergence from the truth is
the bias, and the variance is −log Z, the mean divergence of q* from the single fits.
"""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import entr, logsumexp, softmax

from biasvar.arrays import Array
from biasvar.settings.section import SettingError
from biasvar.stats.losses.loss import Loss, Words


class Log(Loss):
    answer = "log probabilities"
    words = Words(
        error="log loss",
        constant="the classes' shares",
        explanation=(
            "Log loss is in nats. Bias is the divergence of the fits' geometric mean from the true "
            "probabilities. Variance is the divergence of single fits from that mean. Noise is the entropy "
            "of the true probabilities."
        ),
    )
    meanings: ClassVar[dict[str, str]] = {
        "bias2": "divergence of the fits' geometric mean from the true probabilities",
        "bias2_plus_noise": "log loss of the fits' geometric mean",
        "variance": "divergence of single fits from their geometric mean",
        "noise": "entropy of the true probabilities",
        "floored": "chance that the true class gets a probability below the floor",
    }

    floor: Annotated[float, Field(ge=1e-300, lt=0.5)] = 1e-6

    def check(self, labels: Array) -> None:
        if self.floor * labels.shape[-1] >= 1:
            reason = f"of {self.floor:g} for each of {labels.shape[-1]} classes adds up to 1 or more"
            raise SettingError("loss.floor", f"{reason}. Lower it.")

    def pointwise(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(-(truth * self.link(predictions)).sum(axis=-1))

    def least(self, truth: Array) -> Array:
        return np.asarray(entr(truth).sum(axis=-1))

    def link(self, predictions: Array) -> Array:
        return np.asarray(np.log((1 - predictions.shape[-1] * self.floor) * predictions + self.floor))

    def inverse(self, mean: Array) -> Array:
        return np.asarray(softmax(mean, axis=-1))

    def averaged(self, predictions: Array, truth: Array) -> Array:
        """The loss is linear in the link, so that is enough."""
        return self.link(predictions)

    def parts(self, mean: Array, truth: Array) -> tuple[Array, Array]:
        variance = -logsumexp(mean, axis=-1)
        return -np.vecdot(mean, truth) - self.least(truth) - variance, variance

    def tallies(self, predictions: Array, truth: Array) -> dict[str, Array]:
        return {"floored": ((predictions < self.floor) * truth).sum(axis=-1)}
