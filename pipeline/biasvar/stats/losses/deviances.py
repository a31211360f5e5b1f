"""The Poisson deviance of counts, and the gamma deviance of positive amounts.

The typical fit is the geometric mean of all fits under the first, and their harmonic mean under the second.
"""

import numpy as np
from scipy.special import kl_div

from biasvar.arrays import Array
from biasvar.settings.section import SettingError
from biasvar.stats.losses.loss import Loss, Words

_EXPLANATION = (
    "Bias is the deviance of the fits' {0} mean from the truth. Variance is the deviance of single fits from "
    "that mean. Noise is the deviance of the labels from the truth, which no model can remove."
)


class Poisson(Loss):
    log_link = "poisson"
    words = Words(error="Poisson deviance", explanation=_EXPLANATION.format("geometric"))

    def check(self, labels: Array) -> None:
        if labels.min() < 0 or not labels.any():
            found = f"go down to {labels.min():g}" if labels.any() else "are all zero"
            raise SettingError("loss", f'poisson scores counts, but the labels {found}. Use "squared".')

    def pointwise(self, predictions: Array, truth: Array) -> Array:
        return np.asarray(2 * kl_div(truth, predictions).mean(axis=-1))

    def link(self, predictions: Array) -> Array:
        return np.log(predictions)

    def inverse(self, mean: Array) -> Array:
        return np.exp(mean)


class Gamma(Loss):
    log_link = "gamma"
    words = Words(error="gamma deviance", explanation=_EXPLANATION.format("harmonic"))

    def check(self, labels: Array) -> None:
        if labels.min() <= 0:
            reason = f"gamma scores amounts above zero, but the labels go down to {labels.min():g}"
            raise SettingError("loss", f'{reason}. Use "poisson" if zeros occur, or else "squared".')

    def pointwise(self, predictions: Array, truth: Array) -> Array:
        ratio = truth / predictions
        return np.asarray(2 * (ratio - 1 - np.log(ratio)).mean(axis=-1))

    def link(self, predictions: Array) -> Array:
        return 1 / predictions

    def inverse(self, mean: Array) -> Array:
        return 1 / mean
